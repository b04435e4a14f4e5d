"""The lecture notes' figure, value beside advantage: for moments of play or your own states."""

import operator
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import numpy.typing as npt
from matplotlib.figure import Figure

from analysis.drawing.overlays import find_palette
from analysis.drawing.sheets import SUFFIXES, Painter, Panel, save_sheet, sheet
from analysis.maps.attribution import Action, ask
from analysis.maps.methods import find_method, find_methods, layer_for
from analysis.recording.edits import Sight
from analysis.recording.moments import SEARCH_STEPS, Choice, search
from analysis.recording.player import AgentSource, Player
from analysis.recording.playing import revisit
from repro.agents import run_files
from repro.agents.agent import Agent, check_observations
from repro.agents.checkpoints import load_agent
from repro.agents.sources import locate
from repro.atari.emulator import picture
from repro.config.plugins import takes_plugin
from repro.system.counts import format_count
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.progress import Progress

_MOST_MOMENTS = 12


@takes_plugin
def figure(
    agent: AgentSource,
    out: str | Path,
    *,
    method: str | Sequence[str] = "jacobian",
    at: Sequence[int] = (),
    steps: int = SEARCH_STEPS,
    seed: int = 0,
    action: Action = None,
    versus: Action = None,
    layer: str | None = None,
    labels: Sequence[str] = (),
    landscape: bool = False,
    palette: str = "red",
    strength: float = 1.0,
    snapshots: bool = False,
    device: str = "auto",
    progress: bool = False,
) -> Path:
    """Draw value beside advantage, as .png or .pdf, at a calm and a pressing moment of play.

    `at` names other steps, counted as in a video with the same seed, and `labels` names the
    moments. With `snapshots`, `agent` is a run folder, and its snapshots are all shown the last
    of the moments.
    """
    out, at, methods = Path(out), list(map(operator.index, at)), find_methods(method)
    colours = find_palette(palette, strength)
    painter = Painter(layer_for(methods, layer), colours, action, versus, seed)
    check_output(out, SUFFIXES)
    require_at_least(0, at=min(at, default=0))
    require_at_least(1, steps=steps)
    labels = _checked_labels(labels, len(at) or 2)
    if snapshots and (len(methods) > 1 or labels):
        raise UserError("--snapshots shows one method at one moment, and takes no --labels.")
    loaded = load_agent(agent, device)
    ask(loaded, action, versus, seed)
    earlier = _snapshots(agent, loaded, device) if snapshots else []
    choices, rule = [Choice(step, f"Step {step:,}") for step in at], ""
    if not at:
        *choices, rule = search(loaded, seed, 0, steps, progress)
    length = max(steps, max(at, default=0) + 1)
    player = Player(loaded, np.random.default_rng(seed))
    visits, reference = revisit(player, [choice.step for choice in choices], length, progress)
    positions = [recent[-1].position for recent in visits]
    sights = [Sight(one.observation, picture(loaded.game, one.screens)) for one in positions]
    if snapshots:
        agents = [*earlier, loaded]
        drawn = _by_snapshot(agents, painter, sights[-1], reference, progress)
        choices, rule = choices[-1:], f"All snapshots see the last one's play. {rule}"
    else:
        titles = labels or [choice.title for choice in choices]
        drawn = _by_state(loaded, painter, sights, reference, titles, landscape)
    where = " and ".join(
        f"step {step:,}" + ("" if stakes is None else f" (stakes {stakes:.1f})")
        for step, _, stakes in choices
    )
    legend = painter.legend(loaded, f"{length:,} steps of play")
    return save_sheet(drawn, f"{loaded.name}, seed {seed}, {where}. {legend} {rule}", out)


