"""Whether a run will fit in memory, found out before it starts."""

from functools import cache

import numpy as np

from repro.atari.emulator import Emulator
from repro.atari.games import FRAMES_PER_STEP, Game
from repro.config.settings import Q_AGENTS, Settings
from repro.speed.frame_store import pack_frame
from repro.system.counts import format_count
from repro.system.errors import UserError
from repro.system.hardware import usable_memory

_PROCESS_BYTES = 700 * 10**6  # torch, the networks and the batches in flight
_BYTES_BESIDE_A_FRAME = 64
_PRIORITY_BYTES = 72
_STACK_BYTES = 4 * 84 * 84
_ACTIVATION_BYTES = 400_000  # of one observation, kept for the backward pass
_TRIAL_STEPS = 100


def memory_needed(settings: Settings) -> int:
    """An estimate in bytes, from how well a short random play of this game compresses."""
    if settings.agent not in Q_AGENTS:
        rollout = settings.envs * settings.rollout_steps
        learned_at_once = rollout if settings.agent == "a2c" else min(rollout, settings.batch_size)
        return _PROCESS_BYTES + 2 * rollout * _STACK_BYTES + learned_at_once * _ACTIVATION_BYTES
    index = (16 + _PRIORITY_BYTES * settings.prioritized) * settings.replay_capacity
    return _PROCESS_BYTES + index + replay_bytes(settings)


def replay_bytes(settings: Settings) -> int:
    """What the replay's frames will take, in memory and on disk alike."""
    if settings.agent not in Q_AGENTS:
        return 0
    held = settings.replay_capacity
    if settings.frames:
        held = min(held, settings.frames // FRAMES_PER_STEP)
    return held * (_packed_frame_bytes(settings.rules()) + _BYTES_BESIDE_A_FRAME)


@cache
def _packed_frame_bytes(game: Game) -> int:
    rng = np.random.default_rng(0)
    emulator = Emulator(game, rng)
    sizes = []
    for action in rng.integers(emulator.action_count, size=_TRIAL_STEPS).tolist():
        if emulator.ended:
            emulator.reset()
        emulator.step(action)
        sizes.append(len(pack_frame(emulator.observation[-1])))
    return max(sizes)


def check_memory(settings: Settings) -> None:
    needed, usable = memory_needed(settings), usable_memory()
    if needed <= usable:
        return
    what, remedy = "A rollout", "--rollout-steps or --envs"
    if settings.agent in Q_AGENTS:
        what = f"A replay of {format_count(settings.replay_capacity)} transitions"
        remedy = "--replay-capacity"
    raise UserError(
        f"{what} needs about {needed / 1e9:,.1f} GB, and there are {usable / 1e9:,.1f} GB. "
        f"Lower {remedy}."
    )
