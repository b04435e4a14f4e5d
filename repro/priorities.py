"""Rank-based prioritised replay (Schaul et al., 2016), with exact ranks."""

import numpy as np
import torch
from sortedcontainers import SortedList
from torch import Tensor

from repro.config.settings import Settings
from repro.replay import Replay

_ID_BITS = 40
_ID_MASK = 2**_ID_BITS - 1


class Priorities:
    """Orders a replay's transitions by their last |TD error|. Those not yet replayed come first.

    Rank k is drawn in proportion to k^-α. No sum of priorities is kept, so nothing can drift.
    A transition whose return a time limit cuts short gets no rank.
    """

    def __init__(self, replay: Replay, settings: Settings) -> None:
        self._replay, self._exponent = replay, settings.priority_exponent
        self._longest_n = settings.longest_n_step
        size = replay.capacity_rows * replay.envs
        self._errors = np.zeros(size, np.float32)  # by id modulo size
        self._mass = np.cumsum(np.arange(1.0, size + 1) ** -self._exponent)  # up to each rank
        self._held = range(0)
        self._ascending = SortedList()

    def draw(
        self, count: int, importance_exponent: float, rng: np.random.Generator
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """One id from each of `count` slices of equal probability, and the ids' weights.

        A weight is P^-β over the largest in the batch. The ids are None while nothing has a rank.
        """
        self._follow_replay()
        if not self._ascending:
            return None, np.empty(0, np.float32)
        shares = (np.arange(count) + rng.random(count)) / count
        ranks = 1 + np.searchsorted(self._mass, shares * self._mass[len(self._ascending) - 1])
        ids = np.array([self._ascending[-rank] & _ID_MASK for rank in ranks.tolist()])
        weights = (ranks / ranks.max()) ** (self._exponent * importance_exponent)
        return ids, weights.astype(np.float32)

    def update(self, ids: np.ndarray, errors: np.ndarray) -> None:
        """Give transitions their new |TD error|. Those that have left the replay are skipped."""
        ids, first = np.unique(ids, return_index=True)
        held = ids >= self._held.start
        self._remove(ids[held])
        self._add(ids[held], errors[first][held])

    def _follow_replay(self) -> None:
        before, now = self._held, self._replay.id_range(self._longest_n)
        if now:
            self._remove(np.arange(before.start, min(before.stop, now.start)))
            self._add(self._usable(max(before.stop, now.start), now.stop), np.inf)
            self._held = now

    def _usable(self, start: int, stop: int) -> np.ndarray:
        ids = np.arange(start, stop)
        return ids[self._replay.usable(ids, self._longest_n)]

    def _add(self, ids: np.ndarray, errors: np.ndarray | float) -> None:
        self._errors[ids % len(self._errors)] = errors
        self._ascending.update(self._keys(ids))

    def _remove(self, ids: np.ndarray) -> None:
        for key in self._keys(ids):
            self._ascending.discard(key)

    def _keys(self, ids: np.ndarray) -> list[int]:
        """One integer each, since a non-negative float sorts as its bits do. Ties go by age."""
        bits = self._errors[ids % len(self._errors)].view(np.uint32).tolist()
        return [error << _ID_BITS | id for error, id in zip(bits, ids.tolist(), strict=True)]

    def state(self) -> dict[str, Tensor]:
        held = torch.tensor([self._held.start, self._held.stop])
        return {"errors": torch.from_numpy(self._errors), "held": held}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self._errors, self._held = tensors["errors"].numpy(), range(*tensors["held"].tolist())
        self._ascending = SortedList(self._keys(self._usable(self._held.start, self._held.stop)))
