"""The subcommands that draw and compare agents. Each is a thin call."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

import analysis
import repro
from analysis.methods import METHODS
from repro.flags import Count

Agents = Annotated[list[str], tyro.conf.arg(metavar="AGENT [AGENT ...]")]
MethodName = Annotated[str, tyro.conf.arg(metavar="{" + ",".join(METHODS) + "}")]
PaletteName = Literal["red", "paper", "colourblind"]


def saliency(
    agents: Agents,
    /,
    out: Path,
    method: MethodName = "jacobian",
    steps: Count = 450,
    start: Count = 0,
    seed: int = 0,
    action: str | None = None,
    versus: str | None = None,
    palette: PaletteName = "red",
    device: str = "auto",
) -> None:
    """Film where the value and the advantage stream look.

    Args:
        agents: Shipped names, checkpoint files or run folders. The first plays, and each gets a
            row on the same frames.
        out: An .mp4 or .gif, or an .npz for `dueling render`.
        method: How the maps are made.
        steps: Length of the clip, at 15 steps a second. A new game follows one that ends.
        start: Steps played before the clip begins.
        seed: Fixes the game.
        action: Explain this action, such as LEFT, instead of the greedy one.
        versus: Explain why that action rather than this one.
        palette: red on grey; the paper's own channels; or yellow on dark grey.
        device: A torch device. auto: CUDA where present.
    """
    path = analysis.saliency_video(
        [repro.load_agent(agent, device) for agent in agents],
        out,
        method=method,
        steps=steps,
        start=start,
        seed=seed,
        action=action,
        versus=versus,
        palette=palette,
        progress=True,
    )
    print(path)


def render(
    recording: Annotated[Path, tyro.conf.arg(metavar="RECORDING")],
    /,
    out: Path,
    palette: PaletteName = "red",
) -> None:
    """Draw a saved recording again, with no agent or emulator.

    Args:
        recording: An .npz from `dueling saliency`.
        out: An .mp4 or .gif.
        palette: red on grey; the paper's own channels; or yellow on dark grey.
    """
    print(analysis.render(recording, out, palette=palette, progress=True))


def figure(
    agent: Annotated[str, tyro.conf.arg(metavar="AGENT")],
    /,
    out: Path,
    method: MethodName = "jacobian",
    at: tuple[Count, ...] = (),
    steps: Count = 700,
    seed: int = 0,
    action: str | None = None,
    versus: str | None = None,
    palette: PaletteName = "red",
    snapshots: bool = False,
    device: str = "auto",
) -> None:
    """Draw the lecture notes' figure: two moments, value beside advantage.

    Args:
        agent: A shipped name, a checkpoint file or a run folder.
        out: A .png or .pdf.
        method: How the maps are made.
        at: Your own steps, counted as in a video with the same seed.
        steps: Steps of play to choose the moments from.
        seed: Fixes the game.
        action: Explain this action, such as LEFT, instead of the greedy one.
        versus: Explain why that action rather than this one.
        palette: red on grey; the paper's own channels; or yellow on dark grey.
        snapshots: Show one moment across the snapshots of a run folder.
        device: A torch device. auto: CUDA where present.
    """
    print(analysis.figure(**locals(), progress=True))


def attention(
    agents: Agents,
    /,
    out: Path,
    games: Count = 5,
    method: MethodName = "jacobian",
    every: Count = 4,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Measure where each stream looks in Enduro, against the distance to the nearest car.

    Args:
        agents: Enduro agents. Each plays its own games.
        out: A folder for attention.png and attention.csv.
        games: Whole games for each agent.
        method: How the maps are made.
        every: Make a map at one step in this many.
        seed: Fixes the games.
        device: A torch device. auto: CUDA where present.
    """
    loaded = [repro.load_agent(agent, device) for agent in agents]
    path = analysis.attention(
        loaded, out, games=games, method=method, every=every, seed=seed, progress=True
    )
    print(path)


def compare(
    sources: Annotated[list[str], tyro.conf.arg(metavar="PATH_OR_AGENT [...]")], /, out: Path
) -> None:
    """Draw learning curves and a score table.

    Args:
        sources: Run folders, folders of runs, or shipped names.
        out: A folder for report.html, its plots and summary.csv.
    """
    print(analysis.compare(sources, out, progress=True))


COMMANDS: dict[str, Callable[..., Any]] = {
    "saliency": saliency,
    "render": render,
    "figure": figure,
    "attention": attention,
    "compare": compare,
}
