"""A quick look at bare maps, for a notebook. `analysis.drawing` lays them over the game."""

import io

import numpy as np

_MOST_SHOWN = 6


def preview(value: np.ndarray | None, advantage: np.ndarray) -> bytes | None:
    """A PNG of a few evenly spaced maps [B, 84, 84], with one scale for each stream."""
    from matplotlib.figure import Figure  # slow to import, and computing maps does not need it

    if not len(advantage):
        return None
    streams = {"Value": value, "Advantage": advantage}
    rows = {name: maps for name, maps in streams.items() if maps is not None}
    shown = np.linspace(0, len(advantage) - 1, min(len(advantage), _MOST_SHOWN)).round().astype(int)
    figure = Figure(figsize=(1.5 * len(shown) + 1.3, 1.5 * len(rows) + 0.3), layout="constrained")
    grid = figure.subplots(len(rows), len(shown), squeeze=False)
    for row, (name, maps) in zip(grid, rows.items(), strict=True):
        peak = float(maps[shown].max()) or 1.0
        for axes, index in zip(row, shown, strict=True):
            image = axes.imshow(maps[index], cmap="inferno", vmin=0, vmax=peak)
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(name)
        figure.colorbar(image, ax=row, aspect=10, pad=0.02)
    for axes, index in zip(grid[0], shown, strict=True):
        axes.set_title(f"Observation {index}", size=9)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()
