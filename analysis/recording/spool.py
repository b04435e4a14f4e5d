"""Arrays kept on disk and touched a slice at a time, so that memory stays flat."""

import math
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import numpy.typing as npt

from repro.system.errors import UserError

CHUNK = 64

Layout = Mapping[str, tuple[tuple[int, ...], npt.DTypeLike]]


class Spool:
    """Named arrays in one temporary file. It has no name, so even a kill leaves nothing behind."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._offsets, size = layout, {}, 0
        for name, (shape, dtype) in layout.items():
            self._offsets[name] = size
            size += math.prod(shape) * np.dtype(dtype).itemsize
        free = shutil.disk_usage(folder := tempfile.gettempdir()).free
        if size > free:
            raise UserError(
                f"The recording needs {size / 1e9:,.1f} GB in {folder}, which has "
                f"{free / 1e9:,.1f} GB free. Record fewer steps, or point TMPDIR at a larger disk."
            )
        self._file = tempfile.TemporaryFile(prefix="dueling-")  # noqa: SIM115
        self._file.truncate(size)
        self.close = weakref.finalize(self, self._file.close)

    def write(self, name: str, start: int, rows: npt.ArrayLike) -> None:
        # Through the file, not a mapping: a full disk is then an error rather than a crash.
        self._file.seek(self._offsets[name] + start * self._row_bytes(name))
        self._file.write(np.ascontiguousarray(rows, self._layout[name][1]).data)
        self._file.flush()

    def read(self, name: str, rows: slice | npt.ArrayLike = slice(None)) -> np.ndarray:
        if self._file.closed:
            raise UserError("This recording is closed. Read its arrays inside the `with` block.")
        shape, dtype = self._layout[name]
        mapped = np.memmap(self._file, np.dtype(dtype), "r", self._offsets[name], shape)
        return np.array(mapped[rows])  # type: ignore[index]

    def chunks(self, name: str) -> Iterator[np.ndarray]:
        for start in range(0, self._layout[name][0][0], CHUNK):
            yield self.read(name, slice(start, start + CHUNK))

    def to_npz(self, path: Path, metadata: str) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open("metadata.npy", "w") as member:
                np.save(member, np.array(metadata))
            for name, (shape, dtype) in self._layout.items():
                header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    for chunk in self.chunks(name):
                        member.write(chunk.tobytes())

    def from_npz(self, path: Path) -> None:
        """Fill every array, or raise a ValueError if the file's do not fit the layout."""
        with zipfile.ZipFile(path) as archive:
            for name, (shape, dtype) in self._layout.items():
                try:
                    with archive.open(f"{name}.npy") as member:
                        np.lib.format.read_magic(member)
                        header = np.lib.format.read_array_header_1_0(member)
                        if header != (shape, False, np.dtype(dtype)):
                            raise ValueError(f"its array {name} does not fit its metadata")
                        for start in range(0, shape[0], CHUNK):
                            count = min(CHUNK, shape[0] - start)
                            data = np.frombuffer(member.read(count * self._row_bytes(name)), dtype)
                            self.write(name, start, data.reshape(count, *shape[1:]))
                except zlib.error as error:
                    raise zipfile.BadZipFile(error) from error

    def _row_bytes(self, name: str) -> int:
        shape, dtype = self._layout[name]
        return math.prod(shape[1:]) * np.dtype(dtype).itemsize
