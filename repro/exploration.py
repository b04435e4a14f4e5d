"""Epsilon-greedy in training, where a random action may be held for several steps."""

import numpy as np

_ZETA_EXPONENT = 2.0


class EpsilonGreedy:
    """After Dabney et al. (2021). Play is cut into spells of heavy-tailed length, and a spell is
    one random action with probability epsilon, else greedy. So epsilon stays the share of random
    steps, and with `longest_spell` 1 this is the paper's epsilon-greedy.
    """

    def __init__(self, envs: int, action_count: int) -> None:
        self._action_count = action_count
        self._steps_left = np.zeros(envs, np.int64)
        self._held = np.zeros(envs, np.int64)

    def actions(self, epsilon: float, longest_spell: int, rng: np.random.Generator) -> np.ndarray:
        """Each env's random action for this step, or -1 where it is to be greedy."""
        due = self._steps_left == 0
        count = int(due.sum())
        self._steps_left[due] = np.minimum(rng.zipf(_ZETA_EXPONENT, count), longest_spell)
        random = rng.integers(self._action_count, size=count)
        self._held[due] = np.where(rng.random(count) < epsilon, random, -1)
        self._steps_left -= 1
        return self._held.copy()

    def state(self) -> np.ndarray:
        return np.stack([self._steps_left, self._held])

    def restore(self, state: np.ndarray) -> None:
        self._steps_left, self._held = state.copy()
