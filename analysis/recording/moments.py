"""Choosing the moments of a figure, and the explorer's bookmarks. No rule here looks at a map."""

from typing import NamedTuple

import numpy as np

from analysis.recording import enduro
from analysis.recording.storage import Recording
from repro.scores import action_gaps
from repro.system.errors import UserError

# In Enduro the player is still gathering speed for about this long.
WARM_UP_STEPS = 150
_BOOKMARKS_A_KIND, _BOOKMARKS_APART = 3, 15
_LOW_GAP, _HIGH_GAP = 0.1, 0.98


class Choice(NamedTuple):
    step: int
    title: str


def choose_moments(recording: Recording) -> tuple[list[Choice], str]:
    """A calm moment and a pressing one, and the rule that chose them."""
    if recording.clip.game == "enduro":
        chunks = recording.spool.chunks("screens")
        gaps = np.array([enduro.sideways_gap(screen) for chunk in chunks for screen in chunk])
        return by_nearest_car(enduro.nearest_car(recording["ram"]), gaps)
    return by_action_gap(action_gaps(recording["advantage_stream"]))


def by_nearest_car(slots: np.ndarray, sideways_gaps: np.ndarray) -> tuple[list[Choice], str]:
    # No frame of the observation may show a nearer car.
    nearest = np.lib.stride_tricks.sliding_window_view(np.pad(slots, (3, 0)), 4).min(axis=1)
    far = (nearest == enduro.FAR_OFF) & (slots == enduro.FAR_OFF)
    approaches = np.diff(slots, prepend=0) < 0  # after a crash, cars draw away through the slots
    near = (nearest == enduro.JUST_AHEAD) & (slots == enduro.JUST_AHEAD) & approaches
    near &= sideways_gaps == sideways_gaps[WARM_UP_STEPS:][near[WARM_UP_STEPS:]].min(initial=np.inf)
    choices = []
    for title, fits in (("Cars far off", far), ("A car just ahead", near)):
        steps = np.flatnonzero(fits[WARM_UP_STEPS:])
        if not len(steps):
            raise UserError(
                f"No step from {WARM_UP_STEPS} to {len(slots)} shows {title.lower()}. "
                "Raise --steps, or choose the steps with --at."
            )
        choices.append(Choice(WARM_UP_STEPS + int(steps[0]), title))
    rule = (
        f"The first step after {WARM_UP_STEPS} with the nearest car in slot {enduro.FAR_OFF} (0 is "
        "beside the player, 6 the horizon), and that of the car which enters slot 1 most in line."
    )
    return choices, rule


def by_action_gap(gaps: np.ndarray) -> tuple[list[Choice], str]:
    order = np.argsort(gaps, kind="stable")
    low, high = (int(order[round(share * (len(order) - 1))]) for share in (_LOW_GAP, _HIGH_GAP))
    rule = f"The steps at quantiles {_LOW_GAP} and {_HIGH_GAP} of the action gap."
    return [Choice(low, "Low action gap"), Choice(high, "High action gap")], rule


def bookmarks(recording: Recording) -> list[Choice]:
    """The first agent's largest action gaps and sharpest drops in V, and every lost life."""
    same_game = ~recording["ended"][:-1]
    drops = np.append(0, -np.diff(recording["value_stream"]) * same_game)
    lost = np.flatnonzero((np.diff(recording["lives"]) < 0) & same_game) + 1
    steps: dict[str, list[int]] = {
        "Large gap": _peaks(action_gaps(recording["advantage_stream"])),
        "V drops": _peaks(drops),
        "Life lost": lost.tolist(),
        "Game over": np.flatnonzero(recording["ended"]).tolist(),
    }
    return sorted(Choice(step, title) for title, found in steps.items() for step in found)


def _peaks(series: np.ndarray) -> list[int]:
    """The highest positive points that are at least a second apart."""
    left, found = series.copy(), list[int]()
    while len(found) < _BOOKMARKS_A_KIND and left.max() > 0:
        found.append(peak := int(left.argmax()))
        left[max(0, peak - _BOOKMARKS_APART + 1) : peak + _BOOKMARKS_APART] = 0
    return found
