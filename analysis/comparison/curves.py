"""The plots of one game: evaluation scores, and training scores by frames and by time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from analysis.comparison.arms import Arm
from analysis.comparison.published import DOPAMINE_DQN, published_curves
from analysis.comparison.rows import Row, standard_error
from analysis.comparison.verdict import score_pattern
from analysis.reporting.plots import GREY, legend_below, line_style, literal, panel
from analysis.reporting.words import counted
from repro.atari.games import game_title
from repro.scores import paper_scores
from repro.system.counts import format_count

_PALE = "#8b929e"
_MARKS = {
    "duel": ("Paper's dueling DQN after 200M", (0, (8, 2, 1, 2))),
    "dqn": ("Paper's regular DQN after 200M", (0, (5, 4))),
    "human": ("Human", (0, (1, 2.5))),
}
_MARKERS_ON_A_LINE = 12


def draw_arm(axes: Axes, arm: Arm, *curve: np.ndarray, remark: str = "") -> None:
    """An arm's line in its own style. `curve` is x, y, and the lower and upper edge of its band."""
    x, y, low, high = curve
    style = line_style(arm.style)
    every = 1 if len(x) <= _MARKERS_ON_A_LINE else len(x) // 5
    marked = list(range(len(x) - 1, -1, -every))
    axes.plot(x, y, label=literal(arm.label + remark), markevery=marked, zorder=3, **style)
    if np.isfinite(low).all():
        axes.fill_between(x, low, high, color=style["color"], alpha=0.16, linewidth=0)


def frames_axis(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda frames, _: format_count(frames)))
    axes.set_xlabel("Frames of training")
    axes.set_xlim(0, 1.04 * max(axes.dataLim.x1, 1))


def evaluated_once(rows: Sequence[Row]) -> bool:
    return all(len(row.evaluation_curve.frames) == 1 for row in rows if row.evaluation_curve)


def evaluation_plot(rows: Sequence[Row]) -> Figure | None:
    """Scores against frames. Where no arm has more than one evaluation, they stand side by side."""
    if not (rows := [row for row in rows if row.evaluated]):
        return None
    if evaluated_once(rows):
        return _final_scores(rows)
    figure, axes = panel(f"{game_title(rows[0].game)}: score in evaluation")
    for row in rows:
        assert row.evaluation_curve
        frames, scores = row.evaluation_curve
        _draw_mean(axes, row.arm, frames, scores)
        if np.isfinite(row.error):
            colour = line_style(row.arm.style)["color"]
            axes.errorbar(frames[-1], row.score, row.error, color=colour, capsize=3, linewidth=1)
    frames_axis(axes)
    return _finish(figure, axes, rows, marks=True)


def _final_scores(rows: Sequence[Row]) -> Figure:
    figure, axes = panel(f"{game_title(rows[0].game)}: score in evaluation")
    for place, row in enumerate(rows):
        style = line_style(row.arm.style)
        look = {"color": style["color"], "marker": style["marker"], "linestyle": ""}
        label = f"{row.arm.label}: {counted(len(row.runs), 'seed')} after {row.meeting.budget}"
        axes.plot(place, row.score, markersize=7, label=literal(label), zorder=3, **look)
        if np.isfinite(row.error):
            axes.errorbar(place, row.score, row.error, color=style["color"], capsize=4)
        if len(row.runs) > 1:
            beside = place + np.linspace(0.14, 0.26, len(row.runs))
            axes.plot(beside, row.seeds, markersize=4, fillstyle="none", **look)
    short = sum(len(row.arm.label) + 3 for row in rows) <= 44
    axes.set_xticks(range(len(rows)), [literal(row.arm.label) * short for row in rows], size=9)
    axes.set_xlim(-0.6, len(rows) - 0.4)
    axes.grid(axis="x", visible=False)
    # From random play upwards, so that a small gap looks small.
    if paper := paper_scores().get(rows[0].game):
        axes.update_datalim([(0, paper["random"])])
        axes.autoscale_view(scalex=False)
    return _finish(figure, axes, rows, marks=True)


def training_plot(rows: Sequence[Row]) -> Figure | None:
    if not (curves := {row: row.training_curve for row in rows if row.training_curve}):
        return None
    game = rows[0].game
    figure, axes = panel(f"{game_title(game)}: score in training")
    for row, (frames, scores) in curves.items():
        _draw_mean(axes, row.arm, frames, scores)
    end = max(curve.frames[-1] for curve in curves.values())
    others = [curve for curve in published_curves(game, end) if curve.in_training]
    best = max(others, key=lambda curve: curve.scores[-1], default=None)
    for curve in others:
        if curve.name == DOPAMINE_DQN or curve is best:
            marker = "x" if curve.name == DOPAMINE_DQN else "+"
            label = f"{curve.name} (published)"
            axes.plot(*curve[2:], color=_PALE, linewidth=0.9, marker=marker, ms=5, label=label)
    frames_axis(axes)
    return _finish(figure, axes, rows, marks=not any(row.evaluated for row in rows))


def minutes_plot(rows: Sequence[Row]) -> Figure | None:
    """The training curves again. A point lies at the mean time that the seeds took to reach it."""
    if not (curves := {row: row.training_curve for row in rows if row.training_curve}):
        return None
    figure, axes = panel(f"{game_title(rows[0].game)}: score in training, by time")
    unequal = len({run.cores for row in curves for run in row.trained}) > 1
    for row, (frames, scores) in curves.items():
        cores = {run.cores for run in row.trained}
        remark = ""
        if unequal and len(cores) == 1 and not row.arm.library:
            remark = f", on {counted(n, 'core') if (n := cores.pop()) else 'all cores'}"
        _draw_mean(axes, row.arm, row.minutes_at(frames), scores, remark)
    axes.set_xlabel("Minutes of training")
    axes.set_xlim(left=0)
    return _finish(figure, axes, rows, marks=False)


def _draw_mean(axes: Axes, arm: Arm, x: np.ndarray, scores: np.ndarray, remark: str = "") -> None:
    mean, error = scores.mean(axis=0), standard_error(scores)
    draw_arm(axes, arm, x, mean, mean - error, mean + error, remark=remark)


def _finish(figure: Figure, axes: Axes, rows: Sequence[Row], marks: bool) -> Figure:
    axes.set_ylabel("Score")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:,.8g}".replace("-", "−")))
    if marks and (paper := paper_scores().get(rows[0].game)):
        low, high = axes.get_ylim()
        # A mark any further off would flatten the curves.
        room = (high - low) * (2 if evaluated_once(rows) else 1)
        pattern = score_pattern(paper[column] for column in _MARKS)
        for column, (name, dashes) in _MARKS.items():
            label = f"{name}: {paper[column]:{pattern}}".replace("-", "−")
            if low - room <= paper[column] <= high + room:
                axes.axhline(paper[column], color=GREY, linestyle=dashes, linewidth=1, label=label)
            else:
                axes.plot(
                    [],
                    [],
                    linestyle="",
                    label=f"{label} ({'above' if paper[column] > high else 'below'})",
                )
    return legend_below(figure)
