"""The paper's corridor (section 4.1), and the exact values of its fixed policy."""

from dataclasses import dataclass

import numpy as np

EPSILON = 0.001  # the paper's chance of a random action
ACTION_NAMES = ("up", "down", "left", "right", "no-op")

_MOVES = [(0, 1), (0, -1), (-1, 0), (1, 0)]
# An H, as (x, y): the left corridor from its foot, the crossbar, then the right corridor.
_CELLS = [
    *((0, y) for y in range(10)),
    *((x, 5) for x in range(1, 51)),
    *((51, y) for y in range(10)),
]
GOALS = ((0, 9), (51, 9))  # arriving at either ends the episode
STATES = [cell for cell in _CELLS if cell not in GOALS]  # the first is the start


@dataclass(frozen=True)
class Rules:
    """The paper states none of these."""

    goal_rewards: tuple[float, float] = (0.25, 1.0)
    step_reward: float = 0.0
    discount: float = 0.9


@dataclass(frozen=True)
class Corridor:
    """Tables [states, actions]."""

    rules: Rules
    next_states: np.ndarray  # the start, after a step that ends the episode
    rewards: np.ndarray
    terminated: np.ndarray
    policy: np.ndarray
    q: np.ndarray  # the policy's exact Q

    @property
    def values(self) -> np.ndarray:
        return (self.policy * self.q).sum(axis=1)

    @property
    def visits(self) -> np.ndarray:
        """The share of its steps that the policy spends in each state, playing from the start."""
        identity = np.eye(len(STATES))
        onward = _onward(self.policy * ~self.terminated, self.next_states)
        counts = np.linalg.solve(identity - onward.T, identity[0]).clip(min=0)
        return counts / counts.sum()


def build_corridor(actions: int, epsilon: float = EPSILON, rules: Rules = Rules()) -> Corridor:
    """Four moves and `actions` - 4 no-ops, under the policy that is epsilon-greedy on Q*."""
    moves = _MOVES + [(0, 0)] * (actions - len(_MOVES))
    reached = [
        [cell if (cell := (x + dx, y + dy)) in _CELLS else (x, y) for dx, dy in moves]
        for x, y in STATES
    ]
    pay = dict(zip(GOALS, rules.goal_rewards, strict=True))
    rewards = np.array([[pay.get(cell, rules.step_reward) for cell in row] for row in reached])
    terminated = np.array([[cell in GOALS for cell in row] for row in reached])
    next_states = np.array([[0 if c in GOALS else STATES.index(c) for c in row] for row in reached])
    discounts = rules.discount * ~terminated
    best = np.where(terminated, rewards, -np.inf)
    for _ in STATES:  # no shortest path is longer
        best = np.where(terminated, rewards, rewards + rules.discount * best.max(1)[next_states])
    policy = (1 - epsilon) * np.eye(actions)[best.argmax(axis=1)] + epsilon / actions
    onward = _onward(policy * discounts, next_states)
    values = np.linalg.solve(np.eye(len(STATES)) - onward, (policy * rewards).sum(axis=1))
    q = rewards + discounts * values[next_states]
    return Corridor(rules, next_states, rewards, terminated, policy, q)


def _onward(weights: np.ndarray, next_states: np.ndarray) -> np.ndarray:
    """Gather the weights of actions by the state that they lead to. [states, states]"""
    return np.einsum("sa,sat->st", weights, np.eye(len(STATES))[next_states])
