"""What compressing the replay costs: training on Enduro with packed and with plain frames."""

from unittest import mock

import numpy as np
import torch

from benchmarks.timing import race, ratio, report
from benchmarks.training import ours
from repro.speed.frame_store import FrameStore
from repro.training.throughput import steady_training


class _PlainFrames(FrameStore):
    def __init__(self, rows: int, envs: int, device: torch.device) -> None:
        super().__init__(rows, device)
        self._plain: dict[int, np.ndarray] = {}

    def put(self, row: int, frames: np.ndarray) -> None:
        self._plain[row] = frames.copy()

    def frame(self, row: int, env: int) -> np.ndarray:
        return self._plain[row][env]


def run(seconds: float) -> None:
    settings = ours(game="enduro", device="cpu")
    with mock.patch("repro.replay.frame_store", _PlainFrames):
        plain = steady_training(settings)
    rates = race({"plain frames": plain, "LZ4 frames": steady_training(settings)}, seconds)
    print("Training on Enduro, fast dueling")
    for name, measured in rates.items():
        report(name, measured, "steps/s", ratio(measured, rates["plain frames"]))
