"""Where Enduro's cars are, from its RAM and its screen, and the parts of that screen."""

import cv2
import numpy as np

from repro.atari.games import SIDE

SLOTS = 7
NO_CAR = SLOTS
JUST_AHEAD = 1
FAR_OFF = 4
_FIRST_SLOT_BYTE = 27
_AHEAD_ROWS, _PLAYER_ROWS = slice(114, 138), slice(146, 155)

# Rows and columns of the 210x160 screen. The road bends across the whole width.
REGIONS = {
    "horizon": np.s_[42:62, 8:],
    "road": np.s_[62:155, 8:],
    "score": np.s_[161:191, 48:112],
}


def nearest_car(ram: np.ndarray) -> np.ndarray:
    """For RAM [T, 128], the nearest car's slot: 0 beside the player, 6 at the horizon, 7 none."""
    taken = ram[:, _FIRST_SLOT_BYTE : _FIRST_SLOT_BYTE + SLOTS] != 0
    return np.where(taken.any(axis=1), taken.argmax(axis=1), NO_CAR)


def sideways_gap(screen: np.ndarray) -> float:
    """Pixels between the player's centre and that of a car just ahead; infinite if none is seen."""
    shown = (screen != screen[_AHEAD_ROWS.start, -1]).any(axis=-1).astype(np.uint8)
    solid = cv2.erode(shown, np.ones((2, 4), np.uint8))[:, 12:-4]  # the verges are thinner
    car, player = (np.nonzero(solid[rows])[1] for rows in (_AHEAD_ROWS, _PLAYER_ROWS))
    return abs(car.mean() - player.mean()) if len(car) and len(player) else np.inf


def region_masks() -> np.ndarray:
    """[regions, 84, 84]: the share of each observed pixel that lies in each region."""
    masks = np.zeros((len(REGIONS), 210, 160), np.float32)
    for mask, region in zip(masks, REGIONS.values(), strict=True):
        mask[region] = 1
    return np.array(
        [cv2.resize(mask, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for mask in masks]
    )
