"""What a run needs to go on, saved so that a kill at any moment leaves a whole state.

The replay is an append-only series of segments, so a save writes only what is new. The state file
names its segments and is replaced last: that one rename commits the save.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from torch import Tensor

from repro.agents.checkpoints import read_tensors, write_tensors
from repro.replay import Replay
from repro.system.errors import UserError
from repro.system.files import write_bytes

_STATE = "state.safetensors"
_SEGMENT_TRANSITIONS = 16_384  # bounds the memory that a save takes


class ResumeStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._segments: list[range] = []

    def exists(self) -> bool:
        return (self._folder / _STATE).is_file()

    def save(
        self, tensors: Mapping[str, Tensor], facts: Mapping[str, Any], replay: Replay | None
    ) -> None:
        segments = [] if replay is None else self._write_segments(replay)
        named = [[rows.start, rows.stop] for rows in segments]
        write_tensors(self._folder / _STATE, tensors, {**facts, "segments": named})
        self._segments = segments
        needed = {self._folder / _STATE, *map(self._path, segments)}
        for path in self._folder.glob("replay-*.safetensors"):
            if path not in needed:
                path.unlink()

    def _write_segments(self, replay: Replay) -> list[range]:
        held = replay.held_rows
        segments = [rows for rows in self._segments if rows.stop > held.start]
        size = max(1, _SEGMENT_TRANSITIONS // replay.envs)
        for start in range(segments[-1].stop if segments else held.start, held.stop, size):
            rows = range(start, min(start + size, held.stop))
            write_bytes(self._path(rows), safetensors.numpy.save(replay.export(rows)))
            segments.append(rows)
        return segments

    def load(self, replay: Replay | None) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Fill `replay`, and give back the tensors and facts."""
        tensors, facts = read_tensors(self._folder / _STATE)
        if replay is None:
            return tensors, facts
        self._segments = [range(start, stop) for start, stop in facts["segments"]]
        for rows in self._segments:
            path = self._path(rows)
            try:
                replay.restore(rows.start, safetensors.numpy.load(path.read_bytes()))
            except (FileNotFoundError, safetensors.SafetensorError) as error:
                raise UserError(
                    f"{path} is missing or damaged, so the run cannot go on. "
                    "Copy it again, or start anew with another --out."
                ) from error
        replay.abandon_games()
        return tensors, facts

    def _path(self, rows: range) -> Path:
        return self._folder / f"replay-{rows.start:09d}-{rows.stop:09d}.safetensors"
