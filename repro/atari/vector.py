"""Many copies of a game, stepped together on ale-py's threads."""

from typing import NamedTuple

import numpy as np
from ale_py import AtariVectorEnv

from repro.atari.emulator import fire_action
from repro.atari.games import FRAMES_PER_STEP, SIDE, STACK, Game


class Step(NamedTuple):
    """What followed one action in each game. A game that ended has already begun anew."""

    rewards: np.ndarray  # raw
    life_lost: np.ndarray
    game_over: np.ndarray
    timed_out: np.ndarray
    scores: np.ndarray  # of the games that ended on this step
    last_observations: np.ndarray | None = None  # of the games that timed out, if any did


class VectorEmulator:
    """`count` copies of a game, stepped together. `observations` is uint8 [count, 4, 84, 84]."""

    def __init__(self, game: Game, count: int, rng: np.random.Generator, threads: int = 1) -> None:
        # Every option is spelled out: ale-py's defaults clip rewards and press FIRE.
        self._env = AtariVectorEnv(
            game.name,
            count,
            num_threads=min(threads, count),
            max_num_frames_per_episode=game.max_episode_frames,
            repeat_action_probability=game.sticky_actions,
            full_action_space=game.full_action_space,
            noop_max=game.max_noops,
            autoreset_mode="SameStep",
            img_height=SIDE,
            img_width=SIDE,
            grayscale=True,
            stack_num=STACK,
            frameskip=FRAMES_PER_STEP,
            maxpool=True,
            episodic_life=False,
            life_loss_info=False,
            reward_clipping=False,
            use_fire_reset=False,
        )
        self.action_count = int(self._env.single_action_space.n)
        # One seed would give env i the seed + i, and neighbouring runs the same games.
        self.observations, info = self._env.reset(seed=rng.integers(2**31 - 1, size=count))
        self._game, self._lives = game, info["lives"]
        self._scores = np.zeros(count)
        self._steps = np.zeros(count, np.int64)
        self._new_life = np.ones(count, np.bool_)
        self._pad()

    def step(self, actions: np.ndarray) -> Step:
        self.send(actions)
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        """Start a step in the background."""
        if actions.min() < 0 or actions.max() >= self.action_count:  # ale-py would hang
            raise ValueError(f"Actions must be from 0 to {self.action_count - 1}: {actions}")
        if self._game.fire_at_start:
            actions = np.where(self._new_life, fire_action(self._game), actions)
        self._env.send(actions)

    def receive(self) -> Step:
        """Wait for the step that `send` started."""
        self.observations, rewards, game_over, timed_out, info = self._env.recv()
        ended = game_over | timed_out
        life_lost = (info["lives"] < self._lives) & ~ended  # else they are the new game's lives
        self._lives = info["lives"]
        self._scores += rewards
        scores = self._scores[ended]
        self._scores[ended] = 0
        self._steps = np.where(ended, 0, self._steps + 1)
        self._new_life = ended | life_lost
        self._pad()
        last = info["final_obs"][timed_out] if timed_out.any() else None
        return Step(rewards, life_lost, game_over, timed_out, scores, last)

    def _pad(self) -> None:
        if self._game.repeat_first_frame:
            for env in np.flatnonzero(self._steps < STACK - 1):
                first = STACK - 1 - self._steps[env]
                self.observations[env, :first] = self.observations[env, first]
