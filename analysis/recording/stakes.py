"""The stakes of a step: how much the choice of action changes what follows in the emulator.

The agent only plays. None of its maps or values enters the measure.
"""

from collections.abc import Sequence

import numpy as np

from analysis.recording.player import Branches, Player
from repro.atari.emulator import Position

HOLD_STEPS = 4  # a slip of a single step can nearly always be undone
HORIZON_STEPS = 16
EVERY = HOLD_STEPS  # a search that measures one step in this many holds each action over them all
BATCH = 8  # positions whose branches share each pass of the network


def stakes(player: Player, positions: Sequence[Position]) -> np.ndarray:
    """Hold each action, let the agent play on, and give the best outcome less the mean one."""
    found = np.zeros(len(positions))
    for first in range(0, len(positions), BATCH):
        rng = np.random.default_rng(0)  # so that a position's stakes do not depend on who asks
        starts = positions[first : first + BATCH]
        branches = player.branch(starts, rng, steps=HORIZON_STEPS, hold=HOLD_STEPS)
        found[first : first + BATCH] = stakes_of(branches)
    return found


def stakes_of(branches: Branches) -> np.ndarray:
    """An action's outcome is the sum of its clipped rewards, less one for a lost life."""
    outcomes = (branches.rewards.clip(-1, 1) - branches.life_lost).sum(axis=0).mean(axis=-1)
    return outcomes.max(axis=-1) - outcomes.mean(axis=-1)
