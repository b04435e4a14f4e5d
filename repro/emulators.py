"""Games in play: many at once on ale-py's threads, or one with its screen and RAM in view.

Both give the observations of Gymnasium's `AtariPreprocessing` under a zero-padded frame stack.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from ale_py import Action, ALEInterface, ALEState, AtariVectorEnv, LoggerMode, roms

from repro.games import FRAMES_PER_STEP, OBSERVATION_SHAPE, SIDE, STACK, Game

ALEInterface.setLoggerMode(LoggerMode.Error)


class Step(NamedTuple):
    """What followed one action in each game. A game that ended has already begun anew."""

    rewards: np.ndarray  # raw
    life_lost: np.ndarray
    game_over: np.ndarray
    timed_out: np.ndarray
    scores: np.ndarray  # of the games that ended on this step
    last_observations: np.ndarray | None = None  # of the games that timed out, if any did


class VectorGames:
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
            actions = np.where(self._new_life, _fire(self._game), actions)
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


class Position(NamedTuple):
    """A moment of a game to come back to. It holds no random state: sticky actions fall anew."""

    state: ALEState
    observation: np.ndarray
    frames: int
    new_life: bool


class Emulator:
    """One game, which also shows its colour screen, RAM and lives."""

    def __init__(self, game: Game, rng: np.random.Generator) -> None:
        self._game, self._rng = game, rng
        self._ale = _load(game, seed=int(rng.integers(2**31 - 1)))
        self._actions = _action_set(self._ale, game)
        self.action_count = len(self._actions)
        self._last_two = np.zeros((2, *self._ale.getScreenDims()), np.uint8)
        self.reset()

    def reset(self) -> None:
        self._ale.reset_game()
        for _ in range(self._rng.integers(max(self._game.max_noops, 1))):
            self._ale.act(Action.NOOP)
            if self._ale.game_over():
                self._ale.reset_game()
        self._frames = 0
        self._last_two[0] = 0
        self._ale.getScreenGrayscale(self._last_two[1])
        self.observation = np.zeros(OBSERVATION_SHAPE, np.uint8)
        self._observe()
        if self._game.repeat_first_frame:
            self.observation[:-1] = self.observation[-1]
        self._new_life = True

    def step(self, action: int) -> float:
        """Play one step and return its raw reward."""
        if self._game.fire_at_start and self._new_life:
            action = _fire(self._game)
        reward, lives = 0.0, self.lives
        for frame in range(FRAMES_PER_STEP):
            reward += self._ale.act(self._actions[action])
            self._frames += 1
            if self.ended:
                break
            if frame >= FRAMES_PER_STEP - 2:
                self._ale.getScreenGrayscale(self._last_two[frame % 2])
        self._observe()
        self._new_life = self.lives < lives
        return reward

    def save(self) -> Position:
        return Position(self._ale.cloneState(), self.observation, self._frames, self._new_life)

    def restore(self, position: Position) -> None:
        """Go back to where `save` was called, here or in another emulator of the same game.

        `screen` is stale until the next step.
        """
        state, self.observation, self._frames, self._new_life = position
        self._ale.restoreState(state)

    def _observe(self) -> None:
        newest = cv2.resize(np.maximum(*self._last_two), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        self.observation = np.concatenate([self.observation[1:], newest[None]])

    @property
    def game_over(self) -> bool:
        return self._ale.game_over()

    @property
    def ended(self) -> bool:
        return self.game_over or self._frames >= self._game.max_episode_frames

    @property
    def screen(self) -> np.ndarray:
        return self._ale.getScreenRGB()

    @property
    def ram(self) -> np.ndarray:
        return self._ale.getRAM()

    @property
    def lives(self) -> int:
        return self._ale.lives()


@cache
def action_names(game: Game) -> tuple[str, ...]:
    return tuple(action.name for action in _action_set(_load(game, seed=0), game))


def _fire(game: Game) -> int:
    """FIRE, or NOOP in a game that has none."""
    names = action_names(game)
    return names.index("FIRE") if "FIRE" in names else 0


def _load(game: Game, seed: int) -> ALEInterface:
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", game.sticky_actions)
    ale.loadROM(roms.get_rom_path(game.name))
    return ale


def _action_set(ale: ALEInterface, game: Game) -> list[Action]:
    return ale.getLegalActionSet() if game.full_action_space else ale.getMinimalActionSet()
