"""Two points of the lecture notes as slides: identifiability, and what one update moves.

Both are computed on the corridor, where the true values are known.
"""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.reporting.plots import COLOURS, line_style, save_figure, tidy
from repro.corridors import ACTION_NAMES, build_corridor
from repro.policy_evaluation import History, SmallNetworks, evaluate_policy, update_moves
from repro.system.errors import require_at_least
from repro.system.files import check_output
from repro.system.hardware import torch_threads
from repro.system.notebook import ShownPath

FORMULAS = {"naive": "Q = V + A", "max": "Q = V + A − max A", "mean": "Q = V + A − mean A"}
NETWORKS = {"single": "Regular network", "mean": "Dueling network"}
OFFSETS = np.array([0.4, 0.2, 0, -0.2, -0.4])  # one for each seed
TRAINED_ITERATIONS, LATER_ITERATIONS = 1500, 600
TAKEN = ACTION_NAMES.index("right")

_PARTS = {  # each with its label, colour and hatching
    "value": ("Value stream", COLOURS[0], ""),
    "shared": ("Layers that all outputs share", "#c7ccd4", ""),
    "actions": ("Advantage stream, or output layer", COLOURS[4], "///"),
}
_SUFFIXES = [".png", ".pdf", ".svg"]
_SLIDE = {"font.size": 15, "axes.titlesize": 17, "figure.titlesize": 22, "legend.frameon": False}

Shifted = dict[str, History]  # by aggregator
Moves = dict[str, dict[str, np.ndarray]]  # by network and part: [seeds, actions]


def identifiability_figure(out: str | Path, *, seed: int = 0) -> Path:
    """Draw what V + c with A - c does under each aggregator, as a slide in PNG, PDF or SVG."""
    out = checked(out, seed)
    return save_identifiability(shifted_runs(seed), out)


def update_figure(out: str | Path, *, seed: int = 0) -> Path:
    """Draw which actions' Q one update moves in each network, as a slide in PNG, PDF or SVG."""
    out = checked(out, seed)
    return save_update(one_update(seed), out)


def checked(out: str | Path, seed: int) -> Path:
    require_at_least(0, seed=seed)
    check_output(Path(out), _SUFFIXES)
    return Path(out)


def _trained(
    kind: str, seed: int, iterations: int, shift: tuple[int, np.ndarray] | None = None
) -> tuple[SmallNetworks, History]:
    corridor = build_corridor(len(ACTION_NAMES))
    networks = SmallNetworks(kind, corridor, len(OFFSETS), seed)
    with torch_threads(1):
        return networks, evaluate_policy(corridor, networks, iterations, seed, shift=shift)


def shifted_runs(seed: int) -> Shifted:
    """Train, add each seed's offset to V and take it from A, and train on."""
    iterations, shift = TRAINED_ITERATIONS + LATER_ITERATIONS, (TRAINED_ITERATIONS, OFFSETS)
    return {kind: _trained(kind, seed, iterations, shift)[1] for kind in FORMULAS}


def one_update(seed: int) -> Moves:
    return {k: update_moves(_trained(k, seed, TRAINED_ITERATIONS)[0], TAKEN) for k in NETWORKS}


def draw_value_stream(axes: Axes, history: History) -> None:
    _draw_seeds(axes, history.iterations, history.mean_values)
    truth = build_corridor(len(ACTION_NAMES)).values.mean()
    axes.axhline(truth, color="black", linestyle=":", label="True value")
    axes.set(ylim=(-0.4, 0.8), ylabel="V stream,\nmean over states")


def _draw_seeds(axes: Axes, iterations: np.ndarray, by_seed: np.ndarray) -> None:
    for index, (offset, line) in enumerate(zip(OFFSETS, by_seed.T, strict=True)):
        label = f"c = {offset:+g}".replace("-", "−") if offset else "c = 0"
        style = line_style(index)
        style["linestyle"] = "-"  # dashes would be lost in so jagged a line
        axes.plot(iterations, line, label=label, markevery=(3 * index, 15), **style)
    axes.set_xlabel("Updates")


