"""Training environments that run out of phase, and that can be brought back to where they stood.

ale-py's vector env cannot be cloned, but a seeded reset followed by the same actions reproduces an
environment exactly. So the actions are logged, and each environment gets a new seed now and then,
between two episodes, to keep its log short.
"""

import zlib
from collections import deque
from collections.abc import Iterator, Mapping

import numpy as np

from repro.atari.games import Game
from repro.atari.vector import SEED_LIMIT, Step, VectorEmulator

# A seeded reset costs as much as 200 steps of one environment. Fewer of them lengthen a resume.
RESEED_STEPS = 3_000


class ResumableEmulator(VectorEmulator):
    """Environment i has its episode cut once, after i / count of `stagger_steps`.

    That episode counts as timed out, and gives no score.
    """

    def __init__(
        self, game: Game, count: int, rng: np.random.Generator, threads: int, stagger_steps: int
    ) -> None:
        super().__init__(game, count, rng, threads)
        self._cut_at = np.arange(count) * stagger_steps // count
        self._steps = 0
        self._seeded_at = np.zeros(count, np.int64)
        self._log: deque[np.ndarray] = deque()  # the actions since the oldest seed

    def send(self, actions: np.ndarray) -> None:
        super().send(actions)
        self._log.append(actions.astype(np.uint8))

    def receive(self) -> Step:
        step = super().receive()
        self._steps += 1
        ended = step.game_over | step.timed_out
        cut = (self._cut_at == self._steps) & ~ended
        if cut.any():
            last = self.observations.copy()
            if step.last_observations is not None:
                last[step.timed_out] = step.last_observations
            timed_out = step.timed_out | cut
            step = step._replace(timed_out=timed_out, last_observations=last[timed_out])
        due = cut | ended & (self._steps - self._seeded_at >= RESEED_STEPS)
        if due.any():
            seeds = [np.random.default_rng(seed).integers(SEED_LIMIT) for seed in self.seeds[due]]
            self.reseed(due, np.array(seeds))
            self._seeded_at[due] = self._steps
            while len(self._log) > self._steps - self._seeded_at.min():
                self._log.popleft()
        return step

    def skip_to(self, steps: int) -> None:
        """Count the new episodes as beginning at this step of a run."""
        self._cut_at += steps
        self._steps = self._seeded_at[:] = steps

    def state(self) -> dict[str, np.ndarray]:
        return {
            "seeds": self.seeds.copy(),
            "seeded_at": self._seeded_at.copy(),
            "cut_at": self._cut_at.copy(),
            "actions": np.array(self._log, np.uint8).reshape(-1, len(self.seeds)),
            "checksum": np.array(zlib.crc32(self.observations)),
        }

    def replay(self, state: Mapping[str, np.ndarray]) -> Iterator[float]:
        """Play the logged actions again, and yield the share that is done.

        Each environment is seeded at the step at which it was seeded before, so all end together.
        """
        seeded_at, actions = state["seeded_at"], state["actions"]
        first = int(seeded_at.min())
        for offset in range(len(actions) + 1):
            due = seeded_at == first + offset
            if due.any():
                self.reseed(due, state["seeds"][due])
            if offset < len(actions):
                super().send(actions[offset].astype(np.int64))
                super().receive()
                yield offset / len(actions)
        self._steps, self._log = first + len(actions), deque(actions)
        self._seeded_at, self._cut_at = seeded_at.copy(), state["cut_at"].copy()

    def stands_at(self, state: Mapping[str, np.ndarray]) -> bool:
        """Whether the observations are those that were saved. Another ale-py may play otherwise."""
        return zlib.crc32(self.observations) == int(state["checksum"])
