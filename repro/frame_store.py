"""A ring of compressed frames: one row a step, one column an env, each frame stored once."""

import lz4.block
import numpy as np

from repro.games import SIDE, STACK

_BLANK = np.zeros((SIDE, SIDE), np.uint8)


class FrameStore:
    """Rows are numbered from the start of the run, and the last `rows` of them are held."""

    def __init__(self, rows: int) -> None:
        self._rows: list[list[bytes]] = [[] for _ in range(rows)]

    def put(self, row: int, frames: np.ndarray) -> None:
        """Store uint8 frames [envs, 84, 84]."""
        self._rows[row % len(self._rows)] = [pack_frame(frame) for frame in frames]

    def frame(self, row: int, env: int) -> np.ndarray:
        packed = self._rows[row % len(self._rows)][env]
        raw = lz4.block.decompress(packed, SIDE * SIDE)
        return np.ndarray((SIDE, SIDE), np.uint8, raw)

    def stack(self, row: int, env: int, history: int) -> list[np.ndarray]:
        """The four frames that end at `row`, blank where they reach past `history` rows back."""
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


def pack_frame(frame: np.ndarray) -> bytes:
    return lz4.block.compress(frame, store_size=False)
