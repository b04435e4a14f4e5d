"""The action gap."""

import numpy as np


def action_gaps(advantages: np.ndarray) -> np.ndarray:
    """The best action's lead over the second best. [T, actions] -> [T]."""
    second, best = np.sort(advantages, axis=1)[:, -2:].T
    return best - second
