"""Arrays kept on disk and touched a slice at a time, so that memory stays flat."""

import math
import shutil
import tempfile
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
    """Named arrays in a temporary folder, which goes when the spool does."""

    def __init__(self) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="dueling-")
        self._folder = Path(self._temporary.name)

    def create(self, layout: Layout) -> None:
        self._reserve(sum(math.prod(shape) * np.dtype(t).itemsize for shape, t in layout.values()))
        for name, (shape, dtype) in layout.items():
            np.lib.format.open_memmap(self._path(name), "w+", dtype, shape)

    def write(self, name: str, start: int, rows: npt.ArrayLike) -> None:
        # Through the file, not a mapping: a full disk is then an error rather than a crash.
        mapped = self._mapped(name)
        data = np.ascontiguousarray(rows, mapped.dtype)
        with self._path(name).open("r+b") as file:
            file.seek(mapped.offset + start * mapped[:1].nbytes)
            file.write(data.data)

    def read(self, name: str, rows: slice | npt.ArrayLike = slice(None)) -> np.ndarray:
        return np.array(self._mapped(name)[rows])  # type: ignore[index]

    def chunks(self, name: str) -> Iterator[np.ndarray]:
        for start in range(0, self.shape(name)[0], CHUNK):
            yield self.read(name, slice(start, start + CHUNK))

    def shape(self, name: str) -> tuple[int, ...]:
        return self._mapped(name).shape

    def matches(self, layout: Layout) -> bool:
        return all(
            (self.shape(name), self._mapped(name).dtype) == (shape, np.dtype(dtype))
            for name, (shape, dtype) in layout.items()
        )

    def to_npz(self, path: Path, metadata: str) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open("metadata.npy", "w") as member:
                np.save(member, np.array(metadata))
            for file in sorted(self._folder.iterdir()):
                archive.write(file, file.name)

    def from_npz(self, path: Path, names: list[str]) -> None:
        with zipfile.ZipFile(path) as archive:
            members = [archive.getinfo(f"{name}.npy") for name in names]
            self._reserve(sum(member.file_size for member in members))
            try:
                archive.extractall(self._folder, members)
            except zlib.error as error:
                raise zipfile.BadZipFile(error) from error

    def close(self) -> None:
        self._temporary.cleanup()

    def _reserve(self, size: int) -> None:
        free = shutil.disk_usage(self._folder).free
        if size > free:
            raise UserError(
                f"The recording needs {size / 1e9:,.1f} GB in {self._folder.parent}, which has "
                f"{free / 1e9:,.1f} GB free. Record fewer steps, or point TMPDIR at a larger disk."
            )

    def _mapped(self, name: str) -> np.memmap:
        return np.load(self._path(name), mmap_mode="r")

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.npy"
