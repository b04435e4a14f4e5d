"""Learning curves, by frames and by wall time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from analysis.plots import COLOURS, GREY, literal, tidy
from analysis.results import Group
from repro.counts import format_count
from repro.games import game_title
from repro.scores import paper_scores

_POINTS = 120
_LINE_STYLES = ["-", "--", "-.", ":"]


def learning_curves(groups: list[Group]) -> Figure:
    """For groups of one game. A line is the mean over seeds, and its band their range."""
    game = groups[0].game
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    by_frames, by_time = figure.subplots(1, 2, sharey=True)
    for index, group in enumerate(groups):
        if group.curves:
            _draw(by_frames, group, index, "frames", 1)
            _draw(by_time, group, index, "seconds", 60)
    by_frames.xaxis.set_major_formatter(FuncFormatter(lambda frames, _: format_count(frames)))
    by_frames.set(xlabel="Frames", ylabel="Score in training")
    by_time.set(xlabel="Minutes of training")
    for axes in (by_frames, by_time):
        tidy(axes)
        axes.set_xlim(left=0)
        _mark_human(axes, game)
    figure.suptitle(game_title(game), x=0.01, ha="left", weight="bold")
    handles, labels = by_frames.get_legend_handles_labels()
    columns = max(1, 90 // (8 + max(map(len, labels))))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _draw(axes: Axes, group: Group, index: int, axis: str, unit: int) -> None:
    grid = np.linspace(0, group.reach(axis), _POINTS)
    scores = np.array([[run.recent_score(axis, at) for at in grid] for run in group.curves])
    style, colour = divmod(index, len(COLOURS))
    seeds = f"{len(scores)} seeds" if len(scores) > 1 else "1 seed"
    axes.plot(
        grid / unit,
        scores.mean(axis=0),
        color=COLOURS[colour],
        linestyle=_LINE_STYLES[style % len(_LINE_STYLES)],
        linewidth=2,
        marker="o",
        markevery=[-1],
        markersize=4,
        label=literal(f"{group.label} ({seeds})"),
    )
    low, high = scores.min(axis=0), scores.max(axis=0)
    axes.fill_between(grid / unit, low, high, color=COLOURS[colour], alpha=0.18, linewidth=0)


def _mark_human(axes: Axes, game: str) -> None:
    """Left out where it lies so far above the curves that it would flatten them."""
    low, high = axes.get_ylim()
    human = paper_scores().get(game, {}).get("human")
    if human is not None and human < high + (high - low):
        axes.axhline(human, color=GREY, linestyle=":", linewidth=1.2, label="human")
