"""The arms across several games, in human-normalised scores (Agarwal et al., 2021)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from analysis.comparison import statistics
from analysis.comparison.arms import Arm
from analysis.comparison.budgets import Meeting, budget_in_words, meet
from analysis.comparison.rows import Row
from analysis.comparison.runs import Basis, evaluated_before
from analysis.reporting.intervals import Estimate, stratified_band, stratified_interval
from analysis.reporting.words import listed
from repro.atari.games import game_title
from repro.scores import human_normalized, paper_scores

_GAMES_KEPT = 0.8  # an arm joins only if this share of the games remains
_POINTS, _THRESHOLDS = 12, 50


class Band(NamedTuple):
    x: np.ndarray
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Overall:
    arms: list[Arm]
    meetings: dict[str, Meeting]  # by game, each of all those arms

    @property
    def budget(self) -> str:
        return budget_in_words(list(self.meetings.values()))

    @property
    def evaluated(self) -> bool:
        return all(meeting.basis == "evaluation" for meeting in self.meetings.values())

    def scores(self, arm: Arm) -> list[np.ndarray]:
        """An arm's seeds on each game."""
        index = self.arms.index(arm)
        return [_normalized(game, m.samples[index]) for game, m in self.meetings.items()]

    @cached_property
    def estimates(self) -> dict[Arm, list[Estimate]]:
        """Each arm's interquartile mean and median."""
        measures = (
            statistics.interquartile_mean,
            statistics.median_over_games,
        )
        return {a: [stratified_interval(m, self.scores(a)) for m in measures] for a in self.arms}

    @cached_property
    def progress(self) -> tuple[Basis, dict[Arm, Band]]:
        """The interquartile mean against frames: of evaluations, if there are enough for a line."""
        end = min(meeting.frames for meeting in self.meetings.values())
        if self.evaluated:
            runs = [run for m in self.meetings.values() for scores in m.scores for run in scores]
            frames = np.append(evaluated_before(runs, end, _POINTS), end)
            bands = self._bands("evaluation", frames)
            if len(bands) == len(self.arms):
                return "evaluation", bands
        return "training", self._bands("training", np.linspace(0, end, _POINTS + 1))

    def _bands(self, basis: Basis, frames: np.ndarray) -> dict[Arm, Band]:
        bands = {}
        for index, arm in enumerate(self.arms):
            runs = {game: meeting.scores[index] for game, meeting in self.meetings.items()}
            games = [
                _normalized(game, [[r.score(basis, at, np.inf) for r in seeds] for at in frames])
                for game, seeds in runs.items()
            ]
            known = np.isfinite(np.concatenate(games, axis=1)).all(axis=1)
            if known.sum() > 1:
                band = stratified_band(statistics.interquartile_mean, [g[known] for g in games])
                bands[arm] = Band(frames[known], *band)
        return bands

    @cached_property
    def profiles(self) -> dict[Arm, Band]:
        """The share of an arm's runs that score above each threshold."""
        every = np.concatenate([game for arm in self.arms for game in self.scores(arm)])
        # A few games score tens of times a human's, and would squeeze all others into a corner.
        top = min(every.max(), max(2.0, np.quantile(every, 0.9)))
        low = max(-0.5, min(0.0, every.min()))
        thresholds = np.linspace(low, max(top, low + 0.01), _THRESHOLDS)
        above = {a: [1.0 * (g > thresholds[:, None]) for g in self.scores(a)] for a in self.arms}
        return {
            arm: Band(thresholds, *stratified_band(statistics.mean_over_games, games))
            for arm, games in above.items()
        }


def _normalized(game: str, scores: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    return np.asarray(human_normalized(game, np.asarray(scores)))  # type: ignore[arg-type]


def across_games(
    arms: Sequence[Arm], rows: Mapping[str, Sequence[Row]], left_out: list[str]
) -> Overall | None:
    """The arms that share most games, if they share two. Any others are added to `left_out`."""
    games = {
        a: [g for g in rows if g in paper_scores() and a in (r.arm for r in rows[g])] for a in arms
    }
    members: list[Arm] = []
    meetings: dict[str, Meeting] = {}
    for arm in sorted(arms, key=lambda arm: -len(games[arm])):
        trial = [each for each in arms if each is arm or each in members]
        shared = [game for game in games[arm] if game in meetings or not members]
        met = {g: m for g in shared if (m := meet([each.games[g] for each in trial]))}
        if len(met) >= max(2, _GAMES_KEPT * len(meetings) * (len(members) > 1)):
            members, meetings = trial, met
    if not members or len(members) == 1 < len(arms):
        return None
    if outside := [arm.label for arm in arms if arm not in members]:
        left_out.append(
            f"{listed(outside)}, in “Across games”: Too few games are shared with the other agents "
            "at a common budget."
        )
    if lacking := [game_title(game) for game in rows if game not in meetings]:
        left_out.append(
            f"{listed(lacking)}, in “Across games”: It takes a published human score, and a score "
            "of every agent at a common budget."
        )
    return Overall(members, meetings)
