"""Many runs: games x agents x seeds, each trained and evaluated."""

import logging
import math
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from repro.agents import run_files
from repro.config.presets import make_settings
from repro.config.settings import Settings
from repro.networks import FEATURES
from repro.scores import paper_scores
from repro.sweeps.local_jobs import Job, run_here
from repro.sweeps.ray_jobs import run_on_ray
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.hardware import choose_device, usable_cores, usable_memory
from repro.system.progress import Progress
from repro.training.footprint import check_memory, memory_needed, replay_bytes
from repro.training.ownership import check_owner
from repro.training.throughput import frames_per_core_second

EVALUATION_GAMES = 30
MOST_RUNS = 10_000
_WEIGHT_COPIES = 11  # in float32 files' worth: the resume state, latest, best and snapshots

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    missing: list[Job]
    workers: int

    def hours(self) -> float:
        """An estimate for what is missing, from a short trial of each agent on this machine."""
        trials = {job.settings.agent: job.settings for job in self.missing}
        rates = {agent: frames_per_core_second(settings) for agent, settings in trials.items()}
        lanes = [0.0] * self.workers
        for settings, folder in self.missing:
            left = (settings.frames or math.inf) - _reached(folder, run_files.EPISODES).frames
            seconds = left / rates[settings.agent] / min(2, settings.threads or 1)
            lanes[lanes.index(min(lanes))] += min(seconds, 60 * (settings.minutes or math.inf))
        return max(lanes) / 3600

    def memory_bytes(self) -> int:
        return sum(sorted(memory_needed(job.settings) for job in self.missing)[-self.workers :])

    def disk_bytes(self, keep_resume: bool = True) -> int:
        replays = sorted(replay_bytes(job.settings) for job in self.missing)
        streams = sum(s.stream_width * (1 + (s.agent == "dueling")) for s, _ in self.missing)
        kept = replays if keep_resume else replays[-self.workers :]
        return sum(kept) + _WEIGHT_COPIES * 4 * FEATURES * streams


def plan_sweep(
    games: Sequence[str],
    agents: Sequence[str],
    seeds: Sequence[int],
    out: str | Path,
    *,
    workers: int | None = None,
    **choices: Any,
) -> Plan:
    """The runs that a sweep stands for, and which of them `out` still lacks. Nothing is written."""
    if isinstance(games, str) or isinstance(agents, str) or not (games and agents and seeds):
        raise UserError("Give a list of at least one game, one agent and one seed.")
    require_at_least(1, workers=1 if workers is None else workers)
    names = [n for game in games for n in (paper_scores() if game == "atari57" else [game])]
    if len(names) * len(agents) * len(seeds) > MOST_RUNS:
        raise UserError(f"A sweep holds at most {MOST_RUNS:,} runs. Split it.")
    jobs = {}
    for game, agent, seed in product(names, agents, seeds):
        own = {"game": game, "agent": agent, "seed": seed}
        shared = {"eval_episodes": EVALUATION_GAMES} | _for_agent(choices, agent, agents)
        settings = make_settings(shared | own)
        require_at_least(1, eval_episodes=settings.eval_episodes)
        folder = Path(out, f"{settings.game}-{agent}-seed{seed}")
        check_owner(folder, settings)
        jobs[folder] = Job(settings, folder)
    missing = [job for job in jobs.values() if not _done(job)]
    cores, threads = usable_cores(), choices.get("threads")
    if workers is None:
        largest = max((memory_needed(job.settings) for job in missing), default=1)
        workers = min(cores // (threads or 1), usable_memory() // largest)
    workers = max(1, min(workers, len(missing)))
    # One core a run does the most. Cores that would stand idle are shared out.
    threads = threads or max(1, cores // workers)
    missing = [Job(replace(settings, threads=threads), folder) for settings, folder in missing]
    return Plan(list(jobs.values()), missing, workers)


def sweep(
    games: Sequence[str],
    agents: Sequence[str],
    seeds: Sequence[int],
    out: str | Path,
    *,
    workers: int | None = None,
    ray: str | None = None,
    keep_resume: bool = True,
    progress: bool = False,
    **choices: Any,
) -> dict[Path, str | None]:
    """Train and evaluate what is missing, here or on the Ray cluster at `ray`.

    Returns each run's folder with its error, or with None. One that fails stops no other.
    """
    if ray:
        choices.setdefault("threads", 1)
    plan = plan_sweep(games, agents, seeds, out, workers=workers, **choices)
    for settings, _ in [] if ray else plan.missing:
        choose_device(settings.device)
        check_memory(settings)
    check_output(Path(out, run_files.CONFIG), [".json"])
    outcomes: dict[Path, str | None] = {job.folder: None for job in plan.jobs}
    if not plan.missing:
        return outcomes
    endings = run_on_ray(plan.missing, ray) if ray else run_here(plan.missing, plan.workers)
    ended, total = 0, len(plan.missing)
    with closing(endings), Progress("Sweep", progress) as bar:  # type: ignore[type-var]
        for ending in endings:
            if ending is not None:
                (_, folder), error = ending
                outcomes[folder], ended = error, ended + 1
                log.info("%s %s", folder, f"failed: {error}" if error else "is done.")
                if not (error or keep_resume):
                    shutil.rmtree(folder / run_files.RESUME, ignore_errors=True)
            bar.update(ended / total, f"{ended} of {total} runs")
    return outcomes


def _for_agent(choices: dict[str, Any], agent: str, agents: Sequence[str]) -> dict[str, Any]:
    """Leave out a setting that is meant for others of the sweep's agents."""
    users = {setting.name: setting.metadata["agents"] for setting in fields(Settings)}
    others = {n for n, who in users.items() if agent not in who and set(who) & set(agents)}
    return {name: value for name, value in choices.items() if name not in others}


def _reached(folder: Path, name: str) -> run_files.Score:
    scores = run_files.read_scores(folder / name) if (folder / name).is_file() else []
    return scores[-1] if scores else run_files.Score(0, 0.0, 0.0)


def _done(job: Job) -> bool:
    """A run's last act is to evaluate itself."""
    frames, seconds, _ = _reached(job.folder, run_files.EVALUATIONS)
    budget = job.settings
    return frames >= (budget.frames or math.inf) or seconds >= 60 * (budget.minutes or math.inf)
