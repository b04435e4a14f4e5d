"""One emulator whose screen and RAM can be read, and whose state can be saved and restored.

By default it gives the observations of Gymnasium's `AtariPreprocessing` under a zero-padded frame
stack. For an imported agent it gives those of that agent's own library.
"""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import NamedTuple

import cv2
import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from repro.atari.games import FRAMES_PER_STEP, OBSERVATION_SHAPE, SIDE, Game
from repro.atari.preprocessing import PREPROCESSING, Operation
from repro.atari.score_counters import without_rollover
from repro.system.errors import UserError

ALEInterface.setLoggerMode(LoggerMode.Error)

RAM_SIZE = 128


class Screens(NamedTuple):
    """The last two screens of a step. Many games draw some objects only on every other frame."""

    colour: np.ndarray  # [2, height, 160, 3]
    grey: np.ndarray  # [2, height, 160], as ALE converts them

    @classmethod
    def from_colour(cls, colour: np.ndarray) -> "Screens":
        return cls(colour, np.array([cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in colour]))


def picture(game: Game, screens: Screens) -> np.ndarray:
    """One colour picture of all that an agent of `game` sees of a step's screens."""
    if PREPROCESSING[game.preprocessing].in_colour:  # it sees each channel's maximum
        return np.maximum(*screens.colour)
    older_is_brighter = (screens.grey[0] > screens.grey[1]).view(np.uint8)
    return cv2.copyTo(screens.colour[0], older_is_brighter, screens.colour[1].copy())


def observed_frame(game: Game, screens: Screens) -> np.ndarray:
    """The 84x84 frame that an agent of `game` sees of a step's screens."""
    wrappers = PREPROCESSING[game.preprocessing]
    images = list(screens.colour if wrappers.in_colour else screens.grey)
    return reduce(_apply, wrappers.operations, images)[0]


def _apply(images: list[np.ndarray], operation: Operation) -> list[np.ndarray]:
    if operation == "maximum":
        return [np.maximum(images[0], images[1])]
    if operation == "grey":
        return [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images]
    interpolation = cv2.INTER_AREA if operation == "shrink" else cv2.INTER_LINEAR
    return [cv2.resize(image, (SIDE, SIDE), interpolation=interpolation) for image in images]


def pushed(game: Game, observation: np.ndarray | None, screens: Screens) -> np.ndarray:
    """`observation` with a step's screens as its newest frame. None starts a new stack."""
    newest = observed_frame(game, screens)
    if observation is None:
        padding = newest if game.repeat_first_frame else 0
        observation = np.full(OBSERVATION_SHAPE, padding, np.uint8)
    return np.concatenate([observation[1:], newest[None]])


class Position(NamedTuple):
    """All that is needed to come back to a moment of an episode.

    The same actions from it always lead to the same frames. To have sticky actions fall
    differently, replace `sticky_seed`.
    """

    state: ALEState
    observation: np.ndarray
    screens: Screens
    frames: int
    new_life: bool
    held: Action  # what the joystick did in the last frame, which a sticky action repeats
    sticky_seed: int


BeforeFrame = Callable[["Emulator"], None] | None


