"""The subcommands that compare agents. Each is a thin call."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import tyro

import analysis
import repro
from repro.commands.flags import OptionalCount, SweepFlags, given

_RUNS_LISTED = 20


def _repeatable(metavar: str) -> Any:
    """A flag that takes one value, and may be given again."""
    about = tyro.conf.arg(metavar=metavar, help_behavior_hint="(may be given several times)")
    return Annotated[tyro.conf.UseAppendAction[tuple[str, ...]], about]


Labels: Any = _repeatable("OLD=NEW")
Varied: Any = _repeatable("NAME=V1,V2")
PerAgent: Any = _repeatable("AGENT:NAME=VALUE")


def _assignments(flag: str, words: Iterable[str], example: str) -> dict[str, str]:
    found = {}
    for word in words:
        name, _, value = (part.strip() for part in word.partition("="))
        if not (name and value):
            raise repro.UserError(f"Cannot read {flag} {word}. Write it like {flag} {example}.")
        if name in found:
            raise repro.UserError(f"{flag} names {name} twice. Give it once.")
        found[name] = value
    return found


def compare(
    sources: Annotated[list[str], tyro.conf.arg(metavar="PATH_OR_AGENT [...]")],
    /,
    out: Path,
    label: Labels = (),
    frames: OptionalCount = None,
    game: str | None = None,
    best: bool = False,
) -> None:
    """Report which agent is better, with learning curves, scores and statistics.

    Args:
        sources: Run folders, folders of runs, shipped names, checkpoints, or the log folders of
            Stable-Baselines3 and CleanRL.
        out: A folder for report.html, its plots as PNG and PDF, and its tables as CSV and LaTeX.
        label: Rename an agent. OLD is its name in the report, or a path that holds its runs.
        frames: Ignore everything after this many frames.
        game: The game of logs that do not name theirs.
        best: Also play 30 fresh episodes with each run's best snapshot.
    """
    labels = _assignments("--label", label, '"dqn=Regular DQN"')
    print(
        analysis.compare(
            sources, out, labels=labels, frames=frames, game=game, best=best, progress=True
        )
    )


def sweep(
    *,
    games: list[str],
    agents: tuple[str, ...] = ("dueling", "ddqn", "dqn"),
    seeds: tuple[int, ...] = (0, 1, 2),
    out: Path,
    vary: Varied = (),
    per_agent: PerAgent = (),
    workers: OptionalCount = None,
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None,
    keep_resume: bool = True,
    dry_run: bool = False,
    settings: Annotated[SweepFlags, tyro.conf.arg(name="")],
) -> None:
    """Train and evaluate each agent on each game with each seed, then compare them.

    The same command again does only what is still missing.

    Args:
        games: The games to play. atari57 stands for the paper's 57.
        agents: Any of dueling, dqn, ddqn, a2c and ppo.
        seeds: The seeds themselves, not their number. On one game, 3 show only a wide lead.
        out: A folder for the runs and the comparison.
        vary: Try each of these values of a setting, as in n-step=1,3.
        per_agent: Give a setting to one agent alone, as in ddqn:stream-width=1024.
        workers: Runs at a time on this machine. Without it, as many as cores and memory allow.
        ray: Run on the Ray cluster at HOST:PORT.
        keep_resume: Keep a finished run's replay, so that a larger --frames can extend it.
        dry_run: Train nothing, but list the runs and estimate their time, memory and disk.
    """
    axes = _assignments("--vary", vary, "n-step=1,3")
    choices: dict[str, Any] = given(settings) | {
        "vary": {name: values.split(",") for name, values in axes.items()},
        "per_agent": _by_agent(per_agent),
        "workers": workers,
    }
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
        print(analysis.compare(done, out / "comparison", progress=True))
    if failed:
        raise repro.UserError(
            f"{len(failed)} of {len(outcomes)} runs failed: {', '.join(failed[:_RUNS_LISTED])}. "
            "The same command tries them again."
        )


def _by_agent(words: Iterable[str]) -> dict[str, dict[str, str]]:
    example = "ddqn:stream-width=1024"
    found: dict[str, dict[str, str]] = {}
    for target, value in _assignments("--per-agent", words, example).items():
        agent, _, name = target.partition(":")
        if not name:
            raise repro.UserError(f"--per-agent must name its agent, as in {example}.")
        found.setdefault(agent, {})[name] = value
    return found


COMMANDS: dict[str, Callable[..., Any]] = {
    "compare": compare,
    "sweep": sweep,
}
