import math

import numpy as np
import pytest
from scipy import stats

from analysis.comparison.statistics import standings
from repro.atari.games import Game
from repro.scores import paper_scores


def from_the_paper(*agents, games=None):
    table = paper_scores()
    return standings({a: {game: [table[game][a]] for game in games or table} for a in agents})


def test_the_papers_tables_give_the_papers_figures():
    medians, (pair, *_), verdict = from_the_paper("duel", "ddqn", "prior_duel")[1:]
    assert medians == pytest.approx({"duel": 1.514, "ddqn": 1.178, "prior_duel": 1.721}, abs=1e-3)
    assert (pair.wins, pair.games) == (46, 57)
    assert pair.improvements["enduro"] == pytest.approx(0.864, abs=5e-4)
    assert pair.improvements["breakout"] == pytest.approx(-0.176, abs=5e-4)
    assert verdict.startswith("No verdict: a single seed")
    many = [game for game, row in paper_scores().items() if row["n_actions"] == 18]
    pair = from_the_paper("duel", "ddqn", games=many).pairs[0]
    assert (pair.wins, pair.games) == (26, 30)


def test_the_interquartile_mean_and_the_probability_by_hand():
    # Enduro's random score is 0 and its human one 860.5.
    ours, theirs = 860.5 * np.array([0, 1, 2, 50]), 860.5 * np.array([1, 1, 0.5, 3])
    result = standings({"a": {"enduro": ours}, "b": {"enduro": theirs}})
    assert result.means["a"].value == pytest.approx(1.5)
    assert result.means["a"].low < 1.5 < result.means["a"].high
    probability = result.pairs[0].probability.value
    assert probability == (0 + 2 + 3 + 4) / 16 == stats.mannwhitneyu(ours, theirs).statistic / 16


def test_resampling_keeps_each_games_share():
    scores = {"enduro": [860.5] * 3, "freeway": [0] * 3}
    assert standings({"a": scores}).means["a"] == (0.5, 0.5, 0.5)


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ([900, 950, 1000], [300, 350, 400], "a beats b."),
        ([300, 350, 400], [900, 950, 1000], "b beats a."),
        ([300, 900, 500], [400, 350, 800], "no clear difference between a and b."),
        ([410, 420, 2000], [300, 350, 400], "no clear difference"),  # apart, but by luck 1 in 10
        ([21, 21], [21, 21], "no clear difference"),
        ([9000], [300, 350, 400], "No verdict: a single seed"),
    ],
)
def test_the_verdict(ours, theirs, verdict):
    assert verdict in standings({"a": {"enduro": ours}, "b": {"enduro": theirs}}).verdict


def test_equal_agents_are_seldom_told_apart(monkeypatch):
    monkeypatch.setattr("analysis.reporting.intervals._RESAMPLES", 200)
    rng = np.random.default_rng(0)
    game = Game("tetris").name  # not in the paper, so it has no normalised score
    trials = [standings({name: {game: rng.normal(size=3)} for name in "ab"}) for _ in range(150)]
    assert sum(trial.pairs[0].clear for trial in trials) <= 0.05 * 150
    assert not trials[0].means and not math.isnan(trials[0].pairs[0].p_value)
