"""Finding every run in what the user named. Nothing that looks like a log is passed over unsaid."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.comparison.reading.event_logs import read_events
from analysis.comparison.reading.log_names import FOLDER
from analysis.comparison.reading.monitor_logs import EVALUATIONS, MONITOR, read_monitors
from analysis.comparison.reading.own_runs import play, read_run
from analysis.comparison.runs import Run
from repro.agents import run_files
from repro.agents.sources import locate
from repro.system.errors import UserError

if TYPE_CHECKING:
    from repro.agents.agent import Agent

REPORT = "report.html"
_PARTS_OF_A_RUN = (run_files.EVENTS, run_files.RESUME, run_files.SNAPSHOTS)
_SCORE_FILES = (run_files.EPISODES, run_files.EVALUATIONS, run_files.CARD)
_LOG_SUFFIXES = (".csv", ".tsv", ".npz", ".jsonl")


@dataclass
class Finder:
    """Gathers `runs`, and a sentence in `left_out` for everything else that it meets."""

    game: str | None = None  # of logs that do not name theirs
    best: bool = False
    progress: bool = False
    runs: list[Run] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    _seen: dict[Path, int] = field(default_factory=dict)  # the number of runs in each place

    @staticmethod
    def locate(sources: Iterable["str | Path | Agent"]) -> list["Path | Agent"]:
        places = [locate(s) if isinstance(s, str | Path) else s for s in sources]
        if not places:
            raise UserError("Name at least one run folder, log, checkpoint or shipped agent.")
        return list(dict.fromkeys(places))

    def read(self, places: Iterable["Path | Agent"]) -> list[Run]:
        for place in places:
            if not isinstance(place, Path):
                self.runs.append(play(place, self.progress))
            elif place.is_dir() or place.suffix.lower() in _LOG_SUFFIXES or _is_events(place):
                self._search(Path(os.path.abspath(place)))  # noqa: PTH100
            elif place.resolve() not in self._seen:
                self._seen[place.resolve()] = 1
                self.runs.append(play(place, self.progress))
        self._shorten_folders()
        return self.runs

    def _search(self, place: Path) -> None:
        folder, told = place if place.is_dir() else place.parent, len(self.left_out)
        if folder.name == run_files.EVENTS and (folder.parent / run_files.CONFIG).is_file():
            folder = folder.parent
        if not self._visit(folder, folder.parent, descend=place.is_dir()):
            reasons = " ".join(self.left_out[told : told + 3]) or (
                f"A run has a {run_files.CONFIG} and an {run_files.EPISODES}; a log is a "
                f"{MONITOR}, an {EVALUATIONS} or TensorBoard's events."
            )
            raise UserError(f"{place} holds no run that can be compared. {reasons}")

    def _visit(self, folder: Path, top: Path, descend: bool = True, inside: str = "") -> int:
        """Returns the number of runs found. `inside` names the log whose folder holds this one."""
        if (real := folder.resolve()) in self._seen:
            return self._seen[real]
        self._seen[real], before = 0, len(self.runs)
        name = folder.relative_to(top).as_posix()
        try:
            entries = sorted(folder.iterdir(), key=_in_natural_order)
        except OSError as error:
            self.left_out.append(f"{name}: It cannot be read ({error.strerror}).")
            return 0
        entries = [entry for entry in entries if not entry.name.startswith(".")]
        files = {entry.name.lower(): entry for entry in entries if entry.is_file()}
        children = [entry for entry in entries if entry.is_dir()]
        for link in (entry for entry in entries if not entry.exists()):
            self.left_out.append(f"{name}/{link.name}: It is a link to nothing.")

        if run_files.CONFIG in files and files.keys() & _SCORE_FILES:
            self.runs.append(read_run(folder, name, files, self.best, self.progress))
            children = [child for child in children if child.name not in _PARTS_OF_A_RUN]
        elif logs := list(self._logs(folder, name, files, children)):
            for log, reader in logs:
                try:
                    if inside:
                        raise UserError(
                            f"It lies inside the log {inside}, and may be the same run."
                        )
                    self.runs.append(reader())
                except UserError as error:
                    self.left_out.append(f"{log}: {error}")
            inside = inside or name
        elif reason := _why_no_run(files):
            self.left_out.append(f"{name}: {reason}")
        found = len(self.runs) - before
        if descend:
            found += sum(self._visit(child, top, inside=inside) for child in children)
        self._seen[real] = found
        return found

    def _logs(
        self, folder: Path, name: str, files: dict[str, Path], children: list[Path]
    ) -> Iterator[tuple[str, Callable[[], Run]]]:
        """Each of another library's logs in a folder, with the call that reads it."""
        by_run: dict[str, list[Path]] = {}
        for lower, path in files.items():
            if lower.endswith(MONITOR):  # 0.monitor.csv is an env, and seed0.monitor.csv a run
                prefix = path.name[: -len(MONITOR)].rstrip(".")
                by_run.setdefault("" if prefix.isdecimal() else prefix, []).append(path)
        results = files.get(EVALUATIONS)
        nested = [child for child in children if (child / EVALUATIONS).is_file()]
        if len(by_run) == len(nested) == 1 and not results:
            results = nested[0] / EVALUATIONS
            children.remove(nested[0])
        if len(by_run) == 1 or (results and not by_run):
            monitors = next(iter(by_run.values()), [])
            yield name, partial(read_monitors, folder, name, monitors, results, self.game)
        elif by_run:
            if results:
                self.left_out.append(f"{name}/{results.name}: It is not clear whose it is.")
            for prefix, monitors in by_run.items():
                log = f"{name}/{prefix}".rstrip("/")
                yield log, partial(read_monitors, folder / prefix, log, monitors, None, self.game)
        elif events := list(filter(_is_events, files.values())):
            yield name, partial(read_events, folder, name, events, self.game)

    def _shorten_folders(self) -> None:
        """Of the paths that stand for recipes, keep the part in which they differ."""
        parents = [run.recipe[FOLDER].parent for run in self.runs if FOLDER in run.recipe]
        levels = zip(*(parent.parts for parent in parents), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        for index, run in enumerate(self.runs):
            if FOLDER in run.recipe:
                short = "/".join(run.recipe[FOLDER].parts[shared:])
                self.runs[index] = replace(run, recipe=run.recipe | {FOLDER: short})


def _why_no_run(files: dict[str, Path]) -> str | None:
    if REPORT in files:  # an earlier comparison
        return None
    if files.keys() & _SCORE_FILES:
        return f"It has scores, but no {run_files.CONFIG} to say whose they are."
    if run_files.CONFIG in files:
        return f"It has a {run_files.CONFIG}, but no {run_files.EPISODES}."
    for lower, path in files.items():
        if lower.endswith(".safetensors"):
            return f"It holds checkpoints, such as {path.name}. Name each one to have it evaluated."
        if lower.endswith(_LOG_SUFFIXES):
            return f"{path.name} is no kind of log that can be read."
    return None


def _is_events(path: Path) -> bool:
    return "tfevents" in path.name


def _in_natural_order(path: Path) -> list[str]:
    """seed2 comes before seed10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]