@takes_plugin
def draw_maps(
    agent: AgentSource,
    observations: np.ndarray,
    out: str | Path,
    *,
    screens: npt.ArrayLike | None = None,
    method: str | Sequence[str] = "jacobian",
    seed: int = 0,
    action: Action = None,
    versus: Action = None,
    layer: str | None = None,
    labels: Sequence[str] = (),
    landscape: bool = False,
    palette: str = "red",
    strength: float = 1.0,
) -> Path:
    """Draw the figure for your own uint8 observations [B, 4, 84, 84], on one scale for them all.

    The maps lie on `screens` [B, height, 160, 3], or else on each observation's newest frame.
    """
    out, colours = Path(out), find_palette(palette, strength)
    painter = Painter(layer_for(find_methods(method), layer), colours, action, versus, seed)
    check_output(out, SUFFIXES)
    stacks, loaded = check_observations(observations).cpu().numpy(), load_agent(agent)
    titles = _checked_labels(labels, len(stacks)) or [""] * len(stacks)
    if screens is None:
        stretched = [cv2.resize(stack[-1], (160, 210)) for stack in stacks]
        screens = [cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB) for frame in stretched]
    pictures = np.asarray(screens)
    if pictures.dtype != np.uint8 or pictures.ndim != 4 or pictures.shape[::3] != (len(stacks), 3):
        raise UserError(
            f"screens must be uint8 RGB pixels of shape [{len(stacks)}, height, 160, 3], not "
            f"{pictures.dtype} of shape {list(pictures.shape)}."
        )
    sights = list(map(Sight, stacks, pictures))
    drawn = _by_state(loaded, painter, sights, stacks[:0], titles, landscape)
    return save_sheet(drawn, f"{loaded.name}. {painter.legend(loaded, 'these states')}", out)


def _checked_labels(labels: Sequence[str], moments: int) -> list[str]:
    names = [labels] if isinstance(labels, str) else list(map(str, labels))
    if not 1 <= moments <= _MOST_MOMENTS:
        raise UserError(f"A figure holds from 1 to {_MOST_MOMENTS} moments, not {moments}.")
    if len(names) not in (0, moments):
        raise UserError(f"Give one label for each of the {moments} moments, not {len(names)}.")
    return names


def _by_state(
    agent: Agent,
    painter: Painter,
    sights: list[Sight],
    reference: np.ndarray,
    titles: list[str],
    landscape: bool,
) -> Figure:
    """A row for each state and a block for each method, or in `landscape` the other way round."""
    by_method = [painter.panels(agent, method, sights, reference) for method in painter.layers]
    names = [find_method(method).caption for method in painter.layers]
    names = names if len(names) > 1 else [""]
    if landscape:
        return sheet(list(zip(*by_method, strict=True)), names, titles)
    return sheet(by_method, titles, names)


def _by_snapshot(
    agents: list[Agent], painter: Painter, sight: Sight, reference: np.ndarray, progress: bool
) -> Figure:
    """A column for each snapshot and a row for each stream."""
    (method,), columns = painter.layers, []
    with Progress("Snapshots", progress) as bar:
        for index, agent in enumerate(agents):
            bar.update(index / len(agents))
            columns.append(painter.panels(agent, method, [sight], reference)[0])
    titles = [f"{format_count(agent.frames)} frames" for agent in agents]
    rows = [
        [Panel(panel.picture, title, panel.note) for panel, title in zip(row, titles, strict=True)]
        for row in zip(*columns, strict=True)
    ]
    return sheet([rows], [panel.title for panel in columns[0]], [""], inches=2.0)


def _snapshots(source: AgentSource, latest: Agent, device: str) -> list[Agent]:
    folder = None if isinstance(source, Agent) else locate(source) / run_files.SNAPSHOTS
    paths = sorted(folder.glob("[0-9]*.safetensors")) if folder else []
    if not paths:
        raise UserError(
            f"{latest.name} has no snapshots. --snapshots needs a training run's folder."
        )
    agents = [load_agent(path, device) for path in paths]
    return [agent for agent in agents if agent.frames < latest.frames]
