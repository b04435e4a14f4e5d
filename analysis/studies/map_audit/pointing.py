"""The audit's test with a ground truth: does a map point at the car that is about to be hit?"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import stats

from analysis.recording import enduro
from analysis.recording.edits import edited, ram_by_frame
from analysis.recording.player import Player
from analysis.reporting.intervals import Estimate
from analysis.studies.evidence import above_chance

# A threat lasts at most four steps, so no car is counted twice.
EVERY = 5

_MARGIN = np.ones((5, 5), np.uint8)  # two pixels of 84 on each side


class Threat(NamedTuple):
    observation: np.ndarray
    mask: np.ndarray  # [84, 84]: the car in all four frames, with a margin


class Pointing(NamedTuple):
    """One method's maps of one stream, over all the threats."""

    hits: Estimate  # the share of maps whose peak lies on the car, with Wilson's 95% interval
    share: float  # the mean part of a map that lies on the car
    chance: float  # the mean part of the observation that the car covers

    @property
    def passed(self) -> bool | None:
        return above_chance(self.hits, self.chance)


def threat_to(player: Player) -> Threat | None:
    """At the step just played, if a visible car will be hit unless the player steers."""
    emulator, recent = player.emulator, player.recent
    position = recent[-1].position
    slot = enduro.threatening_car(emulator, position)
    if slot is None:
        return None
    removal = enduro.without_cars(ram_by_frame(emulator, recent), [slot])
    car = (edited(emulator, recent, removal).observation != position.observation).any(axis=0)
    mask = cv2.dilate(car.astype(np.uint8), _MARGIN).astype(np.bool_)
    return Threat(position.observation, mask) if car.any() else None


def pointing(maps: np.ndarray, masks: np.ndarray) -> Pointing:
    """Both are [threats, 84, 84]. A peak that is a plateau counts if most of it is on the car."""
    peaks = maps == maps.max(axis=(1, 2), keepdims=True)
    hits = int((2 * (peaks & masks).sum(axis=(1, 2)) > peaks.sum(axis=(1, 2))).sum())
    interval = stats.binomtest(hits, len(maps)).proportion_ci(method="wilson")
    totals = maps.sum(axis=(1, 2))
    shares = (maps * masks).sum(axis=(1, 2)) / np.where(totals > 0, totals, np.inf)
    return Pointing(Estimate(hits / len(maps), *interval), shares.mean(), masks.mean())
