"""The panels of the audit's page. Each but the first takes one stream's findings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from analysis.drawing.overlays import PALETTES, Scale, overlay
from analysis.maps.methods import METHODS
from analysis.reporting.plots import GREY, PANEL_INCHES, legend_below, line_style, literal, panel
from analysis.studies.map_audit.findings import STILL_ALIKE, Findings, tested_stage

_OUTPUTS = {"value": "V", "advantage": "A of the best action"}


def _style(method: str) -> dict[str, Any]:
    return line_style(list(METHODS).index(method)) | {"label": method, "linewidth": 1.3}


def example(findings: Sequence[Findings], screen: np.ndarray, state: int) -> Figure:
    """One method's maps of one state, and the last of them again from the scrambled network."""
    method = findings[0].method
    shown = {found.stream.title(): found.maps for found in findings}
    assert findings[-1].scrambled_maps is not None
    shown["Scrambled"] = findings[-1].scrambled_maps
    figure = Figure(figsize=(PANEL_INCHES, 2.35), layout="constrained")
    figure.suptitle(method, x=0.015, ha="left", size=11, weight="bold")
    for axes, title in zip(figure.subplots(1, 3), ("Value", "Advantage", "Scrambled"), strict=True):
        axes.set_axis_off()
        axes.set_box_aspect(screen.shape[0] / screen.shape[1])
        axes.set_title(title, size=10)
        if (maps := shown.get(title)) is None:
            axes.text(0.5, 0.5, "This method\nhas none", ha="center", va="center", color=GREY)
        else:
            strength = Scale.fit([maps[[state]]], method).strength(maps[state])
            axes.imshow(overlay(screen, strength, PALETTES["red"], 2))
    return figure


def insertion(findings: Sequence[Findings], fill: str, random: np.ndarray) -> Figure:
    stream, shares = findings[0].stream, np.linspace(0, 1, random.shape[1])
    figure, axes = panel(f"{stream.title()} maps, restored from {fill}")
    for index, found in enumerate(findings):
        mean = found.curves[fill].mean(axis=0)
        axes.plot(shares, mean, markevery=(2 * index, 20), **_style(found.method))
    axes.plot(shares, random.mean(axis=0), color=GREY, linewidth=4, alpha=0.5, label="random map")
    axes.axhline(random[:, -1].mean(), color="black", linewidth=0.8, label="true output")
    axes.set(xlabel="Pixels restored", ylabel=_OUTPUTS[stream])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return legend_below(figure)


def randomisation(findings: Sequence[Findings]) -> Figure:
    stages = list(findings[0].likeness)
    figure, axes = panel(f"{findings[0].stream.title()} maps, as layers are scrambled", height=3.3)
    for found in findings:
        axes.plot([1, *found.likeness.values()], **_style(found.method))
    tested = 1 + stages.index(tested_stage(stages))
    axes.bar(tested, 1 - STILL_ALIKE, 0.5, STILL_ALIKE, fc="#fbe3d6", ec="#b3400a", hatch="///")
    axes.axvline(tested, color="black", linewidth=0.8)
    axes.text(tested, 1.02, "Tested here", ha="center", transform=axes.get_xaxis_transform())
    names, stride = ["none", *map(literal, stages)], 1 + len(stages) // 12
    places = range(tested % stride, len(names), stride)
    axes.set_xticks(places, [names[place] for place in places], rotation=30, ha="right")
    axes.set(xlabel="Scrambled from the output down to", ylabel="Correlation with the original")
    return legend_below(figure)


def agreement(findings: Sequence[Findings], alike: Mapping[tuple[str, str, str], float]) -> Figure:
    stream, methods = findings[0].stream, [found.method for found in findings]
    table = np.array([[alike[stream, a, b] for b in methods] for a in methods])
    figure, axes = panel(f"Correlations of the {stream} maps", height=4.0)
    axes.imshow(table, cmap="Blues", vmin=0, vmax=1)
    for (y, x), r in np.ndenumerate(table):
        text = "1" if round(r, 2) == 1 else f"{r:z.2f}".replace("0.", ".").replace("-", "−")
        axes.text(x, y, text, ha="center", va="center", size=8, color="w" if r > 0.6 else "k")
    axes.set_xticks(range(len(methods)), methods, rotation=45, ha="right", size=9)
    axes.set_yticks(range(len(methods)), methods, size=9)
    axes.grid(visible=False)
    return figure
