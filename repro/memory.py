"""Whether a run will fit in memory, found out before it starts."""

import numpy as np

from repro.counts import format_count
from repro.emulators import Emulator, action_names
from repro.errors import UserError
from repro.frame_store import pack_frame
from repro.games import FRAMES_PER_STEP
from repro.hardware import usable_memory
from repro.settings import Settings

_PROCESS_BYTES = 700 * 10**6  # torch, the networks and the batches in flight
_BYTES_BESIDE_A_FRAME = 64
_TRIAL_STEPS = 100


def memory_needed(settings: Settings) -> int:
    """An estimate in bytes, from how well a short random play of this game compresses."""
    game, rng = settings.rules(), np.random.default_rng(0)
    emulator = Emulator(game, rng)
    sizes = []
    for action in rng.integers(len(action_names(game)), size=_TRIAL_STEPS):
        if emulator.ended:
            emulator.reset()
        emulator.step(action)
        sizes.append(len(pack_frame(emulator.observation[-1])))
    held = settings.replay_capacity
    if settings.frames:
        held = min(held, settings.frames // FRAMES_PER_STEP)
    index = 16 * settings.replay_capacity
    return _PROCESS_BYTES + index + held * (max(sizes) + _BYTES_BESIDE_A_FRAME)


def check_replay_fits(settings: Settings) -> None:
    needed, usable = memory_needed(settings), usable_memory()
    if needed > usable:
        raise UserError(
            f"A replay of {format_count(settings.replay_capacity)} transitions needs about "
            f"{needed / 1e9:,.1f} GB, and there are {usable / 1e9:,.1f} GB. "
            "Lower --replay-capacity."
        )
