"""The paper's corridor (section 4.1), and the exact values of its fixed policy."""

from dataclasses import dataclass

import numpy as np

DISCOUNT = 0.9  # at 0.99, TD on evenly drawn actions wanders instead of settling
ACTION_NAMES = ("up", "down", "left", "right", "no-op")

_MOVES = [(0, 1), (0, -1), (-1, 0), (1, 0)]
# An H, as (x, y): the left corridor from its foot, the crossbar, then the right corridor.
_CELLS = [
    *((0, y) for y in range(10)),
    *((x, 5) for x in range(1, 51)),
    *((51, y) for y in range(10)),
]
_REWARDS = {(0, 9): 0.25, (51, 9): 1.0}  # on arrival, which ends the episode


@dataclass(frozen=True)
class Corridor:
    """Tables [states, actions]. State 0 is the start, and the two rewarding cells are no states."""

    next_states: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    policy: np.ndarray
    q: np.ndarray  # the policy's exact Q

    @property
    def values(self) -> np.ndarray:
        return (self.policy * self.q).sum(axis=1)


def build_corridor(actions: int, epsilon: float = 0.001) -> Corridor:
    """Four moves and `actions` - 4 no-ops, under the policy that is epsilon-greedy on Q*."""
    states = [cell for cell in _CELLS if cell not in _REWARDS]
    moves = _MOVES + [(0, 0)] * (actions - len(_MOVES))
    reached = [
        [cell if (cell := (x + dx, y + dy)) in _CELLS else (x, y) for dx, dy in moves]
        for x, y in states
    ]
    rewards = np.array([[_REWARDS.get(cell, 0.0) for cell in row] for row in reached])
    next_states = np.array(
        [[states.index(c) if c in states else 0 for c in row] for row in reached]
    )
    terminated = rewards > 0
    discounts = DISCOUNT * ~terminated
    best = rewards
    for _ in states:  # no shortest path is longer
        best = rewards + discounts * best.max(axis=1)[next_states]
    policy = (1 - epsilon) * np.eye(actions)[best.argmax(axis=1)] + epsilon / actions
    identity = np.eye(len(states))
    onward = np.einsum("sa,sat->st", policy * discounts, identity[next_states])
    values = np.linalg.solve(identity - onward, (policy * rewards).sum(axis=1))
    q = rewards + discounts * values[next_states]
    return Corridor(next_states, rewards, terminated, policy, q)
