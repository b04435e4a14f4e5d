"""The look that all plots share, and saving them."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.reporting.pages import data_url
from repro.system.files import atomic_path

# Okabe and Ito's colours, which stay apart under every common colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#6b7280"


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e5e7eb", linewidth=0.8)
    axes.set_axisbelow(True)


def literal(text: str) -> str:
    """A name from a user, safe from Matplotlib's reading of $...$ as mathematics."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path, dpi: int = 150) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=dpi)


def embedded(figure: Figure, path: Path) -> str:
    """Save a plot as a PNG file, and give it as a URL that a page can hold."""
    save_figure(figure, path)
    return data_url(path.read_bytes(), "image/png")
