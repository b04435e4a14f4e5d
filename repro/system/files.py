"""Writes that leave either the old file or the whole new one."""

import csv
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from repro.system.errors import UserError
from repro.system.folders import protect_runs, require_new

PARTIAL_PREFIX = ".partial-"


def check_output(path: Path, suffixes: Sequence[str]) -> str:
    """Refuse an unknown, unwritable or protected output before the long work. Gives its suffix."""
    if path.suffix.lower() not in suffixes:
        raise UserError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    protect_runs(path)
    _scratch_beside(path).unlink()
    return path.suffix.lower()


def _scratch_beside(path: Path) -> Path:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
    scratch = path.absolute().with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    return scratch


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a scratch path with the same suffix, and move it onto `path` once it is written."""
    scratch = _scratch_beside(path)
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Give a scratch folder, and move it to `folder`, which must be new, once it is complete."""
    require_new(folder)
    folder = folder.resolve()
    scratch = folder.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}")
    try:
        scratch.mkdir(parents=True)
        yield scratch
        require_new(folder)
        if folder.exists():  # it may hold hidden files, such as .git, or be someone's directory
            shutil.copytree(scratch, folder, copy_function=os.replace, dirs_exist_ok=True)
        else:
            scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_inert(cell) for cell in row] for row in rows)


def _inert(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + cell
    return cell
