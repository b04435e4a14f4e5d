"""Laying a map over the grey screen, on one scale for a whole clip."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from repro.system.errors import UserError

FLOOR_QUANTILE, CEILING_QUANTILE = 0.90, 0.999


class Palette(NamedTuple):
    colour_name: str
    colour: tuple[int, int, int] | None  # None: the map is the red channel itself
    screen_brightness: float


PALETTES = {
    "red": Palette("Red", (255, 0, 0), 1.0),
    "paper": Palette("Red", None, 1.0),
    # Lighter than any dimmed grey, so it needs no sense of hue.
    "colourblind": Palette("Yellow", (255, 225, 25), 0.55),
}


def find_palette(name: str) -> Palette:
    if name not in PALETTES:
        raise UserError(f"Unknown palette {name!r}. Choose from {', '.join(PALETTES)}.")
    return PALETTES[name]


class Scale(NamedTuple):
    """A smoothed map is unseen up to `floor`, and at full colour from `ceiling`."""

    floor: float
    ceiling: float
    smoothing: float

    @classmethod
    def fit(cls, chunks: Iterable[np.ndarray], smoothing: float) -> "Scale":
        """From all the maps of one stream. Scaling each by itself would hide quiet moments."""
        # The top half of a positive float32 orders it, so 2^15 bins give quantiles within 1%.
        counts = np.zeros(2**15, np.int64)
        for maps in chunks:
            smooth = np.abs([_smoothed(one, smoothing) for one in maps], dtype=np.float32)
            counts += np.bincount(smooth.view(np.uint32).ravel() >> 16, minlength=len(counts))
        shares = counts.cumsum() / counts.sum()
        bins = np.searchsorted(shares, [FLOOR_QUANTILE, CEILING_QUANTILE, 1.0])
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
    grey = cv2.convertScaleAbs(
        cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY), alpha=palette.screen_brightness
    )
    grey = enlarged(grey, zoom)
    alpha = cv2.resize(cv2.convertScaleAbs(strength, alpha=255), grey.shape[::-1])
    if palette.colour is None:
        return cv2.merge([alpha, grey, grey])
    behind = cv2.multiply(grey, 255 - alpha, scale=1 / 255)
    return cv2.merge([cv2.addWeighted(behind, 1, alpha, c / 255, 0) for c in palette.colour])
