"""The subcommands that compare agents. Each is a thin call."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import tyro

import analysis
import repro
from repro.commands.flags import OptionalCount, SweepFlags, given

_RUNS_LISTED = 20


def compare(
    sources: Annotated[list[str], tyro.conf.arg(metavar="PATH_OR_AGENT [...]")],
    /,
    out: Path,
    best: bool = False,
) -> None:
    """Report learning curves, scores and a verdict.

    Args:
        sources: Run folders, folders of runs, shipped names or checkpoints.
        out: A folder for report.html, its plots and summary.csv.
        best: Also play 30 fresh games with each run's best snapshot.
    """
    print(analysis.compare(sources, out, best=best, progress=True))


def sweep(
    *,
    games: list[str],
    agents: tuple[str, ...] = ("dueling", "ddqn", "dqn"),
    seeds: tuple[int, ...] = (0, 1, 2),
    out: Path,
    workers: OptionalCount = None,
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None,
    keep_resume: bool = True,
    dry_run: bool = False,
    settings: Annotated[SweepFlags, tyro.conf.arg(name="")],
) -> None:
    """Train and evaluate games x agents x seeds, then compare. Again, it does what is missing.

    Args:
        games: atari57 stands for the paper's set.
        agents: Of dueling, dqn, ddqn, a2c and ppo.
        seeds: The seeds themselves, not their number.
        out: A folder for the runs and the comparison.
        workers: Runs at a time on this machine. Without it, as many as cores and memory allow.
        ray: Run on the Ray cluster at HOST:PORT.
        keep_resume: Keep a finished run's replay, so that a larger --frames can extend it.
        dry_run: Only tell the runs, time, memory and disk.
    """
    choices = given(settings) | {"workers": workers}
    if dry_run:
        plan = repro.plan_sweep(games, agents, seeds, out, **choices)
        print(f"{len(plan.jobs)} runs, of which {len(plan.missing)} are still to do:")
        names = [job.folder.name for job in plan.missing]
        for name in names[:_RUNS_LISTED] + ["..."] * (len(names) > _RUNS_LISTED):
            print(f"  {name}")
        print(
            f"On this machine, {plan.workers} at a time:\n"
            f"  time    about {plan.hours():,.2f} hours, and the evaluations\n"
            f"  memory  about {plan.memory_bytes() / 1e9:,.1f} GB\n"
            f"  disk    about {plan.disk_bytes(keep_resume) / 1e9:,.1f} GB"
        )
        return
    outcomes = repro.sweep(
        games, agents, seeds, out, ray=ray, keep_resume=keep_resume, progress=True, **choices
    )
    failed = [folder.name for folder, error in outcomes.items() if error]
    if done := [folder for folder, error in outcomes.items() if not error]:
        print(analysis.compare(done, out / "comparison"))
    if failed:
        raise repro.UserError(
            f"{len(failed)} of {len(outcomes)} runs failed: {', '.join(failed[:_RUNS_LISTED])}. "
            "The same command tries them again."
        )


COMMANDS: dict[str, Callable[..., Any]] = {
    "compare": compare,
    "sweep": sweep,
}
