"""The look that all plots share, and saving them.

A plot is one panel, about as wide as a column of a paper. A page sets panels side by side where
there is room and one below another on a phone, so that their text never shrinks out of sight.
"""

import textwrap
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from analysis.reporting.pages import data_url
from repro.system.files import atomic_path

# Okabe and Ito's colours, which stay apart under every common colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#6b7280"
PANEL_INCHES = 4.2

_DASHES = ["-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2))]
_MARKERS = "os^DvPX*"
_TITLE_LETTERS, _LEGEND_LETTERS = 46, 52  # as many as fit across a panel
_LEGEND_LINE_INCHES = 0.18


def line_style(index: int) -> dict[str, Any]:
    """Keywords for `Axes.plot`. Dashes and markers tell the lines apart where colour is lost."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4.5,
        "linewidth": 1.7,
    }


def panel(title: str = "", height: float = 3.0) -> tuple[Figure, Axes]:
    """A figure with one pair of axes. `height` is in inches, and `legend_below` adds to it."""
    figure = Figure(figsize=(PANEL_INCHES, height), layout="constrained")
    axes = figure.subplots()
    tidy(axes)
    if title:
        title = literal(textwrap.fill(title, _TITLE_LETTERS))
        figure.suptitle(title, x=0.015, ha="left", size=11)
    return figure, axes


def legend_below(figure: Figure) -> Figure:
    """Name the labelled lines of a panel beneath it, where the legend hides none of them."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if not labels:
        return figure
    labels = [textwrap.fill(label, _LEGEND_LETTERS) for label in labels]
    columns = min(len(labels), max(1, (_LEGEND_LETTERS + 8) // (8 + max(map(len, labels)))))
    lines = -(-sum(label.count("\n") + 1 for label in labels) // columns)
    figure.set_figheight(figure.get_figheight() + 0.1 + _LEGEND_LINE_INCHES * lines)
    figure.legend(
        handles,
        labels,
        loc="outside lower left",
        ncols=columns,
        frameon=False,
        fontsize=9,
        handlelength=3,
        labelspacing=0.35,
        columnspacing=1.2,
    )
    return figure


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e5e7eb", linewidth=0.8)
    axes.set_axisbelow(True)


def literal(text: str) -> str:
    """A name from a user, as Matplotlib must get it to show it unchanged.

    It would read $...$ as mathematics, and leave a name that starts with _ out of a legend.
    """
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path, dpi: int = 150) -> None:
    # Publishers refuse the Type 3 fonts that Matplotlib puts in a PDF by default.
    with atomic_path(path) as scratch, matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, dpi=dpi)


def embedded(figure: Figure, path: Path, outlines: bool = False) -> str:
    """Save a plot as a PNG file with a PDF beside it, and give a URL that a page can hold.

    Embedding a font takes most of a PDF's time. With `outlines`, its text is drawn as shapes.
    """
    save_figure(figure, path, dpi=200)
    figure.set_layout_engine(None)  # the layout is found, and finding it again takes as long
    for text in figure.findobj(Text) if outlines else []:
        text.set_path_effects([Normal()])
    save_figure(figure, path.with_suffix(".pdf"))
    return data_url(path.read_bytes(), "image/png")
