"""The subcommands that train and score agents. Each is a thin call; none imports torch to parse."""

import json as json_format
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

import repro
from repro.agents import run_files
from repro.atari.games import game_names, game_title
from repro.commands.flags import Count, OptionalCount, SettingFlags, Switch, given
from repro.scores import PAPER_AGENTS, paper_scores
from repro.system.counts import format_count


def train(
    game: Annotated[str | None, tyro.conf.arg(metavar="GAME")] = None,
    /,
    *,
    out: Path | None = None,
    config: Path | None = None,
    explicit: Switch = False,
    settings: Annotated[SettingFlags, tyro.conf.arg(name="")],
) -> None:
    """Train an agent. Running the same command again resumes the run.

    Args:
        game: A game, such as enduro, SpaceInvaders or ALE/Pong-v5.
        out: The run's folder, by default runs/GAME-AGENT-PRESET-seedS. If it holds a run, any
            setting that you leave out is taken from that run.
        config: Take the settings from this config.json of a run. Flags override it.
        explicit: Leave off every addition of the preset that the command does not name.
    """
    print(
        repro.train(game, out, config=config, explicit=explicit, progress=True, **given(settings))
    )


def evaluate(
    agent: Annotated[str, tyro.conf.arg(metavar="AGENT")],
    /,
    episodes: Count = 30,
    seed: int = 0,
    epsilon: float = 0.001,
    sticky_actions: float | None = None,
    max_episode_frames: OptionalCount = None,
    mode: int | None = None,
    difficulty: int | None = None,
    greedy: bool = False,
    json: bool = False,
    device: str = "auto",
    precision: Literal["auto", "bfloat16", "float32"] = "auto",
) -> None:
    """Score an agent by the paper's protocol, or by another that you give.

    Args:
        agent: A shipped agent's name, a checkpoint file or a run folder.
        episodes: The number of whole episodes to play.
        seed: The seed of the no-op starts and the random actions.
        epsilon: The probability of a random action.
        sticky_actions: The probability that a frame repeats the previous action, usually 0 or
            0.25. By default it is the one that the agent was trained with.
        max_episode_frames: Cut episodes off after this many frames instead of the agent's limit.
        mode: Play this variation of the game instead of the agent's.
        difficulty: Use this difficulty instead of the agent's.
        greedy: Have an actor-critic take its likeliest action instead of sampling one.
        json: Print JSON instead of text.
        device: A torch device. auto is CUDA where present, else the CPU.
        precision: auto is bfloat16 on a processor that supports it, and float32 elsewhere.
    """
    options = {name: v for name, v in locals().items() if name not in ("agent", "json", "device")}
    loaded = repro.load_agent(agent, device)
    result = repro.evaluate(loaded, **options, progress=True)
    if json:
        print(json_format.dumps(result.as_dict()))
        return
    print(
        f"{loaded.name} on {game_title(result.game)}, trained for "
        f"{format_count(result.frames_trained)} frames\n"
        f"  {result.summary()}, from {min(result.scores):,.0f} to {max(result.scores):,.0f}\n"
        f"  with epsilon {epsilon}, sticky actions {result.sticky_actions} and a cap of "
        f"{result.max_episode_frames:,} frames"
    )
    if result.human_normalized is None:
        print("  The paper has no scores for this game.")
        return
    paper = paper_scores()[result.game]
    print(f"  human-normalised  {result.human_normalized:.1%}")
    print("The paper's scores (200M frames of training, the default mode, no sticky actions)")
    for column, label in {"random": "Random", "human": "Human", **PAPER_AGENTS}.items():
        print(f"  {label:<18}{paper[column]:>10,.1f}")


def pack(
    run: Annotated[Path, tyro.conf.arg(metavar="RUN")], /, out: Path, int8: bool = False
) -> None:
    """Make a small copy of a run to share: float16 weights, curves and a card.

    Args:
        run: A run folder.
        out: A new folder for the copy.
        int8: Store the hidden layers as int8, which halves the file again.
    """
    print(repro.pack(run, out, int8=int8, progress=True))


def list_() -> None:
    """Show the shipped agents and the games."""
    print(f"{'Shipped agent':<24}{'frames':>8}{'score':>10}")
    for name, folder in repro.shipped_agents().items():
        scored = run_files.read_card(folder)
        frames, episodes = format_count(scored["frames_trained"]), len(scored["scores"])
        rules = " with sticky actions" if scored.get("sticky_actions") else ""
        print(f"{name:<24}{frames:>8}{scored['mean']:>10,.1f}  over {episodes} episodes{rules}")
    print("\nGames (* in the paper's 57)")
    print(textwrap.fill(" ".join(name + "*" * (name in paper_scores()) for name in game_names())))


COMMANDS: dict[str, Callable[..., Any]] = {
    "train": train,
    "evaluate": evaluate,
    "pack": pack,
    "list": list_,
}
