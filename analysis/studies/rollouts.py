"""An agent's play in the terms that it was trained on: a whole episode, and branches from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.recording.player import Player, Reservoir, episodes_together
from analysis.recording.stakes import HORIZON_STEPS, stakes_of
from analysis.studies.lambdas import Rollouts
from repro.agents.agent import Agent
from repro.atari.emulator import Position


class Start(NamedTuple):
    """A state to branch from. With a seed of its own, it gives the same on any core."""

    step: int
    position: Position
    seed: int


class Episode(NamedTuple):
    path: Rollouts  # each [steps]
    own_advantages: np.ndarray | None  # of the actions taken
    score: float
    starts: list[Start]  # drawn evenly from all its steps, in random order


class Sampler:
    """Draws rollouts of a policy that has the chance `epsilon` of a random action."""

    def __init__(self, agent: Agent, epsilon: float, rng: np.random.Generator) -> None:
        self._player = Player(agent, rng, epsilon)
        self.view = self._player.view

    def whole_episode(self, starts: int) -> Episode:
        rng = self._player.rng.spawn(1)[0]  # so that the episode does not depend on `starts`
        kept, steps, values, own = Reservoir[Start](starts, rng), [], [], []
        for step, (_, moment) in enumerate(episodes_together([self._player])):
            kept.offer(Start(step, moment.position, int(rng.integers(2**63))))
            steps.append(moment.outcome[1:])
            values.append(moment.view.values[0])
            if moment.view.advantages is not None:
                own.append(moment.view.advantages[0, moment.action])
        values.append(self.view([moment.outcome.position.observation]).values[0])
        rewards, life_lost, game_over, ended = map(np.array, zip(*steps, strict=True))
        path = self._rollouts(rewards, life_lost, game_over, ended, np.array(values))
        shuffled = [kept.items[index] for index in rng.permutation(len(kept.items))]
        return Episode(path, np.array(own) if own else None, rewards.sum(), shuffled)

    def stakes(self, starts: Sequence[Start]) -> np.ndarray:
        """Of one step's action alone, which is what an advantage measures."""
        positions, rng = [start.position for start in starts], np.random.default_rng(0)
        return stakes_of(self._player.branch(positions, rng, steps=HORIZON_STEPS))

    def branch(self, start: Start, rollouts: int, horizon: int) -> Rollouts:
        """Take each action at `start`, then follow the policy. Each [steps, actions, rollouts]."""
        _, terminal = self._player.agent.training_signal(np.array(0.0), np.array(True))
        branches = self._player.branch(
            [start.position],
            np.random.default_rng(start.seed),
            steps=horizon,
            rollouts=rollouts,
            stop_at_lost_life=bool(terminal),
        )
        return self._rollouts(*(part[:, 0] for part in branches))

    def _rollouts(
        self,
        rewards: np.ndarray,
        life_lost: np.ndarray,
        game_over: np.ndarray,
        ended: np.ndarray,
        values: np.ndarray,
    ) -> Rollouts:
        rewards, life_lost = self._player.agent.training_signal(rewards.astype(float), life_lost)
        terminated = game_over | life_lost
        return Rollouts(rewards, values, terminated, ended & ~terminated)
