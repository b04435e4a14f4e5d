"""The rows of the explorer's timeline, and the rule for a disagreement that matters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.recording.storage import Recording, column
from repro.config.kinds import LABELS
from repro.scores import action_gaps

_ROUNDING = 1e-4  # a smaller difference between two advantages is a tie


class Row(NamedTuple):
    """Series [steps] in one unit, which share a scale. The key is the agent's index, if any."""

    kind: str
    series: dict[int | None, np.ndarray]


def timeline_rows(recording: Recording) -> list[Row]:
    clip = recording.clip
    viewers = range(len(clip.viewers))
    gaps = [action_gaps(recording[column("advantage_stream", index)]) for index in viewers]
    has_q = [LABELS[viewer.heads].has_q for viewer in clip.viewers]
    rows = [
        Row("value", {index: recording[column("value_stream", index)] for index in viewers}),
        Row("gap", {index: gaps[index] for index in viewers if has_q[index]}),
        Row("logit-gap", {index: gaps[index] for index in viewers if not has_q[index]}),
        Row("stakes", {None: _held(recording["stakes"])} if clip.stakes_every else {}),
        Row("reward", {None: recording["rewards"]}),
    ]
    if len(viewers) > 1:
        rows.append(Row("disagree", {None: disagreements(recording).max(axis=0)}))
    return [row for row in rows if row.series]


def _held(measured: np.ndarray) -> np.ndarray:
    """Each measurement stands until the next one. Steps before the first stay NaN."""
    return measured[np.maximum.accumulate(np.isfinite(measured) * np.arange(len(measured)))]


def disagreements(recording: Recording) -> np.ndarray:
    """Where each agent disagrees with the player in a way that matters. [agents, steps]"""
    viewers = range(len(recording.clip.viewers))
    streams = [recording[column("advantage_stream", index)] for index in viewers]
    return np.array([matters([streams[0], stream]) for stream in streams])


def matters(pair: Sequence[np.ndarray]) -> np.ndarray:
    """The steps at which either of two advantage streams [steps, actions] minds the other's choice.

    An agent minds if the other's best action loses more, by its own numbers, than its worst action
    loses at an average step. Each is its own yardstick, so Q and logits can be paired.
    """
    minded = []
    for own, other in (pair, pair[::-1]):
        losses = own.max(axis=1, keepdims=True) - own
        favoured = other >= other.max(axis=1, keepdims=True) - _ROUNDING
        loss = np.where(favoured, losses, np.inf).min(axis=1)  # ties agree where they can
        minded.append(loss > max(losses.max(axis=1).mean(), _ROUNDING))
    return minded[0] | minded[1]
