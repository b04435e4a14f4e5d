"""The one rule for whether a folder is new, a run that can resume, or someone's result."""

from enum import Enum
from pathlib import Path

from repro.system.errors import UserError

CONFIG = "config.json"
EPISODES = "episodes.csv"
EVALUATIONS = "evaluations.csv"
LATEST = "latest.safetensors"
BEST = "best.safetensors"
CARD = "card.json"
SNAPSHOTS = "snapshots"
EVENTS = "tensorboard"
RESUME = "resume"
STATE = "state.safetensors"  # inside RESUME
LOCK = ".lock"

_RUN_ENTRIES = (CONFIG, EPISODES, EVALUATIONS, LATEST, BEST, CARD, SNAPSHOTS, EVENTS, RESUME)


class Contents(Enum):
    NEW = "nothing, or only what a run leaves that never got to its first save"
    RESUMABLE = "a run that can go on"
    RESULT = "anything else"


def contents_of(folder: Path) -> Contents:
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give --out a folder.")
    if (folder / CONFIG).is_file() and (folder / RESUME / STATE).is_file():
        return Contents.RESUMABLE
    names = {path.name for path in folder.glob("[!.]*")}
    # A first save that was cut short may have written some of the replay.
    only_replay = all(path.match("replay-*") for path in (folder / RESUME).glob("[!.]*"))
    claimed = CONFIG in names and (EVENTS in names or (folder / LOCK).exists())
    never_saved = claimed and names <= {CONFIG, EVENTS, RESUME} and only_replay
    return Contents.NEW if never_saved or not names else Contents.RESULT


def require_new(folder: Path) -> None:
    if contents_of(folder) is not Contents.NEW:
        raise UserError(
            f"{folder} already holds something other than this run. Choose another --out."
        )


def protect_runs(path: Path) -> None:
    """Refuse a path that belongs to a run: only that run's own training may write there."""
    path = path.resolve()
    for entry in (path, path.parent):
        if entry.name.lower() in _RUN_ENTRIES and _is_a_run(entry.parent):
            raise UserError(f"{path} belongs to the run in {entry.parent}. Choose another --out.")


def _is_a_run(folder: Path) -> bool:
    """Weights alone may be a user's own files that happen to have these names."""
    found = {name for name in _RUN_ENTRIES if (folder / name).exists()}
    return len(found) > 1 and bool(found & {CONFIG, EPISODES, RESUME})
