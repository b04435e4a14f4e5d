"""The statistics of a comparison. A run is one sample, and each game is a stratum."""

import math
from collections.abc import Sequence
from functools import cache, reduce
from itertools import count

import numpy as np
from scipy import stats

LEVEL = 0.05
_SHUFFLES = 20_000  # all of them are tried where there are no more: up to 8 seeds of each arm
_STEPS = 400

Contest = tuple[np.ndarray, np.ndarray]  # the scores of two arms' seeds on one game


def interquartile_mean(*games: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the middle half of all runs."""
    return stats.trim_mean(np.concatenate(games, axis), 0.25, axis)


def mean_over_games(*games: np.ndarray, axis: int) -> np.ndarray:
    return np.mean([game.mean(axis) for game in games], axis=0)


def median_over_games(*games: np.ndarray, axis: int) -> np.ndarray:
    return np.median([game.mean(axis) for game in games], axis=0)


def probability_of_improvement(*samples: np.ndarray, axis: int) -> np.ndarray:
    """Mann and Whitney's U over its largest value, averaged over games. A tie counts as half.

    The samples alternate: a game's runs of the agent, then those of the baseline.
    """
    shares = [
        np.sign(ours[..., :, None] - theirs[..., None, :]).mean(axis=(-2, -1)) / 2 + 0.5
        for ours, theirs in zip(samples[::2], samples[1::2], strict=True)
    ]
    return np.mean(shares, axis=0)


def p_value(contests: Sequence[Contest]) -> float:
    """The permutation test's p, with one more chance for three seeds on one game.

    Their ranks alone can never reach the level. If every seed of one arm is ahead, Welch's test
    decides, but its p is raised to the chance that agents which either learn or fail split so.
    """
    by_ranks = permutation_p(contests)
    floor = _clean_split_chance([(len(ours), len(theirs)) for ours, theirs in contests])
    ours, theirs = contests[0]
    if floor is None or not (ours.min() > theirs.max() or ours.max() < theirs.min()):
        return by_ranks
    spreads = [(one.mean(), one.std(ddof=1), len(one)) for one in (ours, theirs)]
    welch = stats.ttest_ind_from_stats(*spreads[0], *spreads[1], equal_var=False).pvalue
    return min(by_ranks, max(float(welch), floor))


def _clean_split_chance(sizes: Sequence[tuple[int, int]]) -> float | None:
    """That of a fair coin for each run, where there are three seeds and ranks cannot decide."""
    applies = len(sizes) == 1 and min(sizes[0]) >= 3 and _least_by_ranks(sizes) > LEVEL
    return 2 * 0.5 ** sum(sizes[0]) if applies else None


def permutation_p(contests: Sequence[Contest]) -> float:
    """The two-sided p of the probability of improvement, with runs shuffled within each game.

    It assumes nothing about how scores are spread, so it holds where an agent either learns or
    fails, and where scores tie. Welch's test does not.
    """
    # Each game's probability is put on one grid, so that their sum's distribution is a convolution.
    ranges = [2 * len(ours) * len(theirs) for ours, theirs in contests]
    steps = min(math.lcm(*ranges), max(_STEPS, *ranges))
    observed, chances = 0, []
    for ours, theirs in contests:
        ranks = stats.rankdata(np.concatenate([ours, theirs]))
        observed += int(_on_grid(ranks[: len(ours)].sum(), len(ours), len(theirs), steps))
        chances.append(_by_chance(tuple(sorted(ranks)), len(ours), steps))
    null = reduce(np.convolve, chances)
    return min(1.0, 2 * float(min(null[: observed + 1].sum(), null[observed:].sum())))


def _on_grid(rank_sums: np.ndarray, ours: int, theirs: int, steps: int) -> np.ndarray:
    return np.rint((rank_sums - ours * (ours + 1) / 2) * steps / (ours * theirs)).astype(int)


@cache
def _by_chance(ranks: tuple[float, ...], ours: int, steps: int) -> np.ndarray:
    """The chance of each point of the grid, when any `ours` of these ranks are the agent's."""
    theirs = len(ranks) - ours
    exact = math.comb(len(ranks), ours) <= _SHUFFLES
    if min(ours, theirs) == 1:
        sums = np.array(ranks) if ours == 1 else sum(ranks) - np.array(ranks)
    else:
        sums = stats.permutation_test(
            (ranks[:ours], ranks[ours:]),
            lambda first, _, axis: first.sum(axis),
            n_resamples=_SHUFFLES,
            rng=0,
        ).null_distribution
    counts = np.bincount(_on_grid(sums, ours, theirs, steps), minlength=steps + 1)
    if not exact:  # a sample of the shuffles must not make any outcome look impossible
        counts[[0, -1]] += 1
    return counts / counts.sum()


def least_p(sizes: Sequence[tuple[int, int]]) -> float:
    """The smallest p that games with these numbers of seeds can give."""
    return _clean_split_chance(sizes) or _least_by_ranks(sizes)


def _least_by_ranks(sizes: Sequence[tuple[int, int]]) -> float:
    return min(1.0, 2 * math.prod(1 / math.comb(ours + theirs, ours) for ours, theirs in sizes))


def corrected(p_values: Sequence[float], least: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's correction, among the tests that could pass at all.

    An arm with too few seeds for a verdict thus costs the other pairs nothing.
    """
    result, tests = np.array(p_values, float), np.array(least) <= LEVEL
    if tests.any():
        result[tests] = stats.false_discovery_control(result[tests])
    return result.tolist()


def seeds_needed(games: int, pairs: int) -> int:
    """The fewest seeds of each arm with which a pair whose seeds are all ahead gets a verdict."""
    return next(n for n in count(1) if _least_by_ranks([(n, n)] * games) * max(1, pairs) <= LEVEL)
