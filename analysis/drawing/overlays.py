"""Laying a map over the grey screen, on one scale for a whole clip."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from analysis.maps.methods import find_method
from repro.system.errors import UserError

MOST_STRENGTH = 10

Colour = tuple[int, int, int]


class Palette(NamedTuple):
    """How the screen's greys are coloured. Each pair gives the colours of black and of white.

    The two differ under the strongest map too, so that an object never vanishes under its colour.
    """

    colour_name: str
    plain: tuple[Colour, Colour]
    salient: tuple[Colour, Colour]
    strength: float = 1.0  # multiplies the map


PALETTES = {
    "red": Palette("Red", ((0, 0, 0), (255, 255, 255)), ((215, 0, 0), (255, 150, 150))),
    # The map is the red channel, and the screen the other two.
    "paper": Palette("Red", ((0, 0, 0), (0, 255, 255)), ((255, 0, 0), (255, 255, 255))),
    # Every salient colour is lighter than every plain one, so it needs no sense of hue.
    "colourblind": Palette(
        "Yellow", ((0, 0, 0), (125, 125, 125)), ((190, 160, 0), (255, 255, 190))
    ),
}


def find_palette(name: str, strength: float = 1.0) -> Palette:
    if name not in PALETTES:
        raise UserError(f"Unknown palette {name!r}. Choose from {', '.join(PALETTES)}.")
    if not 0 <= strength <= MOST_STRENGTH:
        raise UserError(f"strength must be from 0 to {MOST_STRENGTH}, not {strength}.")
    return PALETTES[name]._replace(strength=float(strength))


class Scale(NamedTuple):
    """A smoothed map is unseen up to `floor`, and at full colour from `ceiling`."""

    floor: float
    ceiling: float
    smoothing: float

    @classmethod
    def fit(cls, chunks: Iterable[np.ndarray], method: str) -> "Scale":
        """From all the maps of one stream. Scaling each by itself would hide quiet moments."""
        chosen = find_method(method)
        smoothing = chosen.smoothing
        # The top half of a positive float32 orders it, so 2^15 bins give quantiles within 1%.
        counts = np.zeros(2**15, np.int64)
        for maps in chunks:
            smooth = np.abs([_smoothed(one, smoothing) for one in maps], dtype=np.float32)
            counts += np.bincount(smooth.view(np.uint32).ravel() >> 16, minlength=len(counts))
        shares = counts.cumsum() / counts.sum()
        bins = np.searchsorted(shares, [*chosen.quantiles, 1.0])
        floor, ceiling, peak = (bins.astype(np.uint32) << 16).view(np.float32).tolist()
        if ceiling == floor:  # a few hot pixels, or one level throughout
            floor, ceiling = (floor, peak) if peak > floor else (0.0, peak)
        return cls(floor, ceiling, smoothing)

    def strength(self, saliency_map: np.ndarray) -> np.ndarray:
        """From 0 to 1."""
        if not self.ceiling:
            return np.zeros_like(saliency_map)
        above = _smoothed(saliency_map, self.smoothing) - self.floor
        return np.clip(above / (self.ceiling - self.floor), 0, 1)


def _smoothed(saliency_map: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(saliency_map, (0, 0), sigma) if sigma else saliency_map


def enlarged(screen: np.ndarray, zoom: int) -> np.ndarray:
    return cv2.resize(screen, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)


def overlay(screen: np.ndarray, strength: np.ndarray, palette: Palette, zoom: int) -> np.ndarray:
    """An RGB screen [H, W, 3] in grey under a strength [84, 84], `zoom` times the size."""
    grey = cv2.cvtColor(cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    plain, salient = (
        enlarged(cv2.LUT(grey, _ramp(*ends)), zoom) for ends in (palette.plain, palette.salient)
    )
    levels = cv2.convertScaleAbs(strength, alpha=255 * palette.strength)
    alpha = cv2.cvtColor(cv2.resize(levels, plain.shape[1::-1]), cv2.COLOR_GRAY2RGB)
    return cv2.add(
        cv2.multiply(plain, 255 - alpha, scale=1 / 255), cv2.multiply(salient, alpha, scale=1 / 255)
    )


@cache
def _ramp(black: Colour, white: Colour) -> np.ndarray:
    return np.linspace(black, white, 256).round().astype(np.uint8)[None]
