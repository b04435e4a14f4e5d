"""Many copies of a game, stepped together."""

from typing import Any, NamedTuple

import numpy as np
from ale_py import AtariVectorEnv

from repro.atari.emulator import Emulator, action_names
from repro.atari.games import FRAMES_PER_STEP, SIDE, STACK, Game
from repro.atari.score_counters import without_rollover

SEED_LIMIT = 2**31 - 1


class Step(NamedTuple):
    """What followed one action in each environment. After an episode, the next has begun."""

    rewards: np.ndarray  # raw
    life_lost: np.ndarray
    game_over: np.ndarray
    timed_out: np.ndarray
    scores: np.ndarray  # of the episodes that ended on this step
    last_observations: np.ndarray | None = None  # of the episodes that timed out, if any did


class VectorEmulator:
    """`count` environments of one game. `observations` is uint8 [count, 4, 84, 84]."""

    def __init__(self, game: Game, count: int, rng: np.random.Generator, threads: int = 1) -> None:
        plain = game.needs_plain_emulator
        self._env: Any = _PlainEnvs(game, count) if plain else _native_envs(game, count, threads)
        self.action_count = len(action_names(game))
        self.seeds = np.zeros(count, np.int64)
        self._scores = np.zeros(count)
        # One seed would give env i the seed + i, and neighbouring runs the same episodes.
        self.reseed(np.ones(count, np.bool_), rng.integers(SEED_LIMIT, size=count))

    def reseed(self, chosen: np.ndarray, seeds: np.ndarray) -> None:
        """Restart the chosen environments. Their seed and actions then decide all that follows."""
        options = None if chosen.all() else {"reset_mask": chosen}
        self.observations, info = self._env.reset(seed=seeds, options=options)
        self._lives = info["lives"]
        self.seeds[chosen], self._scores[chosen] = seeds, 0

    def step(self, actions: np.ndarray) -> Step:
        self.send(actions)
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        """Start a step in the background."""
        if actions.min() < 0 or actions.max() >= self.action_count:  # ale-py would hang
            raise ValueError(f"Actions must be from 0 to {self.action_count - 1}: {actions}")
        self._env.send(actions)

    def receive(self) -> Step:
        """Wait for the step that `send` started."""
        self.observations, rewards, game_over, timed_out, info = self._env.recv()
        rewards, ended = without_rollover(rewards), game_over | timed_out
        life_lost = (info["lives"] < self._lives) & ~ended  # else they are the new episode's lives
        self._lives = info["lives"]
        self._scores += rewards
        scores = self._scores[ended]
        self._scores[ended] = 0
        last = info["final_obs"][timed_out] if timed_out.any() else None
        return Step(rewards, life_lost, game_over, timed_out, scores, last)


def _native_envs(game: Game, count: int, threads: int) -> AtariVectorEnv:
    # Every option is spelled out, because ale-py's defaults clip rewards and press FIRE.
    return AtariVectorEnv(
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


class _PlainEnvs:
    """ale-py's vector interface over `Emulator`s, for the rules that its own cannot follow."""

    def __init__(self, game: Game, count: int) -> None:
        self._game, self._count = game, count
        self._emulators: dict[int, Emulator] = {}

    def reset(
        self, seed: np.ndarray, options: dict[str, np.ndarray] | None
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        chosen = np.flatnonzero(options["reset_mask"]).tolist() if options else range(self._count)
        for env, own_seed in zip(chosen, seed, strict=True):
            self._emulators[env] = Emulator(self._game, np.random.default_rng(own_seed))
        return self._observations(), {"lives": self._lives()}

    def send(self, actions: np.ndarray) -> None:
        self._actions = actions.tolist()

    def recv(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        emulators = self._emulators.values()
        rewards = np.array([one.step(a) for one, a in zip(emulators, self._actions, strict=True)])
        game_over = np.array([one.game_over for one in emulators])
        timed_out = np.array([one.ended for one in emulators]) & ~game_over
        last = self._observations()
        for one in emulators:
            if one.ended:
                one.reset()
        info = {"lives": self._lives(), "final_obs": last}
        return self._observations(), rewards, game_over, timed_out, info

    def _observations(self) -> np.ndarray:
        return np.stack([one.observation for one in self._emulators.values()])

    def _lives(self) -> np.ndarray:
        return np.array([one.lives for one in self._emulators.values()])
