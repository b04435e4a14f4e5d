"""Run as a script, this prints the share of false verdicts over many more trials."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from analysis.comparison import statistics
from analysis.comparison.statistics import LEVEL, corrected, least_p, p_value, permutation_p
from analysis.reporting.intervals import stratified_interval

# The number of games, and the seeds of each arm.
DESIGNS = [
    (1, (2, 2)),
    (1, (3, 3)),
    (1, (3, 3, 3)),
    (1, (3, 4)),
    (1, (4, 4)),
    (1, (3, 10)),
    (1, (5, 5, 5)),
    (1, (4,) * 4),
    (3, (3, 3)),
    (9, (1, 1)),
]
SPREADS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(sigma=2, size=size),
    "learns or fails": lambda rng, size: (
        40 * rng.integers(2, size=size) + rng.normal(size=size) / 9
    ),
    "ties": lambda rng, size: -21 + rng.integers(2, size=size) / 4,
}


def verdicts(arms):
    """Which pairs get a verdict, from each arm's scores [games, seeds]."""
    pairs = [list(zip(a, b, strict=True)) for a, b in combinations(arms, 2)]
    least = [least_p([(len(a), len(b)) for a, b in pair]) for pair in pairs]
    return np.array(corrected([p_value(pair) for pair in pairs], least)) <= LEVEL


def share_with_a_verdict(spread, games, seeds, trials, lead=0.0):
    rng = np.random.default_rng(0)
    found = 0
    for _ in range(trials):
        arms = [SPREADS[spread](rng, (games, count)) for count in seeds]
        found += verdicts([arms[0] + lead, *arms[1:]]).any()
    return found / trials


@pytest.mark.parametrize("spread", SPREADS)
def test_false_verdicts_stay_within_five_percent(spread):
    shares = [share_with_a_verdict(spread, *design, trials=300) for design in DESIGNS]
    assert np.mean(shares) <= LEVEL
    assert max(shares) <= LEVEL + 2 * np.sqrt(LEVEL * (1 - LEVEL) / 300)  # the simulation's noise


def test_of_all_ways_to_deal_out_one_set_of_scores_at_most_five_percent_get_a_verdict():
    scores = np.array([-21, -21, -21, -20.75, -20.75, 3, 19, 20, 20, 20, 20.5])
    deals = [np.isin(range(11), ours) for ours in combinations(range(11), 4)]
    share = np.mean([permutation_p([(scores[d], scores[~d])]) <= LEVEL for d in deals])
    assert 0 < share <= LEVEL


def test_three_seeds_against_ten_have_an_exact_rate_below_five_percent():
    ranks = np.arange(13.0)
    deals = [np.isin(ranks, ours) for ours in combinations(ranks, 3)]
    assert sum(permutation_p([(ranks[d], ranks[~d])]) <= LEVEL for d in deals) == 14  # of 286


def test_three_seeds_must_all_be_ahead_and_pass_welchs_test():
    def p(ours):
        return p_value([(np.array(ours, float), np.array([300.0, 350, 400]))])

    assert p([900, 950, 1000]) == pytest.approx(1 / 32)
    assert p([401, 500, 9000]) == pytest.approx(1 / 10)
    assert p([399, 950, 1000]) == pytest.approx(1 / 5)


def test_a_real_lead_is_found():
    assert share_with_a_verdict("normal", 1, (5, 5), trials=100, lead=3) > 0.9


def test_p_is_mann_and_whitneys_on_one_game_and_the_sign_tests_with_one_seed():
    ours, theirs = np.array([3.0, 9, 10, 12, 8]), np.array([1.0, 2, 4, 7])
    exact = stats.mannwhitneyu(ours, theirs, method="exact").pvalue
    assert permutation_p([(ours, theirs)]) == pytest.approx(exact)
    contests = [(np.array([1.0]), np.array([2.0 * (game < 11)])) for game in range(57)]
    assert permutation_p(contests) == pytest.approx(stats.binomtest(46, 57).pvalue)


def test_ties_and_many_seeds():
    assert permutation_p([(np.full(2, -20.75), np.full(2, -21.0))]) == pytest.approx(1 / 3)
    assert permutation_p([(np.full(5, 21.0), np.full(5, 21.0))]) == 1
    assert 0 < permutation_p([(np.arange(20.0) + 50, np.arange(20.0))]) < 0.001


def test_the_correction_spares_what_could_never_pass():
    found = corrected([0.01, 0.04, 0.03, 0.4], [0.008, 0.008, 0.008, 0.33])
    assert found == pytest.approx([0.03, 0.04, 0.04, 0.4])
    assert [statistics.seeds_needed(*case) for case in [(1, 1), (1, 3), (2, 3)]] == [4, 5, 3]


def test_the_interquartile_mean_and_the_probability_by_hand():
    ours, theirs = np.array([0, 1, 2, 50]), np.array([1, 1, 0.5, 3])
    mean = stratified_interval(statistics.interquartile_mean, [ours])
    assert mean.low < mean.value == 1.5 < mean.high
    assert statistics.probability_of_improvement(ours, theirs, axis=-1) == (0 + 2 + 3 + 4) / 16


def test_resampling_keeps_each_games_share():
    games = [np.ones(3), np.zeros(3)]
    assert stratified_interval(statistics.interquartile_mean, games) == (0.5, 0.5, 0.5)


if __name__ == "__main__":
    print(DESIGNS)
    for name in SPREADS:
        print(name, *(f"{share_with_a_verdict(name, *d, trials=5000):.1%}" for d in DESIGNS))
