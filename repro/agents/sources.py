"""Where an agent comes from: a shipped name, a checkpoint file or a run folder."""

import difflib
from pathlib import Path
from typing import Any

from repro.agents.headers import read_header
from repro.config.settings import FIELDS
from repro.system.errors import UserError
from repro.system.folders import CONFIG, LATEST, SNAPSHOTS

SHIPPED = Path(__file__).parents[2] / "checkpoints"


def shipped_agents() -> dict[str, Path]:
    """Each shipped name with its folder, which is laid out like a run's."""
    return {path.parent.name: path.parent for path in sorted(SHIPPED.glob("*/latest.safetensors"))}


def locate(source: str | Path) -> Path:
    """The file or folder that a path or a shipped name means.

    A path that exists comes first, unless it is a folder without a run, such as a report's.
    """
    path, shipped = Path(source), shipped_agents()
    runs = (found for name in (CONFIG, LATEST) for found in path.rglob(name))
    if str(source) in shipped and not (path.is_file() or any(runs)):
        return shipped[str(source)]
    if path.exists():
        return path
    near = difflib.get_close_matches(str(source), shipped, n=1)
    hint = f"Did you mean {near[0]}?" if near else "`dueling list` shows the shipped agents."
    raise UserError(f"{source} is not a file, a run folder or a shipped agent. {hint}")


def checkpoint_in(place: Path) -> Path:
    """A run folder's latest weights, or the checkpoint file itself."""
    path = place / LATEST if place.is_dir() else place
    if not path.is_file():
        raise UserError(f"{place} holds no {LATEST}. Give a run that has saved at least once.")
    return path


def architecture_of(source: str) -> dict[str, Any]:
    """The training settings that give a network the shape of this checkpoint's."""
    header = read_header(checkpoint_in(locate(source)))
    return {name: value for name, value in header.get("network", {}).items() if name in FIELDS}


def name_of(place: Path) -> str:
    """A checkpoint inside a run folder is named with its run, since all runs name theirs alike."""
    place = place.resolve()
    name = place.name.removesuffix(".safetensors")
    run = place.parent.parent if place.parent.name == SNAPSHOTS else place.parent
    inside = place.is_file() and (run / CONFIG).is_file()
    return f"{run.name}/{name.lstrip('0')}" if inside else name
