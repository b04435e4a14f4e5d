"""The subcommand that imports another library's agent."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import tyro

import repro
from repro.commands.flags import OptionalCount
from repro.scores import paper_scores
from repro.system.files import check_output


def import_(
    file: Annotated[Path, tyro.conf.arg(metavar="FILE")],
    /,
    game: str,
    out: Path,
    fire_at_start: bool | None = None,
    repeat_first_frame: bool | None = None,
    full_action_space: bool | None = None,
    sticky_actions: float | None = None,
    max_noops: OptionalCount = None,
    max_episode_frames: OptionalCount = None,
    discount: float | None = None,
) -> None:
    """Make a checkpoint of a Stable-Baselines3, CleanRL or PFRL agent, and play one game with it.

    Args:
        file: A Stable-Baselines3 .zip (DQN, A2C, PPO), a .cleanrl_model (DQN) or a PFRL model.pt.
        game: The game that it was trained on.
        out: A .safetensors file.
        fire_at_start: Press FIRE to begin each life. Usual in Stable-Baselines3 and CleanRL.
        repeat_first_frame: Fill a new stack with its first frame. Usual in CleanRL and PFRL.
        full_action_space: It was trained on all 18 actions.
        sticky_actions: Chance that a frame repeats the last action. Usually 0.
        max_noops: Limit on the no-op frames that start a game. Usually 30.
        max_episode_frames: A game is cut off after this many frames. Usually 108k.
        discount: γ, where the file does not give it. Usually 0.99.
    """
    options = {name: value for name, value in locals().items() if value is not None}
    check_output(options.pop("out"), [".safetensors"])
    agent = repro.import_agent(**options)
    repro.save_agent(agent, out)
    print(f"{out}: a {agent.origin} agent")
    for name, value in asdict(agent.game).items():
        print(f"  {name:<20}{value}")
    paper = paper_scores().get(agent.game.name)
    scale = f" (random {paper['random']:,.1f}, human {paper['human']:,.1f})" if paper else ""
    print(f"Score in one game: {repro.evaluate(out, 1, progress=True).mean:,.0f}{scale}")


COMMANDS: dict[str, Callable[..., Any]] = {
    "import": import_,
}
