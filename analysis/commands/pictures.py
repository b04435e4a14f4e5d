"""The subcommands that show where agents look. Each is a thin call."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

import analysis
import repro
from analysis.maps.methods import METHODS
from repro.commands.flags import Count

OneAgent = Annotated[str, tyro.conf.arg(metavar="AGENT")]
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
        out: An .mp4 or .gif, an .html explorer, or an .npz for `dueling render`.
        method: How the maps are made. An .html or .npz may hold several: jacobian,blur.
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
    method: str | None = None,
    palette: PaletteName = "red",
) -> None:
    """Draw a saved recording again, with no agent or emulator.

    Args:
        recording: An .npz from `dueling saliency`.
        out: An .mp4 or .gif, or an .html explorer.
        method: Which of the recording's methods a video shows. Without it, the first.
        palette: red on grey; the paper's own channels; or yellow on dark grey.
    """
    print(analysis.render(recording, out, method=method, palette=palette, progress=True))


def figure(
    agent: OneAgent,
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


def audit(
    agent: OneAgent,
    /,
    out: Path,
    methods: str = ",".join(METHODS),
    states: Count = 32,
    steps: Count = 3000,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Test how far each saliency method can be trusted on an agent.

    Args:
        agent: A shipped name, a checkpoint file or a run folder.
        out: A folder for report.html, its plots and its CSV files.
        methods: Those to test, with commas between.
        states: Observations to test them on.
        steps: Steps of play to draw those from.
        seed: Fixes the game, the fills and the scrambled weights.
        device: A torch device. auto: CUDA where present.
    """
    loaded = repro.load_agent(agent, device)
    result = analysis.audit(
        loaded, out, methods=methods, states=states, steps=steps, seed=seed, progress=True
    )
    print(result.page, result.conclusion, sep="\n")


COMMANDS: dict[str, Callable[..., Any]] = {
    "saliency": saliency,
    "render": render,
    "figure": figure,
    "attention": attention,
    "audit": audit,
}
