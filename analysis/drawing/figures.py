"""The lecture notes' figure: moments by streams, or one moment across a run's snapshots."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.drawing.overlays import Palette, Scale, find_palette, overlay
from analysis.maps.attribution import Action, Maps, saliency
from analysis.maps.methods import find_method
from analysis.recording.moments import Choice, choose_moments
from analysis.recording.playing import AgentSource, record
from analysis.recording.storage import Recording
from analysis.reporting.plots import GREY, literal, save_figure
from repro.agents import run_files
from repro.agents.agent import Agent
from repro.agents.checkpoints import load_agent
from repro.agents.sources import locate
from repro.config.kinds import LABELS, Labels
from repro.system.counts import format_count
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.progress import Progress

_SCALE_STEPS = 64  # spread evenly over the play, they set each stream's scale
_ZOOM = 4
_MOST_MOMENTS = 12

_Pictures = dict[str, np.ndarray]  # by stream


def figure(
    agent: AgentSource,
    out: str | Path,
    *,
    method: str = "jacobian",
    at: Sequence[int] = (),
    steps: int = 700,
    seed: int = 0,
    action: Action = None,
    versus: Action = None,
    palette: str = "red",
    snapshots: bool = False,
    device: str = "auto",
    progress: bool = False,
) -> Path:
    """Draw value beside advantage, as .png or .pdf, at moments from `steps` steps of play.

    `at` names the steps; they count as in a video with the same seed. With `snapshots`, `agent`
    is a run folder, and its snapshots are all shown the last of the moments.
    """
    out, colours, chosen = Path(out), find_palette(palette), find_method(method)
    check_output(out, [".png", ".pdf"])
    require_at_least(0, at=min(at, default=0))
    require_at_least(1, steps=steps)
    if len(at) > _MOST_MOMENTS:
        raise UserError(f"A figure holds at most {_MOST_MOMENTS} moments, not {len(at)}.")
    player = load_agent(agent, device)
    labels = LABELS[player.heads]
    earlier = _snapshots(agent, player, device) if snapshots else []
    options = {"seed": seed, "action": action, "versus": versus}
    length = max(steps, max(at, default=0) + 1)
    with record(player, length, method=None, progress=progress, **options) as recording:  # type: ignore[arg-type]
        choices, rule = [Choice(step, f"Step {step:,}") for step in at], "Steps chosen by the user."
        if not at:
            choices, rule = choose_moments(recording)
        explain = partial(saliency, method=method, **options)  # type: ignore[arg-type]
        draw = partial(_pictures, recording, explain, chosen.smoothing, colours)
        if snapshots:
            moment, columns = choices[-1], {}
            with Progress("Snapshots", progress) as bar:
                for index, one in enumerate([*earlier, player]):
                    bar.update(index / (len(earlier) + 1))
                    columns[f"{format_count(one.frames)} frames"] = draw(one, [moment.step])[0]
            drawn = _streams_by_snapshots(columns, labels)
            rule = f"Step {moment.step:,} of the last agent's play. {rule}"
        else:
            pictures = draw(player, [choice.step for choice in choices])
            drawn = _moments_by_streams(choices, pictures, recording, labels)
    clip = recording.clip
    asked = " rather than ".join(filter(None, [clip.action or "the greedy action", clip.versus]))
    derived = f" {labels.origin} are derived." if labels.derived else ""
    caption = (
        f"{player.name}, seed {seed}. {colours.colour_name}: {chosen.caption} saliency; the "
        f"{labels.advantage.lower()} map is that of {asked}. Each stream of an agent has one "
        f"scale for {length:,} steps of play.{derived} {rule}"
    )
    _add_caption(drawn, caption)
    save_figure(drawn, out, dpi=200)
    return out


def _snapshots(source: AgentSource, latest: Agent, device: str) -> list[Agent]:
    folder = None if isinstance(source, Agent) else locate(source) / run_files.SNAPSHOTS
    paths = sorted(folder.glob("[0-9]*.safetensors")) if folder else []
    if not paths:
        raise UserError(
            f"{latest.name} has no snapshots. --snapshots needs a training run's folder."
        )
    agents = [load_agent(path, device) for path in paths]
    return [agent for agent in agents if agent.frames < latest.frames]


def _pictures(
    recording: Recording,
    explain: Callable[[Agent, np.ndarray], Maps],
    smoothing: float,
    palette: Palette,
    agent: Agent,
    steps: list[int],
) -> list[_Pictures]:
    spread = np.unique(np.linspace(0, recording.clip.steps - 1, _SCALE_STEPS).astype(int))
    maps = explain(agent, recording.spool.read("observations", [*steps, *spread]))
    screens = recording.spool.read("screens", steps)
    pictures: list[_Pictures] = [{} for _ in steps]
    for stream, stream_maps in maps._asdict().items():
        if stream_maps is not None:
            scale = Scale.fit([stream_maps[len(steps) :]], smoothing)
            for picture, screen, one in zip(pictures, screens, stream_maps, strict=False):
                picture[stream] = overlay(screen, scale.strength(one), palette, _ZOOM)
    return pictures


def _grid(rows: int, columns: int, inches: float) -> tuple[Figure, np.ndarray]:
    size = (max(4.5, inches * columns + 0.6), inches * 210 / 160 * rows + 1.1)
    drawn = Figure(figsize=size, layout="constrained")
    return drawn, drawn.subplots(rows, columns, squeeze=False)


def _show(axes: Axes, picture: np.ndarray) -> None:
    axes.imshow(picture, interpolation="none")
    axes.set(xticks=[], yticks=[])


def _moments_by_streams(
    choices: list[Choice], pictures: list[_Pictures], recording: Recording, labels: Labels
) -> Figure:
    drawn, grid = _grid(len(choices), len(pictures[0]), 3.0)
    values, actions = recording["value_stream"], recording["advantage_stream"].argmax(axis=1)
    for row, (step, title), streams in zip(grid, choices, pictures, strict=True):
        for axes, picture in zip(row, streams.values(), strict=True):
            _show(axes, picture)
        row[0].set_ylabel(title, size=13, weight="bold")
        greedy = recording.clip.action_names[actions[step]]
        notes = {"value": f"step {step:,}, V = {values[step]:.2f}", "advantage": f"best: {greedy}"}
        for axes, stream in zip(row, streams, strict=True):
            axes.set_xlabel(notes[stream], size=10, color=GREY)
    for axes, stream in zip(grid[0], pictures[0], strict=True):
        axes.set_title(getattr(labels, stream), size=15, weight="bold")
    return drawn


def _streams_by_snapshots(columns: dict[str, _Pictures], labels: Labels) -> Figure:
    streams = list(next(iter(columns.values())))
    drawn, grid = _grid(len(streams), len(columns), 2.0)
    for column, (title, pictures) in zip(grid.T, columns.items(), strict=True):
        column[0].set_title(title, size=12)
        for axes, stream in zip(column, streams, strict=True):
            _show(axes, pictures[stream])
    for axes, stream in zip(grid[:, 0], streams, strict=True):
        axes.set_ylabel(getattr(labels, stream), size=13, weight="bold")
    return drawn


def _add_caption(drawn: Figure, caption: str) -> None:
    lines = textwrap.fill(caption, int(16 * drawn.get_figwidth()))
    drawn.supxlabel(literal(lines), x=0.02, ha="left", size=7.5, color=GREY)
