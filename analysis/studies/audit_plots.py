"""The audit's plots. Their inputs are keyed by stream and method."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from analysis.maps.methods import METHODS
from analysis.reporting.plots import COLOURS, GREY, literal, tidy

_COLOURS = dict(zip(METHODS, [*COLOURS, "#8c6d31", "#6a3d9a"], strict=False))
_OUTPUTS = {"value": "V", "advantage": "A of the greedy action"}

_ByFill = Mapping[str, np.ndarray]


def _legend(figure: Figure, axes: Axes) -> Figure:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    return figure


def insertion(curves: Mapping[tuple[str, str], _ByFill], control: Mapping[str, _ByFill]) -> Figure:
    figure = Figure(figsize=(10, 6.4), layout="constrained")
    for row, (stream, fills) in zip(figure.subplots(2, 2), control.items(), strict=True):
        for axes, (fill, random) in zip(row, fills.items(), strict=True):
            shares = np.linspace(0, 1, random.shape[1])
            for (shown, method), by_fill in curves.items():
                if shown == stream:
                    mean = by_fill[fill].mean(axis=0)
                    axes.plot(shares, mean, color=_COLOURS.get(method), label=method)
            axes.plot(shares, random.mean(axis=0), "--", color=GREY, label="random map")
            axes.axhline(random[:, -1].mean(), color=GREY, linestyle=":", label="true output")
            axes.set(title=f"{stream.title()}, from {fill}", xlabel="Pixels restored")
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            tidy(axes)
        row[0].set_ylabel(_OUTPUTS[stream])
    return _legend(figure, axes)


def randomisation(likeness: Mapping[tuple[str, str], Mapping[str, float]], limit: float) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    grid = dict(zip(_OUTPUTS, figure.subplots(1, 2, sharey=True), strict=True))
    for (stream, method), by_stage in likeness.items():
        points = ["none", *map(literal, by_stage)], [1, *by_stage.values()]
        grid[stream].plot(*points, "o-", color=_COLOURS.get(method), markersize=4, label=method)
    for stream, axes in grid.items():
        axes.axhline(limit, color=GREY, linestyle=":", label="limit")
        axes.set(title=stream.title(), xlabel="Scrambled, from the output down to")
        tidy(axes)
    grid["value"].set_ylabel("Correlation with the original map")
    return _legend(figure, axes)


def agreement(correlations: Mapping[tuple[str, str, str], float]) -> Figure:
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    streams = list(dict.fromkeys(stream for stream, *_ in correlations))
    for axes, stream in zip(
        figure.subplots(1, len(streams), squeeze=False)[0], streams, strict=True
    ):
        methods = list(dict.fromkeys(method for s, method, _ in correlations if s == stream))
        table = np.array([[correlations[stream, a, b] for b in methods] for a in methods])
        axes.imshow(table, cmap="Blues", vmin=0, vmax=1)
        for (y, x), r in np.ndenumerate(table):
            colour = "white" if r > 0.6 else "black"
            axes.text(x, y, f"{r:.2f}", ha="center", va="center", size=8, color=colour)
        axes.set_xticks(range(len(methods)), methods, rotation=40, ha="right")
        axes.set_yticks(range(len(methods)), methods)
        axes.set_title(stream.title())
    return figure
