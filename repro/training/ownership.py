"""Whether a run may train in a folder, and holding that folder while it does."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import safetensors

from repro.agents import run_files
from repro.agents.headers import read_header
from repro.config.migrations import migrate
from repro.config.presets import make_settings
from repro.config.settings import Settings
from repro.system.errors import UserError
from repro.system.files import PARTIAL_PREFIX
from repro.system.folders import LOCK, STATE, Contents, contents_of, require_new

_LOCK_WAIT_SECONDS = 2  # for a process that is saving on its way out


def read_config(path: Path) -> dict[str, Any]:
    """The settings in effect in a `config.json`, or in that of a run folder."""
    version, stored = run_files.read_versioned(path / run_files.CONFIG if path.is_dir() else path)
    stored = migrate(stored, version)
    in_effect = make_settings({}, stored).in_effect()
    return {name: value for name, value in in_effect.items() if name in stored}


def saved_settings(folder: Path) -> dict[str, Any]:
    """Those of the run that `folder` holds. There are none if it has saved nothing yet."""
    is_run = contents_of(folder) is not Contents.NEW and (folder / run_files.CONFIG).is_file()
    return read_config(folder) if is_run else {}


def check_owner(folder: Path, settings: Settings) -> None:
    """Refuse a folder that holds anything but a run of this recipe, finished or not."""
    saved = saved_settings(folder)
    if not saved:
        require_new(folder)
        return
    before = make_settings({}, saved).recipe()
    changes = [
        f"{name} {before[name]} (now {now})"
        for name, now in settings.recipe().items()
        if before.get(name, now) != now
    ]
    if changes:
        raise UserError(
            f"{folder} was trained with {', '.join(changes)}. To resume it, leave out what "
            "differs. For a new run, choose another --out."
        )


@contextmanager
def claim(folder: Path, settings: Settings) -> Iterator[None]:
    """Hold `folder` for this run alone. One that belongs to anything else is left untouched."""
    _check_trainable(folder, settings)
    lock = filelock.FileLock(folder / LOCK, timeout=_LOCK_WAIT_SECONDS)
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
        _check_trainable(folder, settings)  # another process may have come and gone
        for torn in folder.rglob(f"{PARTIAL_PREFIX}*"):
            torn.unlink()
        if contents_of(folder) is Contents.NEW:
            shutil.rmtree(folder / run_files.EVENTS, ignore_errors=True)  # of a failed start
        yield
    finally:
        lock.release()


def _check_trainable(folder: Path, settings: Settings) -> None:
    check_owner(folder, settings)
    contents = contents_of(folder)
    if contents is Contents.RESULT:
        raise UserError(
            f"{folder} holds a run's results but no resume state, so training would replace "
            "them. Choose another --out, with --start-from to go on from its weights."
        )
    if contents is Contents.RESUMABLE and _frames_shown(folder) > saved_frames(folder):
        raise UserError(
            f"The resume state in {folder} is older than its weights or curves, so training would "
            "replace them. Restore the newer state, or choose another --out."
        )


def saved_frames(folder: Path) -> int:
    """How far the resume state has come. Format 1 did not say, but its counters tell."""
    path = folder / run_files.RESUME / STATE
    facts = read_header(path)
    if facts["format"] > 1:
        return facts["frames"]
    with safetensors.safe_open(path, "numpy") as file:
        rounds = facts["segments"][-1][1] if facts["segments"] else int(file.get_tensor("rounds"))
    return rounds * make_settings({}, read_config(folder)).frames_per_round


def _frames_shown(folder: Path) -> int:
    """How far the run's files for people have come. A file that cannot be read is written anew."""
    reached = [0]
    with suppress(UserError, OSError):
        reached.append(read_header(folder / run_files.LATEST)["frames"])
    for name in (run_files.EPISODES, run_files.EVALUATIONS):
        with suppress(UserError, OSError):
            reached.append(int(run_files.read_score_table(folder / name)[:, 0].max(initial=0)))
    return max(reached)
