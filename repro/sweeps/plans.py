"""Many runs: games x agents x varied settings x seeds, each trained and evaluated."""

import logging
import math
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from repro.agents import run_files
from repro.atari.games import resolve_game
from repro.config.plugins import takes_plugin
from repro.config.settings import Settings
from repro.networks import FEATURES
from repro.scores import paper_scores
from repro.sweeps.local_jobs import Job, run_here
from repro.sweeps.ray_jobs import run_on_ray
from repro.sweeps.variations import check_size, variations
from repro.system.counts import plain_value
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.hardware import choose_device, usable_cores, usable_memory
from repro.system.progress import Progress
from repro.training.footprint import check_memory, memory_needed, replay_bytes
from repro.training.requests import settings_for
from repro.training.throughput import frames_per_core_second

EVALUATION_EPISODES = 30
_WEIGHT_COPIES = 11  # in float32 files' worth: the resume state, latest, best and snapshots
_PROGRESS_SECONDS = 10.0  # between two readings of the unfinished runs' logs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    missing: list[Job]
    workers: int

    def hours(self) -> float:
        """An estimate for what is missing, from a short trial of each recipe on this machine."""
        trials = {_recipe(job.settings): job.settings for job in self.missing}
        rates = {recipe: frames_per_core_second(settings) for recipe, settings in trials.items()}
        lanes = [0.0] * self.workers
        for settings, folder in self.missing:
            left = (settings.frames or math.inf) - _reached(folder, run_files.EPISODES).frames
            seconds = left / rates[_recipe(settings)] / min(2, settings.threads or 1)
            lanes[lanes.index(min(lanes))] += min(seconds, 60 * (settings.minutes or math.inf))
        return max(lanes) / 3600

    def memory_bytes(self) -> int:
        return sum(sorted(memory_needed(job.settings) for job in self.missing)[-self.workers :])

    def disk_bytes(self, keep_resume: bool = True) -> int:
        replays = sorted(replay_bytes(job.settings) for job in self.missing)
        streams = sum(s.stream_width * (1 + (s.agent == "dueling")) for s, _ in self.missing)
        kept = replays if keep_resume else replays[-self.workers :]
        return sum(kept) + _WEIGHT_COPIES * 4 * FEATURES * streams


@takes_plugin
def plan_sweep(
    games: Iterable[str],
    agents: Iterable[str],
    seeds: Iterable[int],
    out: str | Path,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    per_agent: Mapping[str, Mapping[str, Any]] | None = None,
    workers: int | None = None,
    **choices: Any,
) -> Plan:
    """The runs that a sweep stands for, and which of them `out` still lacks. Nothing is written."""
    games, agents, seeds = _distinct(games), _distinct(agents), _distinct(seeds)
    require_at_least(1, workers=1 if workers is None else workers)
    names = [n for game in games for n in (paper_scores() if game == "atari57" else [game])]
    recipes = variations(agents, choices, vary or {}, per_agent or {})
    check_size(len(names) * len(recipes) * len(seeds))
    jobs = {}
    for game, recipe, seed in product(map(resolve_game, names), recipes, seeds):
        folder = Path(out, f"{game}-{recipe.name}-seed{seed}")
        own = {"game": game, "seed": seed}
        settings = settings_for(
            folder, {"eval_episodes": EVALUATION_EPISODES} | recipe.choices | own
        )
        require_at_least(1, eval_episodes=settings.eval_episodes)
        jobs[folder] = Job(settings, folder)
    missing = [job for job in jobs.values() if not is_done(job)]
    cores, threads = usable_cores(), choices.get("threads")
    if workers is None:
        largest = max((memory_needed(job.settings) for job in missing), default=1)
        workers = min(cores // (threads or 1), usable_memory() // largest)
    workers = max(1, min(workers, len(missing)))
    # The most gets done with one core for each run. Cores that would stand idle are shared out.
    threads = threads or max(1, cores // workers)
    missing = [Job(replace(settings, threads=threads), folder) for settings, folder in missing]
    return Plan(list(jobs.values()), missing, workers)


@takes_plugin
def sweep(
    games: Iterable[str],
    agents: Iterable[str],
    seeds: Iterable[int],
    out: str | Path,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    per_agent: Mapping[str, Mapping[str, Any]] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    keep_resume: bool = True,
    progress: bool = False,
    **choices: Any,
) -> dict[Path, str | None]:
    """Train and evaluate what is missing, here or on the Ray cluster at `ray`.

    `vary` gives a list of values for each setting to try, such as {"n_step": [1, 3]}, and
    `per_agent` gives settings to one agent alone, such as {"ddqn": {"stream_width": 1024}}.
    Returns each run's folder with its error, or with None. A run that fails stops no other.
    """
    if ray:
        choices.setdefault("threads", 1)
    axes: dict[str, Any] = {"vary": vary, "per_agent": per_agent}
    plan = plan_sweep(games, agents, seeds, out, workers=workers, **axes, **choices)
    for settings, _ in [] if ray else plan.missing:
        choose_device(settings.device)
        check_memory(settings)
    check_output(Path(out, run_files.CONFIG), [".json"])
    outcomes: dict[Path, str | None] = {job.folder: None for job in plan.jobs}
    if not plan.missing:
        return outcomes
    endings = run_on_ray(plan.missing, ray) if ray else run_here(plan.missing, plan.workers)
    total, read_at = len(plan.missing), -math.inf
    shares = {job.folder: 0.0 for job in plan.missing}  # of the runs that have not ended
    with closing(endings), Progress("Sweep", progress) as bar:
        for ending in endings:
            if ending is not None:
                (_, folder), error = ending
                outcomes[folder] = error
                del shares[folder]
                log.info("%s %s", folder, f"failed: {error}" if error else "is done.")
                if not (error or keep_resume):
                    shutil.rmtree(folder / run_files.RESUME, ignore_errors=True)
            if progress and time.monotonic() >= read_at + _PROGRESS_SECONDS:
                shares = {j.folder: _share_saved(j) for j in plan.missing if j.folder in shares}
                read_at = time.monotonic()
            ended = total - len(shares)
            bar.update((ended + sum(shares.values())) / total, f"{ended} of {total} runs ended")
    return outcomes


def _recipe(settings: Settings) -> tuple[Any, ...]:
    return tuple(value for name, value in settings.recipe().items() if name not in ("game", "seed"))


def _distinct(values: Iterable[Any]) -> list[Any]:
    """The values of one of a sweep's axes, with NumPy's numbers as Python's."""
    if isinstance(values, str) or not isinstance(values, Iterable) or not (given := list(values)):
        raise UserError("Give a list of at least one game, one agent and one seed.")
    return list(dict.fromkeys(plain_value(v) for v in given))


def _reached(folder: Path, name: str) -> run_files.Score:
    scores = run_files.read_scores(folder / name) if (folder / name).is_file() else []
    return scores[-1] if scores else run_files.Score(0, 0.0, 0.0)


def _share_saved(job: Job) -> float:
    """How much of its budget a run had spent by the last episode that it has saved."""
    with suppress(UserError, OSError):  # the run writes its log anew, whatever became of it
        frames, seconds, _ = _reached(job.folder, run_files.EPISODES)
        return job.settings.share_spent(frames, seconds)
    return 0.0


def is_done(job: Job) -> bool:
    """A run's last act is to evaluate itself."""
    frames, seconds, _ = _reached(job.folder, run_files.EVALUATIONS)
    budget = job.settings
    out_of_time = seconds + 0.05 >= 60 * (budget.minutes or math.inf)  # the file rounds seconds
    return out_of_time or frames >= (budget.frames or math.inf)
