"""What is known of Enduro in particular: its cars, its crashes and the parts of its screen.

Other cars occupy seven slots in RAM, from 0 beside the player to 6 at the horizon.
"""

from collections.abc import Collection, Sequence

import cv2
import numpy as np

from repro.atari.emulator import Emulator, Position, action_names
from repro.atari.games import SIDE
from repro.system.errors import UserError

SLOTS = 7
NO_CAR = SLOTS
JUST_AHEAD = 1
FAR_OFF = 4
SPEED, TOP_SPEED = 22, 120

_FIRST_SLOT = 27
_CRASH_SPEED, _SKID_TIMER = 6, 35  # the timer counts down from a crash or a scrape along the verge
_ODOMETER, _CARS_TO_PASS = range(40, 43), range(43, 45)  # two decimal digits a byte, lowest first
_PHASE, _PHASES = 59, 128  # how far the cars are through their slots; they move on when it wraps
_CRASH_STEPS, _PASSING_STEPS, _HARMLESS_STEPS = 4, 2, 8
_STRAIGHT, _TURNS = "FIRE", ("LEFTFIRE", "RIGHTFIRE")

# Rows and columns of the 210x160 screen. The road bends across the whole width.
REGIONS = {
    "horizon": np.s_[42:62, 8:],
    "road": np.s_[62:155, 8:],
    "score": np.s_[161:191, 48:112],
}


def cars(ram: np.ndarray) -> list[int]:
    """The slots that hold a car, nearest first."""
    return np.flatnonzero(ram[_FIRST_SLOT : _FIRST_SLOT + SLOTS]).tolist()


def nearest_car(ram: np.ndarray) -> np.ndarray:
    """For RAM [T, 128], the nearest car's slot, or `NO_CAR`."""
    taken = ram[:, _FIRST_SLOT : _FIRST_SLOT + SLOTS] != 0
    return np.where(taken.any(axis=1), taken.argmax(axis=1), NO_CAR)


def cars_far_off(recent_ram: np.ndarray) -> bool:
    """Whether a car is in sight, none has been near in these steps, and the player is at speed."""
    nearest = nearest_car(recent_ram)
    fast = recent_ram[-1, SPEED] >= TOP_SPEED // 2
    return bool(fast and nearest.min() >= FAR_OFF and nearest[-1] != NO_CAR)


def threatening_car(emulator: Emulator, position: Position) -> int | None:
    """The slot of the car that will be hit within four steps unless the player steers, if any.

    A turn must get past it, and taking that car off the road must put the crash off.
    """
    emulator.restore(position)
    ram = emulator.ram
    if _crashed(ram) or not cars(ram):
        return None
    crash = _steps_to_crash(emulator, position, _STRAIGHT, _CRASH_STEPS)
    past = crash + _PASSING_STEPS
    if not crash or all(_steps_to_crash(emulator, position, turn, past) for turn in _TURNS):
        return None
    for slot in cars(ram):
        if not _steps_to_crash(emulator, position, _STRAIGHT, crash, without=slot):
            return slot
    return None


def harmless(emulator: Emulator, position: Position) -> bool:
    """Whether the player can go straight, left or right for eight steps without a crash."""
    emulator.restore(position)
    return not _crashed(emulator.ram) and not any(
        _steps_to_crash(emulator, position, action, _HARMLESS_STEPS)
        for action in (_STRAIGHT, *_TURNS)
    )


def _crashed(ram: np.ndarray) -> bool:
    return bool(ram[SPEED] == _CRASH_SPEED and ram[_SKID_TIMER])


def _steps_to_crash(
    emulator: Emulator, position: Position, action: str, steps: int, without: int | None = None
) -> int:
    """How long `action` can be held until a crash, or 0 if there is none within `steps`."""
    emulator.restore(position)
    if without is not None:
        emulator.set_ram({_FIRST_SLOT + without: 0})
    for step in range(1, steps + 1):
        emulator.step(action_names(emulator.game).index(action))
        if _crashed(emulator.ram):
            return step
    return 0


def without_cars(ram_by_frame: np.ndarray, slots: Collection[int]) -> list[dict[int, int]]:
    """The bytes to set before each frame, to remove the cars that end up in `slots`."""
    phases = np.unwrap(ram_by_frame[:, _PHASE].astype(float), period=_PHASES) // _PHASES
    earlier = (phases[:-1] - phases[-1]).astype(int).tolist()  # how many slots further off
    return [
        {_FIRST_SLOT + slot + shift: 0 for slot in slots if 0 <= slot + shift < SLOTS}
        for shift in earlier
    ]


def empty_road() -> dict[int, int]:
    return {_FIRST_SLOT + slot: 0 for slot in range(SLOTS)}


def showing(score: int | None = None, odometer: int | None = None) -> dict[int, int]:
    """The bytes that make the panel show `score` cars left to pass, and this distance."""
    return _digits("score", score, 999, _CARS_TO_PASS) | _digits(
        "odometer", odometer, 99_999, _ODOMETER
    )


def panel_of(ram: np.ndarray) -> dict[int, int]:
    """The bytes that make the panel show what it shows in `ram`."""
    return {index: int(ram[index]) for index in (*_ODOMETER, *_CARS_TO_PASS)}


def _digits(name: str, number: int | None, most: int, places: Sequence[int]) -> dict[int, int]:
    if number is None:
        return {}
    if number not in range(most + 1):
        raise UserError(f"Enduro's {name} shows whole numbers from 0 to {most:,}, not {number}.")
    pairs = bytes.fromhex(f"{int(number):0{2 * len(places)}}")
    return dict(zip(places, reversed(pairs), strict=True))


def region_masks() -> np.ndarray:
    """[regions, 84, 84]: the share of each observed pixel that lies in each region."""
    masks = np.zeros((len(REGIONS), 210, 160), np.float32)
    for mask, region in zip(masks, REGIONS.values(), strict=True):
        mask[region] = 1
    return np.array(
        [cv2.resize(mask, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for mask in masks]
    )
