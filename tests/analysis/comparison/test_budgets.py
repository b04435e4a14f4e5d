"""Which runs are held against each other, and at which budget."""

import re
from pathlib import Path

import numpy as np
import pytest

import dueling
from analysis.comparison.runs import Run
from repro import UserError

SEAQUEST = Path(dueling.__file__).parent / "results/seaquest"
UNCLEAR = "On Seaquest after 8M frames, there is no clear difference between dueling, ddqn and dqn."
M = 1_000_000


@pytest.mark.parametrize("seed", [0, 5])
def test_a_short_run_changes_no_verdict_on_the_long_ones(make_run, make_seeds, compare, seed):
    make_seeds("dueling", [900, 950, 1000, 990], 8 * M)
    make_seeds("dqn", [300, 350, 400, 390], 8 * M)
    before = compare().table("pairs")
    make_run("stray", [(2 * M, 5000)], game="seaquest", agent="dqn", seed=seed)
    report = compare()
    assert report.table("pairs") == before
    assert "On Seaquest after 8M frames, dueling beats dqn." in report.finding
    assert "stray" in report.left_out and "2M frames" in report.left_out


def test_short_runs_never_set_the_terms(make_run, make_seeds, compare):
    make_seeds("dueling", [10, 20], 8 * M)
    for seed in range(2, 6):
        make_run(f"timed{seed}", [(seed * 1000, 60, 0)], game="seaquest", seed=seed, minutes=1)
    for seed in range(2):
        episodes = [(M * i, 5) for i in range(1, 9)]
        make_run(f"unevaluated{seed}", (), episodes, agent="dqn", seed=seed, envs=2)
    make_run("evaluated", [(M, 9)], agent="dqn", seed=2, envs=2)
    assert compare().table("summary", "seeds", "evaluation_score", "training_score") == [
        ("2", "15.0", ""),
        ("2", "", "5.0"),
    ]


def test_an_extra_recipe_with_one_seed_costs_the_others_nothing(make_seeds, compare):
    make_seeds("dueling", [900, 950, 1000, 990])
    make_seeds("dqn", [300, 350, 400, 390])
    make_seeds("ddqn", [10])
    assert ("dqn", "0.0285714", "dueling") in compare().table(
        "pairs", "baseline", "corrected_p_value", "winner"
    )


def test_seeds_that_end_a_little_apart_are_all_counted(make_run, compare):
    for seed, score in enumerate([3000, 3100, 1200]):
        make_run(f"{seed}", [(M, 0), (M + 1000 * (seed + 1), score)], seed=seed)
    assert compare().table("summary", "seeds", "evaluation_score") == [("3", "2433.33")]


def test_runs_with_one_time_limit_meet_at_that_time(make_run, compare):
    for agent, pace in (("dueling", 10), ("dqn", 15)):
        for seed in range(3):
            frames = (pace + seed) * 100_000
            make_run(
                f"{agent}{seed}", [(frames, 300, pace + seed)], agent=agent, seed=seed, minutes=5
            )
    report = compare()
    assert report.table("summary", "seeds", "evaluation_score") == [("3", "11.0"), ("3", "16.0")]
    assert "On Pong after 5 minutes" in report.finding


def test_a_pair_meets_at_the_furthest_evaluation_that_both_have(make_run, compare):
    make_run("long", [(2 * M, 1), (4 * M, 5), (8 * M, 20)])
    make_run("short", [(2 * M, 2), (4 * M, 7), (5 * M, 9)], agent="dqn")
    report = compare()
    assert report.table("gains", "frames", "agent_score", "baseline_score") == [
        ("4000000", "5.0", "7.0")
    ]
    assert report.table("summary", "evaluation_score") == [("20.0",), ("9.0",)]
    assert compare(frames="3M").table("summary", "evaluation_score") == [("1.0",), ("2.0",)]
    with pytest.raises(UserError, match="No run has a score within 1M frames"):
        compare(frames=M)


def test_seeds_that_skip_different_evaluations_make_one_curve(make_run, compare):
    make_run("a", [(M, 0), (3 * M, 10), (4 * M, 20)])
    make_run("b", [(M + 64, 2), (2 * M, 9), (4 * M, 10)], seed=1)
    curve = compare().lines("evaluation-pong")["dueling"].get_ydata()
    assert curve == pytest.approx([1, 7, 9.75, 15], abs=0.01)


def test_a_score_between_two_close_evaluations_is_said_to_be_read_off(make_run, compare):
    make_run("long", [(4 * M, 10), (5 * M, 20)])
    make_run("short", [(4_500_000, 7)], agent="dqn")
    report = compare()
    assert report.table("gains", "agent_score") == [("15.0",)]
    assert "read from the line between two of its evaluations" in report.text


def test_games_with_one_seed_do_not_cancel_the_test(compare):
    report = compare(SEAQUEST, "pong-dueling", "pong-dqn")
    assert UNCLEAR in report.finding and "2 games" not in report.finding
    assert re.search("Pong, in the test of dueling against dqn|No verdict on Pong", report.text)


def test_an_agent_has_one_score_when_a_rival_trained_longer(make_seeds, compare):
    for agent, frames in (("dueling", M), ("dqn", M), ("a2c", 4 * M)):
        make_seeds(agent, [20], frames, "pong")
    report = compare()
    assert "Across games" not in report.text and report.table("overall") == []
    assert "dueling against a2c on Pong: They have no scores at a common budget" in report.left_out


def test_training_scores_stand_in_only_for_an_agent_with_no_evaluation(make_run, compare):
    episodes = [(100 * i, i) for i in range(1, 41)]
    make_run("a", [(4000, -21)], episodes, envs=2)
    make_run("b", (), episodes[:20], agent="dqn", envs=2)
    report = compare()
    # Episodes 11 to 20 average 15.5, and 31 to 40 average 35.5.
    assert report.table("gains", "basis", "agent_score") == [("training", "15.5")]
    assert report.table("summary", "training_score", "evaluation_score") == [
        ("35.5", "-21.0"),
        ("15.5", ""),
    ]
    assert "by training scores" in report.finding


def test_an_agent_that_learns_nothing_shows_no_climb():
    """Its 32 envs start together, and an episode scores its own length."""
    starts = []
    for seed in range(20):
        lengths = np.random.default_rng(seed).gamma(6, 100, (32, 12))
        order = np.argsort(ends := 32 * lengths.cumsum(axis=1).ravel())
        episodes = np.column_stack([ends, ends, lengths.ravel()])[order]
        run = Run("", None, "pong", seed, {}, 150_000, episodes, envs=32)
        scores = run.training_scores(np.linspace(0, run.frames, 500))
        starts.append(scores[np.isfinite(scores)][0])
        assert episodes[:5, 2].mean() < 400  # what a curve from the first episodes would show
    assert np.mean(starts) == pytest.approx(600, rel=0.05)
