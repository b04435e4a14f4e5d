"""The subcommand that imports another library's agent."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import tyro

import repro
from repro.agents.headers import read_header
from repro.atari.preprocessing import PREPROCESSING
from repro.commands.flags import OptionalCount
from repro.scores import paper_scores
from repro.system.counts import format_count
from repro.system.errors import UserError
from repro.system.files import check_output

_LIBRARY = tyro.conf.arg(metavar="{" + ",".join(PREPROCESSING) + "}")
_NO_DEFAULT = tyro.conf.arg(help_behavior_hint="")  # in place of "(default: None)"
_Switch = Annotated[bool | None, _NO_DEFAULT]
_Number = Annotated[float | None, _NO_DEFAULT]
_Count = Annotated[OptionalCount, _NO_DEFAULT]
_Bounds = Annotated[tuple[float, float] | None, tyro.conf.arg(metavar="LOW HIGH"), _NO_DEFAULT]


def import_(
    file: Annotated[Path, tyro.conf.arg(metavar="FILE")],
    /,
    game: str,
    out: Path,
    preprocessing: Annotated[str | None, _LIBRARY, _NO_DEFAULT] = None,
    fire_at_start: _Switch = None,
    repeat_first_frame: _Switch = None,
    restart_each_life: _Switch = None,
    full_action_space: _Switch = None,
    sticky_actions: _Number = None,
    max_noops: _Count = None,
    max_episode_frames: _Count = None,
    input_scale: _Number = None,
    support: _Bounds = None,
    discount: _Number = None,
    seed: _Count = None,
) -> None:
    """Make a checkpoint of an agent from another library, and play one episode with it.

    It reads Stable-Baselines3 (DQN, A2C, PPO), sb3-contrib (QR-DQN), CleanRL (DQN, C51),
    PFRL (DQN, dueling, Rainbow), Tianshou (DQN) and Kaixhin's Rainbow. An option that you leave
    out is read from the file, or else is what that library usually has.

    Args:
        file: The file that the library saved.
        game: The game that it was trained on.
        out: The .safetensors file to write.
        preprocessing: Whose wrappers made its frames. "ale" is Gymnasium's AtariPreprocessing.
        fire_at_start: Whether FIRE is pressed for the agent at the start.
        repeat_first_frame: Whether a new stack is filled with its first frame, instead of zeros.
        restart_each_life: Whether each life begins as an episode does, as is usual in training.
        full_action_space: Whether it was trained on all 18 actions.
        sticky_actions: The chance that a frame repeats the last action. It is usually 0.
        max_noops: The most no-op frames that start an episode. It is usually 30.
        max_episode_frames: An episode is cut off after this many frames. It is usually 108k.
        input_scale: What the pixels were multiplied by: usually 0.00392157, but 1 in Tianshou.
        support: The lowest and the highest return of a Rainbow. They are usually -10 and 10.
        discount: The γ that it was trained with. It is usually 0.99.
        seed: The seed that it was trained with, by which a comparison tells runs apart.
    """
    options = {name: value for name, value in locals().items() if value is not None}
    check_output(options.pop("out"), [".safetensors"])
    if out.exists() and not _is_an_import(out):
        raise UserError(f"{out} exists and is not an earlier import. Choose another --out.")
    agent = repro.import_agent(**options)
    repro.save_agent(agent, out)
    rules = {name: value for name, value in asdict(agent.game).items() if value is not None}
    facts = {
        "game": rules.pop("name"),
        "frames_trained": format_count(agent.frames) if agent.frames else "not recorded",
        "seed": "not recorded" if agent.seed is None else agent.seed,
        "discount": agent.discount,
    }
    print(f"{out}: {agent.origin}")
    for name, value in (facts | rules).items():
        print(f"  {name:<20}{value}")
    paper = paper_scores().get(agent.game.name)
    scale = f" (random {paper['random']:,.1f}, human {paper['human']:,.1f})" if paper else ""
    print(f"Score in one episode: {repro.evaluate(out, 1, progress=True).mean:,.0f}{scale}")


def _is_an_import(checkpoint: Path) -> bool:
    """Only such a file can be made again, so only it may be replaced."""
    try:
        return bool(read_header(checkpoint).get("origin"))
    except UserError:
        return False


COMMANDS: dict[str, Callable[..., Any]] = {
    "import": import_,
}
