"""One emulator, with its screen and RAM in view.

It gives the observations of Gymnasium's `AtariPreprocessing` under a zero-padded frame stack.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from repro.atari.games import FRAMES_PER_STEP, OBSERVATION_SHAPE, SIDE, Game
from repro.system.errors import UserError

ALEInterface.setLoggerMode(LoggerMode.Error)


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
            action = fire_action(self._game)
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


def fire_action(game: Game) -> int:
    """FIRE, or NOOP in a game that has none."""
    names = action_names(game)
    return names.index("FIRE") if "FIRE" in names else 0


def _load(game: Game, seed: int) -> ALEInterface:
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", game.sticky_actions)
    ale.loadROM(roms.get_rom_path(game.name))
    switches = {
        "mode": (game.mode, ale.getAvailableModes(), ale.setMode),
        "difficulty": (game.difficulty, ale.getAvailableDifficulties(), ale.setDifficulty),
    }
    for name, (chosen, available, choose) in switches.items():
        if chosen is not None:
            if chosen not in available:
                options = ", ".join(map(str, available))
                raise UserError(f"{game.title} has no {name} {chosen}. Choose from {options}.")
            choose(chosen)
    return ale


def _action_set(ale: ALEInterface, game: Game) -> list[Action]:
    return ale.getLegalActionSet() if game.full_action_space else ale.getMinimalActionSet()
