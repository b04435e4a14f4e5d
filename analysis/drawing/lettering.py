"""Text on a video frame, in the DejaVu Sans that comes with Matplotlib."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from analysis.drawing.overlays import Colour

BACKGROUND: Colour = (17, 19, 24)


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", name), size)


@lru_cache(maxsize=512)
def _tile(text: str, size: int, colour: Colour, bold: bool) -> np.ndarray:
    font = _font(size, bold)
    image = Image.new("RGB", (int(font.getlength(text)) + 1, size + size // 6), BACKGROUND)
    ImageDraw.Draw(image).text((0, image.height / 2), text, colour, font, anchor="lm")
    return np.asarray(image)


def write(
    canvas: np.ndarray,
    text: str,
    x: int,
    y: int,
    size: int,
    colour: Colour,
    *,
    bold: bool = False,
    align: Literal["left", "right"] = "left",
    width: int = 2000,
) -> int:
    """Put one line on the background with its middle at `y`, and return the x where it ends."""
    text = " ".join(text[:200].split())
    while len(text) > 1 and _tile(text, size, colour, bold).shape[1] > width:
        text = text[:-2] + "…"
    tile = _tile(text, size, colour, bold)
    left = x - tile.shape[1] if align == "right" else x
    top = y - tile.shape[0] // 2
    target = canvas[top : top + tile.shape[0], left : left + tile.shape[1]]
    target[:] = tile[:, : target.shape[1]]
    return left + tile.shape[1]
