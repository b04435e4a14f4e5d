"""The steps of a recording that are worth a look. No rule here reads a map."""

from typing import NamedTuple

import numpy as np

from analysis.recording.storage import Recording
from repro.scores import action_gaps

_OF_A_KIND, _STEPS_APART = 3, 15


class Bookmark(NamedTuple):
    step: int  # a row of the recording
    title: str


def bookmarks(recording: Recording) -> list[Bookmark]:
    """The highest stakes, the player's largest action gaps and drops in V, and every lost life."""
    same_episode = ~recording["ended"][:-1]
    drops = np.pad(-np.diff(recording["value_stream"]) * same_episode, (1, 0))
    lost = np.flatnonzero((np.diff(recording["lives"]) < 0) & same_episode) + 1
    steps: dict[str, list[int]] = {
        "High stakes": _peaks(recording["stakes"]) if recording.clip.stakes_every else [],
        "Large gap": _peaks(action_gaps(recording["advantage_stream"])),
        "V drops": _peaks(drops),
        "Life lost": lost.tolist(),
        "Episode ends": np.flatnonzero(recording["ended"]).tolist(),
    }
    return sorted(Bookmark(step, title) for title, found in steps.items() for step in found)


def _peaks(series: np.ndarray) -> list[int]:
    """The highest positive points that are at least a second apart."""
    left, found = np.nan_to_num(series), list[int]()
    while len(found) < _OF_A_KIND and left.max() > 0:
        found.append(peak := int(left.argmax()))
        left[max(0, peak - _STEPS_APART + 1) : peak + _STEPS_APART] = 0
    return found