def draw_moves(axes: Axes, moves: dict[str, np.ndarray]) -> None:
    """Stack the parts' moves: those that raise Q upwards, and those that lower it downwards."""
    places = np.arange(len(ACTION_NAMES))
    top, bottom = np.zeros((2, len(places)))
    for part, (label, colour, hatch) in _PARTS.items():
        if part in moves:
            move = moves[part].mean(axis=0)
            base = np.where(move < 0, bottom, top)
            axes.bar(places, move, 0.7, base, label=label, color=colour, hatch=hatch, ec="white")
            top, bottom = top + move.clip(min=0), bottom + move.clip(max=0)
    for place, (height, total) in enumerate(zip(top, top + bottom, strict=True)):
        axes.text(place, height + 0.015, f"{total:.0%}", ha="center", va="bottom", weight="bold")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(places, [n + "\n(taken)" * (i == TAKEN) for i, n in enumerate(ACTION_NAMES)])
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.set(ylim=(-0.15, 1.15), ylabel="Move of Q, as a share\nof the taken action's")
    axes.grid(visible=False, axis="x")


def others_share(moves: dict[str, np.ndarray]) -> np.ndarray:
    """The mean move of the actions that were not taken. [seeds]"""
    return np.delete(np.sum(list(moves.values()), axis=0), TAKEN, axis=1).mean(axis=1)


def save_identifiability(histories: Shifted, out: Path) -> Path:
    with matplotlib.rc_context(_SLIDE):  # type: ignore[arg-type]
        figure = _slide(
            "V + c with A − c gives the same Q, unless the aggregator pins V",
            f"{len(OFFSETS)} networks learn the corridor's Q. After {TRAINED_ITERATIONS:,} "
            "updates, c is added to each one's V and taken from its A.",
        )
        grid = figure.subplots(2, len(FORMULAS), sharex=True, sharey="row", height_ratios=[3, 2])
        pairs = build_corridor(len(ACTION_NAMES)).q.size
        for (above, below), (kind, history) in zip(grid.T, histories.items(), strict=True):
            draw_value_stream(above, history)
            above.set_title(f"{kind}:  {FORMULAS[kind]}")
            _draw_seeds(below, history.iterations, np.sqrt(history.squared_errors / pairs))
            below.set(ylim=(0, 0.5), ylabel="Error of Q,\nroot mean square")
        return _finished(figure, grid[0, 0], out)


def save_update(moves: Moves, out: Path) -> Path:
    regular, dueling = (others_share(moves[kind]).mean() for kind in NETWORKS)
    with matplotlib.rc_context(_SLIDE):  # type: ignore[arg-type]
        figure = _slide(
            "One update: which actions' Q moves?",
            f"One gradient step on Q(s, right) moves the other actions {regular:.0%} as far in a "
            f"regular network, and {dueling:.0%} in a dueling one.\nMeans over the corridor's "
            f"states and {len(OFFSETS)} trained networks. Colours split each total by the weights "
            "that moved.",
        )
        grid = figure.subplots(1, len(NETWORKS), sharey=True)
        for axes, (kind, title) in zip(grid, NETWORKS.items(), strict=True):
            draw_moves(axes, moves[kind])
            axes.set_title(title)
        return _finished(figure, grid[-1], out)


def _slide(title: str, subtitle: str) -> Figure:
    figure = Figure(figsize=(12.8, 7.2))
    top = 0.86 - 0.04 * subtitle.count("\n")
    figure.set_layout_engine("constrained", rect=(0.01, 0, 0.97, top))
    figure.text(0.02, 0.97, title, size=22, weight="bold", va="top")
    figure.text(0.02, 0.91, subtitle, size=14, color="#4b5563", va="top", linespacing=1.4)
    return figure


def _finished(figure: Figure, named: Axes, out: Path) -> Path:
    for axes in figure.axes:
        tidy(axes)
        axes.label_outer()
    handles, labels = named.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels))
    save_figure(figure, out)
    return ShownPath(out)
