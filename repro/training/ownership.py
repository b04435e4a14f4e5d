"""Writing a run folder: claiming it, and keeping its checkpoints and logs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock

from repro.agents import run_files
from repro.config.presets import in_effect, make_settings
from repro.config.settings import Settings
from repro.system.errors import UserError
from repro.system.files import PARTIAL_PREFIX

_LOCK = ".lock"


def read_config(path: Path) -> dict[str, Any]:
    """The settings in a `config.json`, or in that of a run folder."""
    return in_effect(run_files.read_json(path / run_files.CONFIG if path.is_dir() else path))


@contextmanager
def claim(folder: Path, settings: Settings) -> Iterator[None]:
    """Hold `folder` for this run alone. One that belongs to anything else is left untouched."""
    _check_resumable(folder, settings)
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise UserError(
            f"Another process is training in {folder}. Stop it, or choose another --out."
        ) from error
    except OSError as error:
        raise UserError(
            f"Cannot write {folder}: {error.strerror}. Choose another --out."
        ) from error
    try:
        _check_resumable(folder, settings)  # another process may have come and gone
        for torn in folder.rglob(f"{PARTIAL_PREFIX}*"):
            torn.unlink()
        run_files.write_json(folder / run_files.CONFIG, asdict(settings))
        yield
    finally:
        lock.release()


def check_owner(folder: Path, settings: Settings) -> None:
    """Refuse a folder that holds anything but a run of this recipe."""
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give --out a folder.")
    if not (folder / run_files.CONFIG).is_file():
        if any(not path.name.startswith(".") for path in folder.glob("*")):
            raise UserError(f"{folder} holds something other than a run. Choose another --out.")
        return
    saved, wanted = make_settings(read_config(folder)).recipe(), settings.recipe()
    changes = [
        f"{name} {saved[name]} (now {now})"
        for name, now in wanted.items()
        if saved.get(name, now) != now
    ]
    if changes:
        raise UserError(
            f"{folder} was trained with {', '.join(changes)}. "
            f"Resume it with --config {folder / run_files.CONFIG}, or choose another --out."
        )


def _check_resumable(folder: Path, settings: Settings) -> None:
    check_owner(folder, settings)
    if (folder / run_files.LATEST).exists() and not any(
        (folder / run_files.RESUME).glob("state.*")
    ):
        raise UserError(
            f"{folder} has weights but no resume state, so training would replace them. "
            "Choose another --out."
        )
