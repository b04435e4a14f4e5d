"""The budget at which runs can be held against each other, and which of them have reached it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from analysis.comparison.runs import SAME_BUDGET, Basis, Run
from repro.system.counts import format_count


@dataclass(frozen=True)
class Meeting:
    """The scores of one or more arms on one game, all at one budget."""

    basis: Basis
    frames: int  # under a time limit, the mean that the runs reached
    minutes: float | None
    scores: list[dict[Run, float]]  # of each arm

    @property
    def samples(self) -> list[np.ndarray]:
        return [np.array(list(scores.values())) for scores in self.scores]

    @property
    def budget(self) -> str:
        if self.minutes:
            return f"{self.minutes:g} minute{'s' * (self.minutes != 1)}"
        return f"{format_count(self.frames)} frames" if self.frames else "an unknown budget"

    def frames_of(self, run: Run) -> int:
        return run.reach(self.basis) if self.minutes else self.frames


def meet(arms: Sequence[Sequence[Run]]) -> Meeting | None:
    """The furthest budget at which every arm has scores, from each arm's runs of one game.

    Scores are those of evaluations. Only where an arm was never evaluated are they those of
    training, for all alike. A run that stopped short is left out, and sets no budget for the rest.
    """
    evaluated = all(map(_is_evaluated, arms))
    basis: Basis = "evaluation" if evaluated else "training"
    arms = [[run for run in runs if run.has(basis)] for runs in arms]
    if not all(arms):
        return None
    lengths, limits = zip(*(_full_length(runs, basis) for runs in arms), strict=True)
    if len(set(limits)) == 1 and (minutes := limits[0]):
        timed = [[run for run in runs if run.minutes == minutes] for runs in arms]
        ends = [run.reach(basis) for runs in timed for run in runs]
        if min(ends) < (1 - SAME_BUDGET) * max(ends):
            finals = [{run: run.score(basis, run.reach(basis)) for run in runs} for runs in timed]
            return Meeting(basis, round(fmean(ends)), minutes, finals)

    shortest = (1 - SAME_BUDGET) * min(lengths)
    arms = [[run for run in runs if run.reach(basis) >= shortest] for runs in arms]
    end = min(run.reach(basis) for runs in arms for run in runs)
    budgets = {end}
    if evaluated:
        budgets |= {int(f) for runs in arms for r in runs for f in r.evaluation_curve[0] if f < end}
    # An earlier budget with every seed is better than a later one with most, unless it is far back.
    for share, earliest in ((1, end / 2), (0.5, 0)):
        for frames in sorted((each for each in budgets if each >= earliest), reverse=True):
            scores = [
                {run: score for run in runs if np.isfinite(score := run.score(basis, frames))}
                for runs in arms
            ]
            if all(len(s) >= share * len(runs) for s, runs in zip(scores, arms, strict=True)):
                return Meeting(basis, frames, None, scores)
    return None


def _typical(runs: Sequence[Run], length: Callable[[Run], int]) -> Run:
    """The longest run, or the second longest of several: one that went on makes no other short."""
    return sorted(runs, key=length)[-2 if len(runs) > 2 else -1]


def _is_evaluated(runs: Sequence[Run]) -> bool:
    """Whether any of an arm's runs of full length has an evaluation."""
    full = (1 - SAME_BUDGET) * _typical(runs, lambda run: run.frames).frames
    return any(run.has("evaluation") for run in runs if run.frames >= full)


def _full_length(runs: Sequence[Run], basis: Basis) -> tuple[int, float | None]:
    """The frames that an arm's seeds were meant to reach, and the time limit if they had one."""
    typical = _typical(runs, lambda run: run.reach(basis))
    alike = (
        [run for run in runs if run.minutes == typical.minutes] if typical.minutes else [typical]
    )
    return min(run.reach(basis) for run in alike), typical.minutes


def why_absent(run: Run, meeting: Meeting | None) -> str:
    """The reason that a run has no score in a meeting."""
    if not (run.has("evaluation") or run.has("training")):
        return "It has no evaluation, and too few of its training episodes have ended."
    if meeting is None:
        return "It has no evaluation at the same frames as the other seeds."
    if not run.has(meeting.basis):
        return f"It has no {meeting.basis} score."
    reach = run.reach(meeting.basis)
    if meeting.minutes or reach < meeting.frames:
        ended = f"end at {format_count(reach)} frames" if reach else "are at an unknown budget"
        return f"Its scores {ended}, and those of the other seeds are at {meeting.budget}."
    return f"It has no {meeting.basis} score at {meeting.budget}."


def budget_in_words(meetings: Sequence[Meeting]) -> str:
    """One budget, or the range of them over several games."""
    ordered = sorted(meetings, key=lambda meeting: meeting.frames)
    if len({meeting.budget for meeting in meetings}) == 1:
        return ordered[0].budget
    least, most = (format_count(meeting.frames) for meeting in (ordered[0], ordered[-1]))
    return f"{least} to {most} frames, depending on the game"
