import csv

import numpy as np
import pytest
import torch

import analysis
from analysis.studies.corridor_study import exact_lambda_errors
from repro.corridors import build_corridor
from repro.policy_evaluation import SmallNetworks, evaluate_policy, update_reach


def test_the_exact_q_is_the_policys_fixed_point():
    world = build_corridor(10, epsilon=0.2)
    assert world.q.shape == (68, 10)
    q = np.zeros_like(world.q)
    for _ in range(300):
        q = world.rewards + 0.9 * ~world.terminated * (world.policy * q).sum(1)[world.next_states]
    np.testing.assert_allclose(world.q, q, atol=1e-9)
    # The left foot is 9 steps below the small reward, and the right foot 9 below the large one.
    values = build_corridor(5, epsilon=0).values
    assert values[[0, 59]] == pytest.approx([0.25 * 0.9**8, 0.9**8])


@pytest.mark.parametrize("kind", ["single", "mean"])
def test_td_learning_nears_the_exact_q(kind):
    world = build_corridor(5)
    errors = evaluate_policy(world, SmallNetworks(kind, world, 2, 0), 3000, 0).squared_errors
    assert (errors[-1] < errors[0] / 10).all()
    assert errors[-1, 0] != errors[-1, 1]


def test_the_reach_of_an_update_equals_a_real_small_step():
    world, shares = build_corridor(5), []
    for state in range(68):
        networks = SmallNetworks("mean", world, 1, 0).double()
        before = networks()[0][0, state]
        before[3].backward()
        torch.optim.SGD(networks.parameters(), 1e-7).step()
        moved = (networks()[0][0, state] - before).detach()
        shares.append(moved / moved[3])
    expected = torch.stack(shares).mean(0)
    np.testing.assert_allclose(
        update_reach(SmallNetworks("mean", world, 1, 0), 3)[0], expected, atol=1e-3
    )


def test_only_an_imperfect_critic_biases_gae(monkeypatch):
    monkeypatch.setattr("analysis.studies.corridor_study.GAE_HORIZON", 60)
    perfect, imperfect = (exact_lambda_errors(np.random.default_rng(0), n) for n in (0, 0.05))
    assert perfect[0].total == pytest.approx(0, abs=1e-12)
    assert imperfect[0].squared_bias > 20 * imperfect[-1].squared_bias
    assert imperfect[0].variance == pytest.approx(0) and imperfect[-1].variance > 1e-4


def test_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr("analysis.studies.corridor_study.GAE_HORIZON", 10)
    page = analysis.corridor(tmp_path, seeds=2, iterations=100)
    assert page.read_text("utf-8").count("data:image/png") == 4
    with (tmp_path / "summary.csv").open() as file:
        assert len({(row["network"], row["actions"]) for row in csv.DictReader(file)}) == 8
