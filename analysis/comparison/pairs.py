"""Each pair of arms, judged on the games and at the budget that both have."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from analysis.comparison import statistics
from analysis.comparison.arms import Arm
from analysis.comparison.budgets import Meeting, budget_in_words, meet, why_absent
from analysis.comparison.rows import Row, standard_error
from analysis.comparison.statistics import LEVEL, least_p
from analysis.reporting.intervals import Estimate, stratified_interval
from analysis.reporting.words import listed
from repro.atari.games import game_title
from repro.scores import improvement, paper_scores


@dataclass(eq=False)
class Pair:
    agent: Arm
    baseline: Arm
    meetings: dict[str, Meeting]  # by game
    corrected_p: float = np.nan

    @cached_property
    def tested(self) -> dict[str, Meeting]:
        """Games with a single seed count only where there are enough to decide by themselves."""
        several = {g: m for g, m in self.meetings.items() if min(map(len, m.scores)) > 1}
        singles = len(self.meetings) - len(several)
        return self.meetings if least_p([(1, 1)] * singles) <= LEVEL else several

    @property
    def shown(self) -> dict[str, Meeting]:
        """The games that the pair's sentence and its row speak of."""
        return self.tested or self.meetings

    @property
    def budget(self) -> str:
        return budget_in_words(list(self.shown.values()))

    @property
    def contests(self) -> list[statistics.Contest]:
        return [(m.samples[0], m.samples[1]) for m in self.shown.values()]

    @cached_property
    def p_value(self) -> float:
        return statistics.p_value(self.contests) if self.tested else np.nan

    @property
    def least_p(self) -> float:
        sizes = [(len(ours), len(theirs)) for ours, theirs in self.contests]
        return least_p(sizes) if self.tested else 1.0

    @cached_property
    def probability(self) -> Estimate:
        """That a run of the agent scores above a run of the baseline."""
        if not self.tested:
            return Estimate(np.nan, np.nan, np.nan)
        samples = [sample for both in self.contests for sample in both]
        found = stratified_interval(statistics.probability_of_improvement, samples)
        # Where no resampling changes it, that shows a lack of seeds and not certainty.
        return found if found.low < found.high else Estimate(found.value, np.nan, np.nan)

    @property
    def wins(self) -> int:
        return sum(bool(ours.mean() > theirs.mean()) for ours, theirs in self.contests)

    @property
    def losses(self) -> int:
        return sum(bool(ours.mean() < theirs.mean()) for ours, theirs in self.contests)

    @property
    def ranked(self) -> tuple[Arm, Arm]:
        """The arm whose runs tend to score higher, and the other."""
        both = self.agent, self.baseline
        return both if self.probability.value > 0.5 else (both[1], both[0])

    @property
    def apart(self) -> bool:
        """Whether every seed of one arm scored above every seed of the other."""
        return self.probability.value in (0, 1)

    @property
    def too_few_seeds(self) -> bool:
        """Whether no lead could get a verdict, or one arm is ahead with every seed and has none."""
        return self.least_p > LEVEL or (self.apart and not self.winner)

    @property
    def winner(self) -> Arm | None:
        return self.ranked[0] if self.corrected_p <= LEVEL else None

    def lead(self, game: str) -> tuple[float, float]:
        """The agent's mean score less the baseline's, and its standard error over seeds."""
        ours, theirs = self.meetings[game].samples
        return ours.mean() - theirs.mean(), math.hypot(standard_error(ours), standard_error(theirs))

    @cached_property
    def gains(self) -> dict[str, float]:
        """Eq. 10, on those of its games that the paper played."""
        return {
            game: improvement(game, *(sample.mean() for sample in meeting.samples))
            for game, meeting in self.meetings.items()
            if game in paper_scores()
        }


def judge_pairs(
    arms: Sequence[Arm], rows: Mapping[str, Sequence[Row]], left_out: list[str]
) -> list[Pair]:
    """In each pair the later arm is the baseline. What takes no part is added to `left_out`."""
    played = {arm: {g: r for g in rows for r in rows[g] if r.arm is arm} for arm in arms}
    pairs = []
    for agent, baseline in combinations(arms, 2):
        shared = [game for game in played[agent] if game in played[baseline]]
        found = {game: meet([agent.games[game], baseline.games[game]]) for game in shared}
        pair = Pair(agent, baseline, {game: m for game, m in found.items() if m})
        pairs += [pair] if pair.meetings else []
        left_out += _absences(pair, shared, played)
    for arm in arms:
        rivals = [p.baseline if p.agent is arm else p.agent for p in pairs if arm in _both(p)]
        theirs = {game for rival in rivals for game in played[rival]}
        if lacking := [game for game in rows if game in theirs and game not in played[arm]]:
            left_out.append(
                f"{_titles(lacking)}, in pairs with {arm.label}: That agent has no score there."
            )
    p_values = statistics.corrected([p.p_value for p in pairs], [p.least_p for p in pairs])
    for pair, p_value in zip(pairs, p_values, strict=True):
        pair.corrected_p = p_value
    return pairs


def _absences(pair: Pair, shared: list[str], played: Mapping[Arm, Mapping[str, Row]]) -> list[str]:
    names = f"{pair.agent.label} against {pair.baseline.label}"
    told = []
    if apart := [game for game in shared if game not in pair.meetings]:
        ends = " and ".join(played[arm][apart[0]].meeting.budget for arm in _both(pair))
        told.append(
            f"{names} on {_titles(apart)}: They have no scores at a common budget. "
            f"On {game_title(apart[0])} they end at {ends}."
        )
    if untested := [game for game in pair.meetings if game not in pair.shown]:
        told.append(f"{_titles(untested)}, in the test of {names}: A single seed cannot be tested.")
    for game, meeting in pair.meetings.items():
        for arm, scores in zip(_both(pair), meeting.scores, strict=True):
            absent = [run for run in played[arm][game].runs if run not in scores]
            told += [f"{run.name}, in {names}: {why_absent(run, meeting)}" for run in absent]
    return told


def _both(pair: Pair) -> tuple[Arm, Arm]:
    return pair.agent, pair.baseline


def _titles(games: Sequence[str]) -> str:
    return listed(map(game_title, games))
