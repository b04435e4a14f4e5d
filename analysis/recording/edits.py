"""Editing a moment of play: its RAM or its screens, and from them what the agent sees."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from analysis.recording.player import AgentSource, Moment
from repro.agents.checkpoints import load_agent
from repro.atari.emulator import Emulator, Screens, observed_frame, picture, pushed
from repro.atari.games import STACK
from repro.config.plugins import takes_plugin
from repro.system.errors import UserError

# Changes in place the pixels [2, height, 160, 4] of a step's screens: red, green, blue and grey.
Paint = Callable[[np.ndarray], None]


class Sight(NamedTuple):
    """A state as the agent sees it, and as a person does."""

    observation: np.ndarray
    screen: np.ndarray


def edited(
    emulator: Emulator,
    recent: Sequence[Moment],
    ram: Iterable[Mapping[int, int]] = (),
    paints: Sequence[Paint] = (),
) -> Sight:
    """The last of `Player.recent`, with an edit in each of its observation's four frames.

    `ram` holds the bytes to set before each emulator frame of the steps that led there. Each of
    those steps is played again from where it really began, so an edit changes what is drawn and
    has no time to change the course of the episode.
    """
    changes = iter(ram)
    shown = [recent[0].position.screens]
    for moment in recent[:-1]:
        emulator.restore(moment.position)
        emulator.step(moment.action, lambda playing: playing.set_ram(next(changes, {})))
        shown.append(emulator.screens)
    observation = recent[-1].position.observation.copy()
    for frame in range(STACK):
        source = max(0, len(recent) - STACK + frame)
        screens = _painted(shown[source], paints)
        # A frame that differs is the blank padding of a new stack, which stays.
        if np.array_equal(observation[frame], recent[source].position.observation[-1]):
            observation[frame] = observed_frame(emulator.game, screens)
    return Sight(observation, picture(emulator.game, screens))


def ram_by_frame(emulator: Emulator, recent: Sequence[Moment]) -> np.ndarray:
    """The RAM before each frame that `edited` plays again, and then that of the last moment."""
    found: list[np.ndarray] = []
    for moment in recent[:-1]:
        emulator.restore(moment.position)
        emulator.step(moment.action, lambda playing: found.append(playing.ram))
    return np.array([*found, recent[-1].ram])


def _painted(screens: Screens, paints: Sequence[Paint]) -> Screens:
    if not paints:
        return screens
    pixels = np.concatenate([screens.colour, screens.grey[..., None]], axis=-1)
    for paint in paints:
        paint(pixels)
    return Screens(pixels[..., :3].copy(), pixels[..., 3].copy())


def erasing(rectangle: Sequence[int], shape: Sequence[int]) -> Paint:
    """Fill x, y, width, height with the commonest colour around it, on screens of `shape`."""
    _require_numbers(rectangle, "erase", "X,Y,WIDTH,HEIGHT")
    x, y, width, height = rectangle
    return partial(_erase, _area(x, y, width, height, shape))


def pasting(move: Sequence[int], shape: Sequence[int]) -> Paint:
    """Copy x, y, width, height so that its top left corner lies at to_x, to_y."""
    _require_numbers(move, "paste", "X,Y,WIDTH,HEIGHT,TO_X,TO_Y")
    x, y, width, height, to_x, to_y = move
    source, target = _area(x, y, width, height, shape), _area(to_x, to_y, width, height, shape)

    def paste(pixels: np.ndarray) -> None:
        pixels[:, *target] = pixels[:, *source].copy()

    return paste


def _erase(area: tuple[slice, slice], pixels: np.ndarray) -> None:
    border = np.zeros(pixels.shape[1:3], np.bool_)
    border[*(slice(max(0, side.start - 1), side.stop + 1) for side in area)] = True
    border[area] = False
    for screen in pixels:
        colours, counts = np.unique(screen[border], axis=0, return_counts=True)
        screen[area] = colours[counts.argmax()] if len(colours) else 0


def _require_numbers(numbers: Sequence[int], name: str, form: str) -> None:
    given = np.asarray(numbers)
    if given.shape != (form.count(",") + 1,) or given.dtype.kind not in "iu":
        raise UserError(f"Each {name} takes the whole numbers {form}, not {numbers}.")


def _area(x: int, y: int, width: int, height: int, shape: Sequence[int]) -> tuple[slice, slice]:
    if not (0 <= x < x + width <= shape[1] and 0 <= y < y + height <= shape[0]):
        raise UserError(
            f"A rectangle {width} wide and {height} high at x {x}, y {y} does not lie on the "
            f"screen, which is {shape[1]} wide and {shape[0]} high, with 0, 0 at its top left."
        )
    return slice(y, y + height), slice(x, x + width)


@takes_plugin
def to_observation(agent: AgentSource, screens: npt.ArrayLike) -> np.ndarray:
    """What `agent` would see, uint8 [4, 84, 84], after steps that showed these colour screens.

    Give one screen for a scene that stands still, one for each step with the oldest first, or
    each step's last two, as in `Emulator.screens.colour`.
    """
    game = load_agent(agent).game
    colour = np.asarray(screens)
    if colour.dtype != np.uint8 or colour.ndim not in (3, 4, 5) or colour.shape[-2:] != (160, 3):
        raise UserError(
            "Screens must be uint8 RGB pixels of shape [height, 160, 3], [steps, height, 160, 3] "
            f"or [steps, 2, height, 160, 3], not {colour.dtype} of shape {list(colour.shape)}."
        )
    if colour.ndim == 3:  # a scene that stands still
        colour = np.array([colour] * STACK)
    if colour.ndim == 4:
        colour = np.stack([colour, colour], axis=1)
    if not colour.size or colour.shape[1] != 2:
        raise UserError("Give at least one step, with one screen or its last two for each.")
    observation = pushed(game, None, Screens.from_colour(colour[0]))
    for pair in colour[1:]:
        observation = pushed(game, observation, Screens.from_colour(pair))
    return observation
