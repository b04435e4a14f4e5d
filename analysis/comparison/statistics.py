"""Which agent is better, from each run's score, and how sure that is."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from scipy import stats

from analysis.reporting.intervals import Estimate, stratified_interval
from repro.atari.games import game_title
from repro.scores import human_normalized, improvement, paper_scores

LEVEL = 0.05

ByGame = Mapping[str, Sequence[float]]  # the raw score of each seed


class Pair(NamedTuple):
    agent: str
    baseline: str
    games: int
    wins: int
    improvements: dict[str, float]  # eq. 10, for those of the games that the paper played
    probability: Estimate  # that a run of the agent beats a run of the baseline
    p_value: float  # NaN where a game has a single seed

    @property
    def clear(self) -> bool:
        return self.p_value < LEVEL and not self.probability.low <= 0.5 <= self.probability.high


class Standings(NamedTuple):
    means: dict[str, Estimate]  # these two are human-normalised, over the games that all played
    medians: dict[str, float]
    pairs: list[Pair]
    verdict: str


def standings(scores: Mapping[str, ByGame]) -> Standings:
    """From scores by agent. In each pair, the agent that was given later is the baseline."""
    shared = [game for game in paper_scores() if all(game in by for by in scores.values())]
    normalized = {
        agent: [np.array([human_normalized(game, s) for s in by[game]]) for game in shared]
        for agent, by in scores.items()
        if shared
    }
    means = {a: stratified_interval(interquartile_mean, games) for a, games in normalized.items()}
    medians = {agent: median(map(fmean, games)) for agent, games in normalized.items()}
    rivals = [(a, b) for a, b in combinations(scores, 2) if scores[a].keys() & scores[b].keys()]
    pairs = [_pair(scores, *names, len(rivals)) for names in rivals]
    games = list(dict.fromkeys(game for a, b in rivals for game in scores[a] if game in scores[b]))
    return Standings(means, medians, pairs, _verdict(pairs, games))


def interquartile_mean(*games: np.ndarray, axis: int) -> np.ndarray:
    return stats.trim_mean(np.concatenate(games, axis), 0.25, axis)


def probability_of_improvement(*samples: np.ndarray, axis: int) -> np.ndarray:
    """Mann and Whitney's U over its largest value, averaged over games. A tie counts as half.

    The samples alternate: a game's runs of the agent, then those of the baseline.
    """
    shares = [
        np.sign(ours[..., :, None] - theirs[..., None, :]).mean(axis=(-2, -1)) / 2 + 0.5
        for ours, theirs in zip(samples[::2], samples[1::2], strict=True)
    ]
    return np.mean(shares, axis=0)


def _pair(scores: Mapping[str, ByGame], agent: str, baseline: str, comparisons: int) -> Pair:
    games = {
        game: (np.array(ours, float), np.array(scores[baseline][game], float))
        for game, ours in scores[agent].items()
        if game in scores[baseline]
    }
    samples = [sample for both in games.values() for sample in both]
    probability = stratified_interval(probability_of_improvement, samples)
    p_value = np.nan
    if min(map(len, samples)) > 1:
        with warnings.catch_warnings(action="ignore"):  # seeds may score exactly alike
            ahead = [
                stats.ttest_ind(*both, equal_var=False, alternative="greater").pvalue
                for both in games.values()
            ]
        # No one game may count as certain, or it would outweigh all others.
        ahead_p = np.nan_to_num(ahead, nan=0.5).clip(1e-4, 1 - 1e-4)
        combined = float(stats.combine_pvalues(ahead_p, method="stouffer").pvalue)
        p_value = min(1.0, 2 * comparisons * min(combined, 1 - combined))
        if (combined < 0.5) != (probability.value > 0.5):  # the two measures disagree
            p_value = 1.0
    improvements = {
        game: improvement(game, ours.mean(), theirs.mean())
        for game, (ours, theirs) in games.items()
        if game in paper_scores()
    }
    wins = sum(bool(ours.mean() > theirs.mean()) for ours, theirs in games.values())
    return Pair(agent, baseline, len(games), wins, improvements, probability, p_value)


def _verdict(pairs: list[Pair], games: list[str]) -> str:
    if not pairs:
        return "No verdict: no two agents have scores on one game at a common budget."
    judged = [pair for pair in pairs if not np.isnan(pair.p_value)]
    if not judged:
        return "No verdict: a single seed cannot tell agents apart, since seeds differ as much."
    where = game_title(games[0]) if len(games) == 1 else f"these {len(games)} games"
    wins = [
        "{} beats {}".format(*pair[:2][:: 1 if pair.probability.value > 0.5 else -1])
        for pair in judged
        if pair.clear
    ]
    *others, last = dict.fromkeys(name for pair in judged for name in pair[:2])
    names = f"{', '.join(others)} and {last}"
    parts = [" and ".join(wins) or f"there is no clear difference between {names}"]
    if 0 < len(wins) < len(judged):
        parts.append("other pairs show no clear difference")
    if len(judged) < len(pairs):
        parts.append("agents with a single seed are not judged")
    return f"On {where}, at this budget, {'; '.join(parts)}."
