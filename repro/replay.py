"""The replay memory: transitions over a frame store, and n-step samples from them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from repro.atari.games import STACK
from repro.returns import n_step_return
from repro.speed.frame_store import frame_store
from repro.speed.transfers import to_device

_DRAW_ATTEMPTS = 100
_CPU = torch.device("cpu")
_COLUMNS = {
    "action": np.uint8,
    "reward": np.float32,
    "terminal": np.bool_,  # the discount after this action is zero
    "last": np.bool_,  # the next row belongs to another episode
    "history": np.uint8,  # how many rows before this one, up to 3, belong to its stack
}


class Batch(NamedTuple):
    """Transitions from time t - n, written `tm1`, to time t."""

    s_tm1: Tensor
    a_tm1: Tensor
    r_t: Tensor  # the n rewards, discounted and summed
    discount_t: Tensor  # γ^n, or 0 past a terminal step
    s_t: Tensor


class Replay:
    """The last `capacity` transitions of `envs` environments played side by side.

    A transition's id is row * envs + env, with rows numbered from the start of the run.
    """

    def __init__(self, capacity: int, envs: int, device: torch.device = _CPU) -> None:
        self.envs, self.device = envs, device
        self.capacity_rows = capacity // envs
        self.rows_added = 0
        self.frames = frame_store(self.capacity_rows, envs, device)
        shape = (self.capacity_rows, envs)
        self._columns: dict[str, np.ndarray] = {
            name: np.zeros(shape, dtype) for name, dtype in _COLUMNS.items()
        }

    @property
    def held_rows(self) -> range:
        return range(max(0, self.rows_added - self.capacity_rows), self.rows_added)

    def add(
        self,
        observations: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        terminal: np.ndarray,
        last: np.ndarray,
    ) -> None:
        """Append what each env saw and did, and what came of it."""
        history = np.zeros(self.envs, np.uint8)
        if self.rows_added:
            before = (self.rows_added - 1) % self.capacity_rows
            grown = np.minimum(self._columns["history"][before] + 1, STACK - 1)
            history = np.where(self._columns["last"][before], history, grown)
        values = (actions, rewards, terminal, last, history)
        for column, value in zip(self._columns.values(), values, strict=True):
            column[self.rows_added % self.capacity_rows] = value
        self.frames.put(self.rows_added, observations[:, -1])
        self.rows_added += 1

    def abandon_episodes(self) -> None:
        """Mark the episodes in progress as cut short, because the next row starts new ones."""
        if self.rows_added:
            self._columns["last"][(self.rows_added - 1) % self.capacity_rows] = True

    def id_range(self, n_step: int) -> range:
        """The transitions whose own stack, and whose state n steps on, are held."""
        held = self.held_rows
        first = held.start + STACK - 1 if held.start else 0
        return range(first * self.envs, (held.stop - n_step) * self.envs)

    def usable(self, ids: np.ndarray, n_step: int) -> np.ndarray:
        """False where a time limit or a restart hides the state to bootstrap from."""
        window = self._window(ids, n_step)
        still_summing = np.cumprod(~self._columns["terminal"][window], axis=0, dtype=bool)
        return ~(still_summing & self._columns["last"][window]).any(axis=0)

    def draw(
        self, count: int, n_step: int, rng: np.random.Generator, recency: float = 0.0
    ) -> np.ndarray | None:
        """Usable ids, with replacement. None while too few can be found.

        The newest share s of the replay gets s^(1 / (1 + recency)) of the draws.
        """
        span = self.id_range(n_step)
        ids = np.empty(0, np.int64)
        for _ in range(_DRAW_ATTEMPTS if span else 0):
            age = rng.random(count - len(ids)) ** (1 + recency)
            drawn = span[-1] - (age * len(span)).astype(np.int64)
            ids = np.concatenate([ids, drawn[self.usable(drawn, n_step)]])
            if len(ids) == count:
                return ids
        return None

    def random_frames(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = rng.integers(self.held_rows.start, self.held_rows.stop, size=count)
        envs = rng.integers(self.envs, size=count)
        places = zip(rows.tolist(), envs.tolist(), strict=True)
        return np.stack([self.frames.frame(*place) for place in places])

    def batch(self, ids: np.ndarray, n_step: int, discount: float) -> Batch:
        window, device = self._window(ids, n_step), self.device
        discounts = np.float32(discount) * ~self._columns["terminal"][window]
        r_t, discount_t = n_step_return(
            torch.from_numpy(self._columns["reward"][window]), torch.from_numpy(discounts)
        )
        return Batch(
            s_tm1=self._stacks(ids),
            a_tm1=to_device(self._columns["action"][window][0].astype(np.int64), device),
            r_t=to_device(r_t, device),
            discount_t=to_device(discount_t, device),
            s_t=self._stacks(ids + n_step * self.envs),
        )

    def _window(self, ids: np.ndarray, n_step: int) -> tuple[np.ndarray, np.ndarray]:
        """An index that gives [n_step, B] from a column."""
        rows, envs = np.divmod(ids, self.envs)
        return (rows + np.arange(n_step)[:, None]) % self.capacity_rows, envs

    def _stacks(self, ids: np.ndarray) -> Tensor:
        rows, envs = np.divmod(ids, self.envs)
        history = self._columns["history"][rows % self.capacity_rows, envs]
        return self.frames.stacks(rows, envs, history)

    def export(self, rows: range) -> dict[str, np.ndarray]:
        """Held rows as plain arrays."""
        slots = np.array(rows) % self.capacity_rows
        frames, lengths = self.frames.export(rows)
        columns = {name: column[slots] for name, column in self._columns.items()}
        return {"frames": frames, "lengths": lengths, **columns}

    def restore(self, first_row: int, arrays: Mapping[str, np.ndarray]) -> None:
        """Take back what `export` gave. Call it for the oldest rows first."""
        rows = range(first_row, first_row + len(arrays["lengths"]))
        if self.rows_added:
            # If the run was resumed here, the row before was abandoned after its export.
            before = (first_row - 1) % self.capacity_rows
            self._columns["last"][before] |= arrays["history"][0] == 0
        self.frames.restore(rows, arrays["frames"], arrays["lengths"])
        slots = np.array(rows) % self.capacity_rows
        for name, column in self._columns.items():
            column[slots] = arrays[name]
        self.rows_added = rows.stop
