import csv

import numpy as np
import pytest
import torch
from browsers import in_a_browser, read_study

import analysis
from analysis.studies import lesson_figures
from analysis.studies.corridor_claim import ACTION_COUNTS, Trial, judge
from analysis.studies.corridor_study import exact_lambda_errors
from repro import UserError
from repro.corridors import Rules, build_corridor
from repro.policy_evaluation import (
    OPTIMIZERS,
    History,
    SmallNetworks,
    evaluate_policy,
    transition_chances,
    update_moves,
)


def test_the_exact_q_is_the_policys_fixed_point():
    world = build_corridor(10, 0.2, Rules(step_reward=-0.01, discount=0.8))
    assert world.q.shape == (68, 10)
    q = np.zeros_like(world.q)
    for _ in range(300):
        q = world.rewards + 0.8 * ~world.terminated * (world.policy * q).sum(1)[world.next_states]
    np.testing.assert_allclose(world.q, q, atol=1e-9)
    # The left foot is 9 steps below the small reward, and the right foot 9 below the large one.
    values = build_corridor(5, epsilon=0).values
    assert values[[0, 59]] == pytest.approx([0.25 * 0.9**8, 0.9**8])


@pytest.mark.parametrize(("discount", "length"), [(0.9, 9), (0.99, 5 + 51 + 4)])
def test_episodes_draw_the_steps_of_the_policys_path_alike(discount, length):
    world = build_corridor(5, 0, Rules(discount=discount))
    chances = transition_chances(world, "episodes")
    np.testing.assert_allclose(chances[chances > 1e-9], [1 / length] * length)
    assert (transition_chances(world, "policy") > 0).sum() == 68


@pytest.mark.parametrize(("kind", "encoding"), [("single", "one-hot"), ("mean", "coordinates")])
def test_td_learning_nears_the_exact_q(kind, encoding, monkeypatch):
    monkeypatch.setitem(OPTIMIZERS, "Adam", (torch.optim.Adam, 2e-3))
    world = build_corridor(5)
    errors = evaluate_policy(
        world, SmallNetworks(kind, world, 2, 0, encoding), 600, 0
    ).squared_errors
    assert (errors[-5:].min(axis=0) < errors[0] / 5).all()
    assert errors[-1, 0] != errors[-1, 1]


def test_only_naive_keeps_a_shift_of_v(monkeypatch):
    monkeypatch.setattr(lesson_figures, "TRAINED_ITERATIONS", 100)
    monkeypatch.setattr(lesson_figures, "LATER_ITERATIONS", 200)
    for kind, history in lesson_figures.shifted_runs(0).items():
        before, after = history.mean_values[4:6]
        np.testing.assert_allclose(after - before, lesson_figures.OFFSETS, atol=1e-5)
        same_q = np.allclose(*history.squared_errors[4:6], rtol=1e-4)
        assert same_q == (np.ptp(history.mean_values[-1]) > 0.5) == (kind == "naive")


@pytest.mark.parametrize("kind", ["single", "mean"])
def test_the_parts_of_an_update_add_up_to_a_real_small_step(kind):
    world, shares = build_corridor(5), []
    for state in range(68):
        networks = SmallNetworks(kind, world, 1, 0).double()
        before = networks()[0][0, state]
        before[3].backward()
        torch.optim.SGD(networks.parameters(), 1e-7).step()
        moved = (networks()[0][0, state] - before).detach()
        shares.append(moved / moved[3])
    parts = update_moves(SmallNetworks(kind, world, 1, 0), 3)
    np.testing.assert_allclose(sum(parts.values())[0], torch.stack(shares).mean(0), atol=1e-3)
    if kind == "single":
        assert np.flatnonzero(abs(parts["actions"]) > 1e-6).tolist() == [3]
    else:
        assert np.ptp(parts["value"]) < 1e-6 < parts["value"].min()


def histories(leads):
    """Runs of ten seeds in which the regular network's error is `leads` times the dueling one's."""
    rng, made, spread = np.random.default_rng(0), {}, np.geomspace(0.9, 1.1, 10)
    for count, lead in zip(ACTION_COUNTS, leads, strict=True):
        for kind, size in (("single", lead), ("mean", 1)):
            errors = count * size * np.tile(rng.permutation(spread), (5, 1))
            made[Trial("baseline", "SGD", kind, count)] = History(np.arange(1, 6), *3 * [errors])
    return made


@pytest.mark.parametrize(
    ("leads", "verdict"),
    [
        ((1, 2, 4), "the lead grows"),
        ((1, 1.005, 1.01), "no clear difference"),
        ((2, 2, 2), "dueling is ahead, with no clear growth"),
        ((1, 4, 2), "dueling is ahead, with uneven growth"),
        ((0.2, 0.4, 0.8), "dueling is behind"),
        ((1, 2, np.nan), "no verdict: 10 of the networks diverged"),
    ],
)
def test_the_verdict_on_the_claim(leads, verdict):
    claim = judge("baseline", "SGD", histories(leads))
    assert claim.verdict == verdict and claim.holds == (verdict == "the lead grows")


def test_only_an_imperfect_critic_biases_gae(monkeypatch):
    monkeypatch.setattr("analysis.studies.corridor_study.GAE_HORIZON", 30)
    perfect, imperfect = (exact_lambda_errors(np.random.default_rng(0), n) for n in (0, 0.05))
    assert perfect.rows[0].total == pytest.approx(0, abs=1e-12) and perfect.best == (0, 0, 0)
    first, *_, last = imperfect.rows
    assert first.squared_bias > 20 * last.squared_bias
    assert first.variance == pytest.approx(0) and last.variance > 1e-4
    assert 0 < imperfect.best.low <= imperfect.least.lam <= imperfect.best.high < 1


@in_a_browser
def test_the_page_states_what_its_data_show(tmp_path, monkeypatch):
    def run_trial(trial, **_):
        made = histories((1, 2, 4) if trial.optimizer == "SGD" else (1, 1, 1))
        return made[
            Trial("baseline", "SGD", "single" if trial[2] == "single" else "mean", trial[3])
        ]

    monkeypatch.setattr("analysis.studies.corridor_study.run_trial", run_trial)
    monkeypatch.setattr("analysis.studies.corridor_study.GAE_HORIZON", 4)
    monkeypatch.setattr(lesson_figures, "TRAINED_ITERATIONS", 20)
    monkeypatch.setattr(lesson_figures, "LATER_ITERATIONS", 20)
    finding, text = read_study(analysis.corridor(tmp_path, choices="baseline"))
    assert "grows with the number of actions in 1 of the 2 set-ups" in finding
    assert "“Baseline” under SGD." in finding and "Q = V + A − max A" in text
    assert {"identifiability.png", "update.png"} <= {path.name for path in tmp_path.iterdir()}
    with (tmp_path / "summary.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len({(row["network"], row["actions"]) for row in rows}) == 8
    assert min(float(row["low"]) for row in rows if row["low"]) > 0


def test_bad_options_are_refused_before_the_work(tmp_path):
    with pytest.raises(UserError, match="no choice 'episode'"):
        analysis.corridor(tmp_path, choices=["episode"])
    with pytest.raises(UserError, match="must end in"):
        analysis.update_figure(tmp_path / "slide.mp4")
