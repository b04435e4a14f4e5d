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
from repro.commands.flags import Count, SettingFlags, given
from repro.scores import PAPER_AGENTS, paper_scores
from repro.system.counts import format_count


def train(
    game: Annotated[str | None, tyro.conf.arg(metavar="GAME")] = None,
    /,
    *,
    out: Path | None = None,
    config: Path | None = None,
    settings: Annotated[SettingFlags, tyro.conf.arg(name="")],
) -> None:
    """Train an agent. The same command again resumes.

    Args:
        game: Such as enduro, SpaceInvaders or ALE/Pong-v5.
        out: The run folder. Without it, runs/GAME-AGENT-PRESET-seedS.
        config: A run's config.json, to take the settings from. Flags override it.
    """
    print(repro.train(game, out, config=config, progress=True, **given(settings)))


def evaluate(
    agent: Annotated[str, tyro.conf.arg(metavar="AGENT")],
    /,
    episodes: Count = 30,
    seed: int = 0,
    epsilon: float = 0.001,
    json: bool = False,
    device: str = "auto",
    precision: Literal["auto", "bfloat16", "float32"] = "auto",
) -> None:
    """Score an agent by the paper's protocol.

    Args:
        agent: A shipped name, a checkpoint file or a run folder.
        episodes: Whole games to play.
        seed: Fixes the no-op starts and the random actions.
        epsilon: Chance of a random action.
        json: Print JSON instead of text.
        device: A torch device. auto: CUDA where present.
        precision: auto: bfloat16 on a processor that has it, else float32.
    """
    loaded = repro.load_agent(agent, device)
    result = repro.evaluate(
        loaded, episodes, seed=seed, epsilon=epsilon, precision=precision, progress=True
    )
    if json:
        print(json_format.dumps(result.as_dict()))
        return
    print(
        f"{loaded.name} on {game_title(result.game)}, trained for "
        f"{format_count(result.frames_trained)} frames\n"
        f"  mean of {episodes} games  {result.mean:,.1f} "
        f"(from {min(result.scores):,.0f} to {max(result.scores):,.0f}, epsilon {epsilon})"
    )
    if result.human_normalized is None:
        print("  The paper has no scores for this game.")
        return
    paper = paper_scores()[result.game]
    print(f"  human-normalised  {result.human_normalized:.1%}")
    print("The paper's scores (its agents trained for 200M frames)")
    for column, label in {"random": "Random", "human": "Human", **PAPER_AGENTS}.items():
        print(f"  {label:<18}{paper[column]:>10,.1f}")


def pack(run: Annotated[Path, tyro.conf.arg(metavar="RUN")], /, out: Path) -> None:
    """Make a small copy of a run to share: float16 weights, curves and a card.

    Args:
        run: A run folder.
        out: A new folder for the copy.
    """
    print(repro.pack(run, out, progress=True))


def list_() -> None:
    """Show the shipped agents and the games."""
    print(f"{'Shipped agent':<18}{'frames':>8}{'score':>10}")
    for name, folder in repro.shipped_agents().items():
        scored = run_files.read_card(folder)
        frames, games = format_count(scored["frames_trained"]), len(scored["scores"])
        print(f"{name:<18}{frames:>8}{scored['mean']:>10,.1f}  over {games} games")
    print("\nGames (* in the paper's 57)")
    print(textwrap.fill(" ".join(name + "*" * (name in paper_scores()) for name in game_names())))


COMMANDS: dict[str, Callable[..., Any]] = {
    "train": train,
    "evaluate": evaluate,
    "pack": pack,
    "list": list_,
}
