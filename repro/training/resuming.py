"""What a run needs to go on, saved so that a kill at any moment leaves a whole state.

The replay is an append-only series of segments, so a save writes only what is new. The state file
names its segments and is replaced last: that one rename commits the save.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import lz4.block
import safetensors
import safetensors.numpy
from torch import Tensor

from repro.agents.checkpoints import read_tensors, write_tensors
from repro.agents.run_files import read_scores
from repro.replay import Replay
from repro.system.errors import UserError
from repro.system.files import write_bytes
from repro.system.folders import EVALUATIONS, STATE

_SEGMENT_TRANSITIONS = 16_384  # bounds the memory that a save takes


@contextmanager
def damage_named(path: Path) -> Iterator[None]:
    """Turn whatever a damaged part of the resume state raises into a message that names it."""
    damage = (KeyError, IndexError, TypeError, ValueError, RuntimeError, FileNotFoundError)
    try:
        yield
    except UserError:
        raise
    except (*damage, safetensors.SafetensorError, lz4.block.LZ4BlockError) as error:
        raise UserError(
            f"{path} is missing or damaged, so the run cannot go on. Copy it again, or start a new "
            "run from its weights with --start-from and another --out."
        ) from error


class ResumeStore:
    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / STATE
        self._segments: dict[range, int] = {}  # each one's rows, with the checksum of its file

    def exists(self) -> bool:
        return self.path.is_file()

    def save(
        self, tensors: Mapping[str, Tensor], facts: Mapping[str, Any], replay: Replay | None
    ) -> None:
        segments = {} if replay is None else self._write_segments(replay)
        named = [[rows.start, rows.stop] for rows in segments]
        listing = {"segments": named, "checksums": list(segments.values())}
        write_tensors(self.path, tensors, {**facts, **listing})
        self._segments = segments
        for path in set(self._folder.glob("replay-*.safetensors")) - set(map(self._path, segments)):
            path.unlink()

    def _write_segments(self, replay: Replay) -> dict[range, int]:
        held = replay.held_rows
        segments = {rows: crc for rows, crc in self._segments.items() if rows.stop > held.start}
        size = max(1, _SEGMENT_TRANSITIONS // replay.envs)
        for start in range(max([held.start, *(rows.stop for rows in segments)]), held.stop, size):
            rows = range(start, min(start + size, held.stop))
            content = safetensors.numpy.save(replay.export(rows))
            write_bytes(self._path(rows), content)
            segments[rows] = zlib.crc32(content)
        return segments

    def load(self, replay: Replay | None) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Fill `replay`, and give back the tensors and facts."""
        tensors, facts = read_tensors(self.path)
        if facts["format"] == 1:
            facts |= self._added_since_format_1(facts)
        for (start, stop), checksum in zip(facts["segments"], facts["checksums"], strict=True):
            assert replay is not None
            rows = range(start, stop)
            with damage_named(self._path(rows)):
                content = self._path(rows).read_bytes()
                self._segments[rows] = zlib.crc32(content)
                if checksum not in (None, self._segments[rows]):
                    raise ValueError("The checksum differs.")
                replay.restore(rows.start, safetensors.numpy.load(content))
                if checksum is None:
                    for place in product(rows, range(replay.envs)):
                        replay.frames.frame(*place)
        return tensors, facts

    def _added_since_format_1(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        """Format 1 had no checksums, and kept its evaluations only in their CSV file."""
        table = self._folder.parent / EVALUATIONS
        scores = read_scores(table) if table.exists() else []
        frames, seconds, _ = scores[-1] if scores else (0, 0.0, 0)
        return {
            "checksums": [None] * len(facts["segments"]),
            "seconds": max(facts["seconds"], seconds),
            "evaluations": {
                "scores": scores,
                "latest": None,
                "last_chance": (frames, seconds),
                "final_frames": frames,
                "steps_spent": 0,
            },
        }

    def _path(self, rows: range) -> Path:
        return self._folder / f"replay-{rows.start:09d}-{rows.stop:09d}.safetensors"
