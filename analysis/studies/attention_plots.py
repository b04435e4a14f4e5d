"""The attention study's picture: a row of bar charts for each agent."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.recording import enduro
from analysis.reporting.plots import COLOURS, GREY, literal, tidy
from analysis.studies.enduro_attention import EDITS, SITUATIONS

# By stream and measure: the mean, the two ends of its interval, and the number of episodes.
Estimates = Mapping[tuple[str, str], Sequence[float]]

_STRENGTH = "Map total over the episode's mean"
# Each chart's title, its axis, and its bars' names with their measures.
_CHARTS = [
    ("By stakes", _STRENGTH, {n: f"strength, {n} stakes" for n in ("low", "middle", "high")}),
    ("By traffic", _STRENGTH, {name: f"strength, {name}" for name in SITUATIONS}),
    ("Effect of an edit", "Change of V, or of A (RMS)", {n: f"change, {n}" for n in EDITS}),
    ("By region", "Share of the map", {name: f"share on {name}" for name in enduro.REGIONS}),
]
_STYLES: dict[str, dict[str, Any]] = {
    "value": {"color": COLOURS[0]},
    "advantage": {"color": COLOURS[1], "hatch": "//"},
}


def draw(names: Sequence[str], results: Sequence[Estimates], basis: str) -> Figure:
    measured = {measure for _, measure in results[0]}
    charts = [chart for chart in _CHARTS if measured >= set(chart[2].values())]
    widths = [len(bars) + 0.6 for *_, bars in charts]
    drawn = Figure(figsize=(max(5, 0.85 * sum(widths)), 0.7 + 3 * len(names)), layout="constrained")
    grid = drawn.subplots(len(names), len(charts), squeeze=False, sharey="col", width_ratios=widths)
    for row, name, estimates in zip(grid, names, results, strict=True):
        for axes, (title, axis, bars) in zip(row, charts, strict=True):
            _chart(axes, bars, estimates)
            axes.set_ylabel(axis, size=9)
            axes.set_title(title, loc="left", size=11)
            if axis == _STRENGTH:
                axes.axhline(1, color=GREY, linestyle=":", linewidth=1)
        row[0].set_title(f"{literal(name)}: by stakes", loc="left", size=11, weight="bold")
    for axes in grid[0]:
        axes.set_ylim(bottom=0)
    handles, labels = grid[0, 0].get_legend_handles_labels()
    drawn.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False, title=basis)
    return drawn


def _chart(axes: Axes, bars: Mapping[str, str], estimates: Estimates) -> None:
    places = np.arange(len(bars))
    for offset, (stream, style) in zip((-0.2, 0.2), _STYLES.items(), strict=True):
        if all((stream, measure) in estimates for measure in bars.values()):
            mean, low, high, _ = np.transpose([estimates[stream, m] for m in bars.values()])
            reach = [mean - low, high - mean]
            axes.bar(
                places + offset, mean, 0.38, yerr=reach, label=stream, edgecolor="white", **style
            )
    for place, measure in enumerate(bars.values()):
        if np.isnan(estimates["advantage", measure][0]):
            axes.text(
                place,
                0.02,
                "no states",
                ha="center",
                size=8,
                color=GREY,
                transform=axes.get_xaxis_transform(),
            )
    axes.set_xlim(-0.6, len(bars) - 0.4)
    axes.set_xticks(
        places, [textwrap.fill(name, 8, break_long_words=False) for name in bars], size=9
    )
    tidy(axes)