class Emulator:
    """One copy of a game. `observation` is what an agent sees, and `screens` what it came from.

    Those arrays are replaced at each step and never changed in place, so they may be kept.
    """

    def __init__(self, game: Game, rng: np.random.Generator) -> None:
        self.game, self._rng = game, rng
        self._sticky_seed = int(rng.integers(2**31 - 1))
        self._ale = _load(game)
        self._actions = _action_set(self._ale, game)
        self.action_count = len(self._actions)
        self._wrappers = PREPROCESSING[game.preprocessing]
        fires = game.fire_at_start and Action.FIRE in self._actions
        self._opening = [self._actions[index] for index in self._wrappers.opening] if fires else []
        self.played_action = 0  # of the last step, where the game's rules may replace the choice
        self.reset()

    def reset(self) -> None:
        self._ale.reset_game()
        fewest = min(self._wrappers.fewest_noops, self.game.max_noops)
        for _ in range(fewest + self._rng.integers(max(self.game.max_noops, 1))):
            self._ale.act(Action.NOOP)
            if self._ale.game_over():
                self._ale.reset_game()
        self._frames, self._new_life, self._held = 0, True, Action.NOOP
        self._sticky_seed += 1
        self.screens = self._blank_screens()
        self._capture(self.screens, 0, 1)
        for action in self._opening:
            self._hold(action, FRAMES_PER_STEP)
        self._frames = 0  # like the no-ops, the opening does not count towards the frame cap
        self.observation = pushed(self.game, None, self.screens)

    def step(self, action: int, before_frame: BeforeFrame = None) -> float:
        """Play one step and return its raw reward. `before_frame` may edit the RAM as it goes.

        Under `restart_each_life`, a step that loses a life goes on to where the agent acts next.
        """
        if self.game.fire_at_start and self._new_life and not self._wrappers.opening:
            action = fire_action(self.game)
        self.played_action, lives = int(action), self.lives
        reward = self._hold(self._actions[action], FRAMES_PER_STEP, before_frame)
        self.observation = pushed(self.game, self.observation, self.screens)
        self._new_life = self.lives < lives
        # Q*bert shows no lives for a few frames before its game is over.
        if self.game.restart_each_life and 0 < self.lives < lives:
            reward += self._begin_life(before_frame)
        return reward

    def _begin_life(self, before_frame: BeforeFrame) -> float:
        moves = [(Action.NOOP, self._wrappers.idle_frames)]
        moves += [(action, FRAMES_PER_STEP) for action in self._opening]
        rewards = [self._hold(*move, before_frame) for move in moves if not self.ended]
        if rewards:
            kept = None if self._wrappers.empties_stack else self.observation
            self.observation = pushed(self.game, kept, self.screens)
        return sum(rewards)

    def _hold(self, action: Action, frames: int, before_frame: BeforeFrame = None) -> float:
        """Play `action` for up to a step's frames, and keep the last two screens."""
        reward, screens = 0.0, self._blank_screens()
        for frame, sticks in enumerate(self._sticking()[:frames]):
            if before_frame:
                before_frame(self)
            if not sticks:
                self._held = action
            reward += self._ale.act(self._held)
            self._frames += 1
            if frame == frames - 1 > 0:
                self._capture(screens, 1)
            elif frames == 1 or self.ended:  # the last screen stands for both
                self._capture(screens, 0, 1)
                break
            elif frame == frames - 2:
                self._capture(screens, 0)
        self.screens = screens
        return float(without_rollover(np.array(reward)))

    def save(self) -> Position:
        return Position(
            self._ale.cloneState(),
            self.observation,
            self.screens,
            self._frames,
            self._new_life,
            self._held,
            self._sticky_seed,
        )

    def restore(self, position: Position) -> None:
        """Go back to where `save` was called, here or in another emulator of the same game."""
        self._ale.restoreState(position.state)
        self.observation, self.screens = position.observation, position.screens
        self._frames, self._new_life = position.frames, position.new_life
        self._held, self._sticky_seed = position.held, position.sticky_seed

    def set_ram(self, values: Mapping[int, int]) -> None:
        """Write bytes by their index, from 0 to 127. The next frame shows their effect."""
        for index, value in values.items():
            if index not in range(RAM_SIZE) or value not in range(256):
                raise UserError(
                    f"RAM byte {index} cannot be set to {value}. The bytes are numbered from 0 "
                    f"to {RAM_SIZE - 1}, and each holds a whole number from 0 to 255."
                )
        for index, value in values.items():
            self._ale.setRAM(int(index), int(value))

    def _sticking(self) -> list[bool]:
        """For each frame of the coming step, whether it repeats the last frame's action."""
        if not self.game.sticky_actions:
            return [False] * FRAMES_PER_STEP
        draws = np.random.default_rng([self._sticky_seed, self._frames]).random(FRAMES_PER_STEP)
        return (draws < self.game.sticky_actions).tolist()

    def _blank_screens(self) -> Screens:
        shape = (2, *self._ale.getScreenDims())
        return Screens(np.empty((*shape, 3), np.uint8), np.empty(shape, np.uint8))

    def _capture(self, screens: Screens, *places: int) -> None:
        for place in places:
            self._ale.getScreenRGB(screens.colour[place])
            self._ale.getScreenGrayscale(screens.grey[place])

    @property
    def game_over(self) -> bool:
        return self._ale.game_over()

    @property
    def ended(self) -> bool:
        return self.game_over or self._frames >= self.game.max_episode_frames

    @property
    def screen(self) -> np.ndarray:
        """The present moment in colour, [height, 160, 3]."""
        return picture(self.game, self.screens)

    @property
    def ram(self) -> np.ndarray:
        return self._ale.getRAM()

    @property
    def lives(self) -> int:
        return self._ale.lives()


@cache
def action_names(game: Game) -> tuple[str, ...]:
    return tuple(action.name for action in _action_set(_load(game), game))


def fire_action(game: Game) -> int:
    """FIRE, or NOOP in a game that has none."""
    names = action_names(game)
    return names.index("FIRE") if "FIRE" in names else 0


def _load(game: Game) -> ALEInterface:
    ale = ALEInterface()
    # ALE leaves the last action out of a cloned state, so `Emulator` makes actions sticky itself.
    ale.setFloat("repeat_action_probability", 0.0)
    ale.setInt("random_seed", 0)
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
