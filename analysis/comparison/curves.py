"""A comparison's plots: learning curves, and the paper's bars of improvement."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from analysis.comparison.published import published_curves
from analysis.comparison.reading import Group
from analysis.comparison.statistics import Pair
from analysis.reporting.plots import COLOURS, GREY, literal, tidy
from repro.atari.games import game_title
from repro.scores import paper_scores
from repro.system.counts import format_count

_POINTS = 120
_MOST_PAIRS = 6
_MARKERS = "s^Dvx"
_LINE_STYLES = ["-", "--", "-.", ":"]


def learning_curves(groups: list[Group]) -> Figure:
    """For groups of one game. A line is the mean over seeds, and its band their range."""
    game = groups[0].game
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    by_frames, by_time = figure.subplots(1, 2, sharey=True)
    for index, group in enumerate(groups):
        if group.curves:
            _draw(by_frames, group, index, "frames", 1)
            _draw(by_time, group, index, "seconds", 60)
    _draw_published(by_frames, game, max(group.reach("frames") for group in groups))
    by_frames.xaxis.set_major_formatter(FuncFormatter(lambda frames, _: format_count(frames)))
    by_frames.set(xlabel="Frames", ylabel="Score in training")
    by_time.set(xlabel="Minutes of training")
    low, high = by_frames.get_ylim()
    for axes in (by_frames, by_time):
        tidy(axes)
        axes.set_xlim(left=0)
        _mark_paper(axes, game, highest=high + (high - low))
    figure.suptitle(game_title(game), x=0.01, ha="left", weight="bold")
    handles, labels = by_frames.get_legend_handles_labels()
    columns = max(1, 120 // (8 + max(map(len, labels))))
    figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
    )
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


def _draw_published(axes: Axes, game: str, reach: float) -> None:
    for curve, marker in zip(published_curves(game), _MARKERS, strict=False):
        shown = np.searchsorted(curve.frames, 1.02 * reach, side="right")
        if shown:
            style = {"color": "#9aa1ad", "linewidth": 1, "marker": marker, "markersize": 3.5}
            points = curve.frames[:shown], curve.scores[:shown]
            axes.plot(*points, label=f"{curve.name} (published)", zorder=1, **style)  # type: ignore[arg-type]


def _mark_paper(axes: Axes, game: str, highest: float) -> None:
    """A mark is left out where it lies so far above the curves that it would flatten them."""
    marks = {
        "human": ("Human", ":"),
        "ddqn": ("The paper's Single, 200M frames", (0, (6, 4))),
        "duel": ("The paper's Duel Clip, 200M frames", "-."),
    }
    for name, (label, style) in marks.items():
        score = paper_scores().get(game, {}).get(name)
        if score is not None and score < highest:
            axes.axhline(score, color=GREY, linestyle=style, linewidth=1, label=label)


def improvement_bars(pairs: list[Pair]) -> Figure:
    """The paper's figure of eq. 10, for the first few pairs."""
    pairs = pairs[:_MOST_PAIRS]
    heights = [0.75 + 0.2 * len(pair.improvements) for pair in pairs]
    figure = Figure(figsize=(10, 0.4 + sum(heights)), layout="constrained")
    ratios = [len(pair.improvements) for pair in pairs]
    grid = figure.subplots(len(pairs), sharex=True, squeeze=False, height_ratios=ratios)
    for axes, pair in zip(grid[:, 0], pairs, strict=True):
        shares, games = zip(*sorted((s, g) for g, s in pair.improvements.items()), strict=True)
        colours = [COLOURS[bool(share < 0)] for share in shares]
        bars = axes.barh(list(map(game_title, games)), shares, color=colours)
        axes.bar_label(bars, fmt="{:+.1%}", padding=3, fontsize=8)
        axes.axvline(0, color=GREY, linewidth=1)
        axes.use_sticky_edges = False
        axes.set(xmargin=0.1, ylim=(-0.6, len(games) - 0.4))
        axes.set_title(literal(f"{pair.agent} over {pair.baseline}"), loc="left", size=11)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        tidy(axes)
    axes.set_xlabel("Eq. 10: (agent − baseline) / (max(human, baseline) − random)")
    return figure
