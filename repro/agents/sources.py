"""Where an agent comes from: a shipped name, a checkpoint file or a run folder."""

import difflib
from pathlib import Path

from repro.agents.run_files import CONFIG, SNAPSHOTS
from repro.system.errors import UserError

SHIPPED = Path(__file__).parents[2] / "checkpoints"


def shipped_agents() -> dict[str, Path]:
    """Each shipped name with its folder, which is laid out like a run's."""
    return {path.parent.name: path.parent for path in sorted(SHIPPED.glob("*/latest.safetensors"))}


def locate(source: str | Path) -> Path:
    """The file or folder that a path or a shipped name means. A path that exists comes first."""
    path, shipped = Path(source), shipped_agents()
    if path.exists():
        return path
    if str(source) in shipped:
        return shipped[str(source)]
    near = difflib.get_close_matches(str(source), shipped, n=1)
    hint = f"Did you mean {near[0]}?" if near else "`dueling list` shows the shipped agents."
    raise UserError(f"{source} is no file, run folder or shipped agent. {hint}")


def name_of(place: Path) -> str:
    """A checkpoint inside a run folder is named with its run, since all runs name theirs alike."""
    place = place.resolve()
    name = place.name.removesuffix(".safetensors")
    run = place.parent.parent if place.parent.name == SNAPSHOTS else place.parent
    inside = place.is_file() and (run / CONFIG).is_file()
    return f"{run.name}/{name.lstrip('0')}" if inside else name
