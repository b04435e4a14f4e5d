import csv

import numpy as np
import pytest
from toys import random_agent

import analysis
from analysis.studies.advantage_study import agreement
from analysis.studies.lambdas import Rollouts, lambda_errors
from analysis.studies.rollouts import Sampler
from repro import UserError
from repro.atari.emulator import Emulator


def test_shared_rollouts_equal_ones_played_alone():
    agent = random_agent("breakout", max_episode_frames=4 * 60)
    agent.discount, rng = 0.9, np.random.default_rng(0)
    emulator = Emulator(agent.game, rng)
    for _ in range(20):
        emulator.step(1)
    start, player = emulator.save(), Sampler(agent, 0.5, rng)
    state = rng.bit_generator.state
    tried = player.branch(start, rollouts=3, horizon=50)
    rng.bit_generator.state = state
    draws = rng.random((50, 3))
    assert tried.terminated.any()
    for action, rollout in np.ndindex(4, 3):
        emulator.restore(start)
        total, lives, chosen = 0, emulator.lives, action
        for step in range(50):
            total += 0.9**step * min(emulator.step(chosen), 1)
            policy, value, _ = player.view([emulator.observation])
            if emulator.lives < lives or emulator.ended or step == 49:
                total += 0.9 ** (step + 1) * value[0] * (emulator.lives == lives)
                break
            chosen = np.searchsorted(policy[0].cumsum(), draws[step + 1, rollout])
        expected = total - player.view([start.observation]).values[0]
        assert tried.first_advantages(0.9, 1)[action, rollout] == pytest.approx(expected, abs=1e-4)


def test_the_value_is_the_policys_expected_q_and_not_the_v_stream(agent, observations):
    view = Sampler(agent, 0.3, np.random.default_rng(0)).view(observations)
    q = agent.streams(observations).q.numpy()
    np.testing.assert_allclose(view.values, 0.7 * q.max(1) + 0.3 * q.mean(1), atol=1e-4)
    np.testing.assert_allclose((view.policy * view.advantages).sum(1), 0, atol=1e-9)


def test_bias_and_variance_by_hand():
    # Action 0 leads to a state worth 1 that the critic puts at 3; action 1 to one worth 0.
    rewards, values = np.zeros((2, 1, 2, 2)), np.zeros((3, 1, 2, 2))
    rewards[1, 0, 0], values[1, 0, 0], values[0] = [0, 2], 3, 1.5
    ended = np.zeros(rewards.shape, bool)
    ended[1] = True
    rollouts, truth = Rollouts(rewards, values, ended, ~ended & ended), np.array([[[0.5], [-0.5]]])
    first, *_, last = lambda_errors(rollouts, np.full((1, 2), 0.5), 1.0, truth)
    assert first == (0, 1, 0, 1, 1)
    assert (last.lam, last.squared_bias, last.variance) == (1, 0, 1)


def test_agreement_in_rank_and_in_value():
    learned = np.array([[0.0, 1, 2], [0, 2, 4], [0, 0, 0]])
    same, opposite = (
        list(agreement(learned, np.repeat(x[..., None], 4, -1)).values())
        for x in (learned**3, -learned)
    )
    assert same[1].value == pytest.approx(1) and 0.8 < same[0].value < 0.95
    assert (opposite[0].value, opposite[1].value) == pytest.approx((-1, -1))


@pytest.mark.parametrize("kind", ["dueling", "a2c"])
def test_the_page_and_its_numbers(tmp_path, kind):
    agent = random_agent(kind=kind, max_episode_frames=400)
    agent.name = "<i>mine</i>"
    page = analysis.advantage(agent, tmp_path, states=3, rollouts=2, horizon=4).read_text("utf-8")
    assert "&lt;i&gt;mine" in page and "<i>" not in page
    assert ("Learned against measured" in page) == (kind == "dueling")
    with (tmp_path / "states.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 18 and any(float(row["measured"]) for row in rows)
    weighted = sum(float(row["probability"]) * float(row["measured"]) for row in rows)
    assert weighted == pytest.approx(0, abs=1e-4)
    assert len((tmp_path / "game.csv").read_text("utf-8").splitlines()) == 101


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epsilon": 0}, "no variance"),
        ({"rollouts": 1}, "at least 2"),
        ({"states": 10**9}, "limit"),
    ],
)
def test_bad_options_are_refused(agent, tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        analysis.advantage(agent, tmp_path, **options)
