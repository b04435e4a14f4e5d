"""What the machine can do at best: its arithmetic, and the bare emulator."""

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.timing import Work
from repro.atari.games import FRAMES_PER_STEP, Game
from repro.atari.vector import VectorEmulator
from repro.config.settings import Settings
from repro.system.hardware import torch_threads, usable_cores

# Multiply-adds, counted twice, of one observation.
_CONV1 = 2 * 20 * 20 * 32 * 4 * 8 * 8
_ENCODER = _CONV1 + 2 * 9 * 9 * 64 * 32 * 4 * 4 + 2 * 7 * 7 * 64 * 64 * 3 * 3


def flops_a_step(settings: Settings) -> float:
    streams = 2 if settings.agent == "dueling" else 1
    forward = _ENCODER + streams * 2 * 3136 * settings.stream_width
    training = 3 * forward - _CONV1  # no gradient is needed for the pixels
    targets = forward if settings.agent == "dqn" else 2 * forward
    samples = settings.batch_size * FRAMES_PER_STEP / settings.update_period_frames
    return forward + samples * (training + targets)


def arithmetic(dtype: torch.dtype, device: torch.device) -> Work:
    """FLOPs of a convolution that is large enough to fill every core."""
    layout = torch.channels_last
    x = torch.randn(64, 128, 18, 18).to(device, dtype, memory_format=layout)
    weight = torch.randn(128, 128, 3, 3).to(device, dtype, memory_format=layout)

    def work() -> float:
        with torch_threads(usable_cores()):
            F.conv2d(x, weight)[0, 0, 0, 0].item()
        return 2 * 64 * 16 * 16 * weight.numel()

    return work


def bare_emulator(game: str) -> Work:
    """Steps of ale-py's vector env on every core, under random actions."""
    rng = np.random.default_rng(0)
    games = VectorEmulator(Game(game), 32, rng, usable_cores())
    return lambda: len(games.step(rng.integers(games.action_count, size=32)).rewards)
