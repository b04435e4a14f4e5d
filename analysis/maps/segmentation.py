"""Finding the objects in an observation, from its pixels alone and for any game.

An object is a small patch that stands out from what lies around it. Whatever runs far across the
screen, such as a wall, a row of bricks or the edge of a road, is scenery.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from repro.atari.games import SIDE

LEAST_CONTRAST = 10  # grey levels
LONGEST_SIDE = 14  # pixels of 84
FURTHEST_MOVE = 14  # pixels of 84 in one step
MOST_OBJECTS = 48  # smaller ones beyond these, such as a maze's pellets, are grouped by place

_SQUARE = np.ones((3, 3), np.uint8)


class Objects(NamedTuple):
    labels: np.ndarray  # [frames, 84, 84]: each object has one number in all frames; scenery is 0
    backgrounds: np.ndarray  # the frames without any object
    total: int


class _Patches(NamedTuple):
    labels: np.ndarray  # [84, 84], from 1
    background: np.ndarray
    traits: np.ndarray  # [patches, 4]: x, y, size and contrast, weighted for comparing


def find_objects(frames: np.ndarray) -> Objects:
    """Find the patches of each uint8 frame, and follow them back from the newest."""
    moving = np.ptp(frames, axis=0) >= LEAST_CONTRAST
    patches = [_patches(frame, moving) for frame in frames]
    labels = np.zeros(frames.shape, np.int32)
    last_seen = np.zeros((0, 4))
    for frame in reversed(range(len(frames))):
        traits = patches[frame].traits
        owners = _matches(traits, last_seen)
        new = owners < 0
        owners[new] = len(last_seen) + np.arange(new.sum())
        last_seen = np.concatenate([last_seen, traits[new]])
        last_seen[owners] = traits
        labels[frame] = np.pad(owners + 1, (1, 0))[patches[frame].labels]
    numbers = _grouped(last_seen)
    backgrounds = np.array([one.background for one in patches])
    return Objects(numbers[labels], backgrounds, int(numbers.max()))


def _grouped(traits: np.ndarray) -> np.ndarray:
    """Each label's number, once the least visible objects of a crowded screen share theirs."""
    x, y, size, contrast = traits.T
    ranks = np.argsort(np.argsort(-(size**2) * abs(contrast), kind="stable"))
    cells = MOST_OBJECTS + (y // LONGEST_SIDE) * SIDE + x // LONGEST_SIDE
    _, numbers = np.unique(np.where(ranks < MOST_OBJECTS, ranks, cells), return_inverse=True)
    return np.pad(numbers + 1, (1, 0))


def _matches(traits: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The known object that each patch most resembles, one for each, or -1."""
    owners = np.full(len(traits), -1)
    distances = np.linalg.norm(traits[:, None] - known[None], axis=-1)
    rows, columns = linear_sum_assignment(np.minimum(distances, FURTHEST_MOVE))
    near = distances[rows, columns] < FURTHEST_MOVE
    owners[rows[near]] = columns[near]
    return owners


def _patches(frame: np.ndarray, moving: np.ndarray) -> _Patches:
    background = _background(frame)
    contrast = cv2.absdiff(frame, background)
    distinct = (contrast >= LEAST_CONTRAST).astype(np.uint8)
    small = _small_parts(distinct)
    # An object that touches scenery can still be told from it: it is thicker, or it moves.
    joined = distinct - small
    thick = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((2, 3), np.uint8))
    cores = _small_parts(thick) | _small_parts(
        cv2.morphologyEx(joined * moving, cv2.MORPH_OPEN, _SQUARE)
    )
    found = small | cv2.bitwise_and(cv2.dilate(cores, _SQUARE), distinct)
    count, labels, stats, centres = cv2.connectedComponentsWithStats(found)
    areas = stats[1:, cv2.CC_STAT_AREA]
    signed = frame.astype(np.float32) - background
    levels = np.bincount(labels.ravel().astype(np.intp), signed.ravel(), count)[1:] / areas
    traits = np.column_stack([centres[1:], np.sqrt(areas), levels / 16])
    # The margin takes in an object's faint edge, which shrinking the screen has blurred.
    wider = cv2.dilate(labels.astype(np.uint16), _SQUARE)
    return _Patches(np.where(distinct, labels, wider), background, traits)


def _small_parts(mask: np.ndarray) -> np.ndarray:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    small = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) <= LONGEST_SIDE
    return mask & small[labels.astype(np.intp)]


def _background(frame: np.ndarray) -> np.ndarray:
    """The frame less all that is short both across and down.

    The median says whether a pixel is brighter or darker than its surroundings. Opening or closing
    with a line then keeps whatever of it belongs to a long run, such as a wall or a stripe.
    """
    around = cv2.medianBlur(frame, LONGEST_SIDE + 1)
    lines = [np.ones(shape, np.uint8) for shape in ((1, LONGEST_SIDE + 1), (LONGEST_SIDE + 1, 1))]
    # Beyond the screen's edge a run does not go on.
    bright = [cv2.dilate(cv2.erode(frame, line, borderValue=[0]), line) for line in lines]
    dark = [cv2.erode(cv2.dilate(frame, line, borderValue=[255]), line) for line in lines]
    return np.where(frame > around, np.max([around, *bright], 0), np.min([around, *dark], 0))
