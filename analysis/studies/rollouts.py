"""Playing an agent's stochastic policy: one whole game, and every action from a saved position."""

from typing import NamedTuple

import numpy as np

from analysis.studies.lambdas import Rollouts
from repro.agents.agent import Agent, chosen_by, sample
from repro.atari.emulator import Emulator, Position
from repro.speed.tuned_layers import stack_channels_last, tuned
from repro.system.hardware import torch_threads


class View(NamedTuple):
    """Of a batch of states."""

    policy: np.ndarray
    values: np.ndarray  # the policy's expected Q, which is not a dueling network's V stream
    advantages: np.ndarray | None  # Q less that value. An actor-critic has none


class Episode(NamedTuple):
    path: Rollouts  # each [steps]
    own_advantages: np.ndarray | None  # of the actions taken
    score: float
    positions: list[Position]  # drawn evenly from all its steps


class Player:
    """Rewards and game ends come in the terms that the agent was trained on."""

    def __init__(self, agent: Agent, epsilon: float, rng: np.random.Generator) -> None:
        self._agent, self._epsilon, self._rng = agent, epsilon, rng
        self._network, self._emulator = tuned(agent.network), Emulator(agent.game, rng)

    def view(self, observations: list[np.ndarray]) -> View:
        with torch_threads(1):  # the batches are small, and the emulator takes most of the time
            streams = self._network(stack_channels_last(observations, self._agent.device))  # type: ignore[arg-type]
        policy = self._agent.policy(streams.advantage.cpu().numpy(), self._epsilon)
        if streams.q is None:
            return View(policy, streams.value.double().cpu().numpy(), None)
        q = streams.q.double().cpu().numpy()
        values = (policy * q).sum(axis=1)
        return View(policy, values, q - values[:, None])

    def _step(self, action: int) -> tuple[float, float, bool, bool]:
        """The raw reward, then the reward to learn from, terminated and truncated."""
        emulator = self._emulator
        lives = emulator.lives
        raw = emulator.step(action)
        reward, life_lost = self._agent.training_signal(
            np.array(raw), np.array(emulator.lives < lives)
        )
        terminated = emulator.game_over or bool(life_lost)
        return raw, float(reward), terminated, emulator.ended and not terminated

    def whole_episode(self, positions: int) -> Episode:
        emulator, steps, values, own = self._emulator, [], [], []
        kept: list[Position] = []
        while True:
            policy, value, advantages = self.view([emulator.observation])
            values.append(value[0])
            if emulator.ended:
                break
            # Reservoir sampling: the game's length is not known yet.
            if len(kept) < positions:
                kept.append(emulator.save())
            elif (place := self._rng.integers(len(values))) < positions:
                kept[place] = emulator.save()
            action = int(sample(policy, self._rng)[0])
            own += [] if advantages is None else [advantages[0, action]]
            steps.append(self._step(action))
        raw, rewards, terminated, truncated = map(np.array, zip(*steps, strict=True))
        path = Rollouts(rewards, np.array(values), terminated, truncated)
        return Episode(path, np.array(own) if own else None, raw.sum(), kept)

    def branch(self, start: Position, rollouts: int, horizon: int) -> Rollouts:
        """Take each action at `start`, then follow the policy. Each [steps, actions, rollouts].

        Rollout r draws the same random numbers after every action, which steadies the differences
        between actions. Rollouts that stand in the same position and act alike share one step.
        """
        emulator, shape = self._emulator, (len(self._agent.action_names), rollouts)
        rewards, values = np.zeros((horizon, *shape)), np.zeros((horizon + 1, *shape))
        terminated, truncated = np.zeros((2, horizon, *shape), np.bool_)
        shared = not self._agent.game.sticky_actions
        positions, at = [start], dict.fromkeys(np.ndindex(shape), 0)  # each rollout's position
        for step in range(horizon + 1):
            view = self.view([position.observation for position in positions])
            for lane, index in at.items():
                values[step][lane] = view.values[index]
            at = {lane: i for lane, i in at.items() if not (step and truncated[step - 1][lane])}
            if step == horizon:
                break
            chosen = chosen_by(self._rng.random((rollouts, 1)), view.policy)  # rollout, position
            before, positions, moves = positions, [], {}
            for lane, index in list(at.items()):
                action = int(chosen[lane[1], index]) if step else int(lane[0])
                move = (index, action, None if shared else lane)
                if move not in moves:
                    emulator.restore(before[index])
                    moves[move] = (len(positions), *self._step(action)[1:])
                    positions.append(emulator.save())
                at[lane], rewards[step][lane], ended, truncated[step][lane] = moves[move]
                if ended:
                    terminated[step][lane] = True
                    del at[lane]
            if not at:
                break
        return Rollouts(rewards, values, terminated, truncated)
