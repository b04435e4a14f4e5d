"""A ring of compressed frames: one row a step, one column an env, each frame stored once."""

from contextlib import suppress

import lz4.block
import numpy as np
import torch
from torch import Tensor

from repro.atari.games import SIDE, STACK
from repro.speed.transfers import stack_channels_last, to_device

_GPU_SHARE = 1 / 3  # the most of its free memory that uncompressed frames may take
_BLANK = np.zeros((SIDE, SIDE), np.uint8)


class FrameStore:
    """Rows are numbered from the start of the run, and the last `rows` of them are held."""

    def __init__(self, rows: int, device: torch.device) -> None:
        self._rows: list[list[bytes]] = [[] for _ in range(rows)]
        self._device = device

    def put(self, row: int, frames: np.ndarray) -> None:
        """Store uint8 frames [envs, 84, 84]."""
        self._rows[row % len(self._rows)] = [pack_frame(frame) for frame in frames]

    def frame(self, row: int, env: int) -> np.ndarray:
        packed = self._rows[row % len(self._rows)][env]
        raw = lz4.block.decompress(packed, SIDE * SIDE)
        return np.ndarray((SIDE, SIDE), np.uint8, raw)

    def stacks(self, rows: np.ndarray, envs: np.ndarray, history: np.ndarray) -> Tensor:
        """The four frames that end at each row, blank where they reach past `history` rows back."""
        places = zip(rows.tolist(), envs.tolist(), history.tolist(), strict=True)
        return stack_channels_last([self._stack(*place) for place in places], self._device)

    def _stack(self, row: int, env: int, history: int) -> list[np.ndarray]:
        return [
            self.frame(row - back, env) if back <= history else _BLANK
            for back in range(STACK - 1, -1, -1)
        ]

    def export(self, rows: range) -> tuple[np.ndarray, np.ndarray]:
        """The packed bytes of `rows`, end to end, and each frame's length [rows, envs]."""
        packed = [self._rows[row % len(self._rows)] for row in rows]
        joined = b"".join(frame for row in packed for frame in row)
        lengths = [[len(frame) for frame in row] for row in packed]
        return np.frombuffer(joined, np.uint8), np.array(lengths, np.int32)

    def restore(self, rows: range, joined: np.ndarray, lengths: np.ndarray) -> None:
        data, ends = joined.tobytes(), lengths.cumsum().reshape(lengths.shape)
        for row, row_ends, row_lengths in zip(rows, ends.tolist(), lengths.tolist(), strict=True):
            self._rows[row % len(self._rows)] = [
                data[end - length : end] for end, length in zip(row_ends, row_lengths, strict=True)
            ]


class MirroredFrameStore(FrameStore):
    """Keeps a plain copy on the device, where a batch is then gathered without a transfer."""

    def __init__(self, rows: int, envs: int, device: torch.device) -> None:
        super().__init__(rows, device)
        # One more row, which stays blank.
        self._plain = torch.zeros(rows + 1, envs, SIDE, SIDE, dtype=torch.uint8, device=device)

    def put(self, row: int, frames: np.ndarray) -> None:
        super().put(row, frames)
        self._mirror(row, frames)

    def _mirror(self, row: int, frames: np.ndarray) -> None:
        self._plain[row % len(self._rows)] = to_device(np.ascontiguousarray(frames), self._device)

    def stacks(self, rows: np.ndarray, envs: np.ndarray, history: np.ndarray) -> Tensor:
        back, blank = np.arange(STACK - 1, -1, -1), len(self._rows)
        slots = np.where(back <= history[:, None], (rows[:, None] - back) % blank, blank)
        places = to_device(slots * self._plain.shape[1] + envs[:, None], self._device)
        return self._plain.flatten(0, 1)[places].contiguous(memory_format=torch.channels_last)

    def restore(self, rows: range, joined: np.ndarray, lengths: np.ndarray) -> None:
        super().restore(rows, joined, lengths)
        for row in rows:
            self._mirror(row, np.stack([self.frame(row, env) for env in range(lengths.shape[1])]))


def frame_store(rows: int, envs: int, device: torch.device) -> FrameStore:
    """Keep a copy of the frames on the GPU if it has room. Batches are the same either way."""
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        if rows * envs * SIDE * SIDE < _GPU_SHARE * free:
            with suppress(torch.OutOfMemoryError):  # other runs may be starting too
                return MirroredFrameStore(rows, envs, device)
    return FrameStore(rows, device)


def pack_frame(frame: np.ndarray) -> bytes:
    return lz4.block.compress(frame, store_size=False)
