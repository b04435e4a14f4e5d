"""Undoing the rollover of a game's score counter."""

import numpy as np

# A counter of five, six or seven digits that passes its end starts again near zero, and ALE
# reports the difference as a huge penalty. No game has a real penalty of that size.
_COUNTER_SIZES = (10**5, 10**6, 10**7)


def without_rollover(rewards: np.ndarray) -> np.ndarray:
    """The points that were really earned: Asterix's step from 999,950 to 0 is worth 50."""
    if rewards.min() > -0.5 * _COUNTER_SIZES[0]:
        return rewards
    for size in _COUNTER_SIZES:
        rewards = np.where((-size <= rewards) & (rewards < -0.5 * size), rewards + size, rewards)
    return rewards
