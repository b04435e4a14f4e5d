import csv
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from browsers import in_a_browser, read_study
from toys import random_agent

import analysis
from analysis.studies.agreement import agreement, without_rounding_noise
from analysis.studies.lambdas import Rollouts, lambda_errors
from analysis.studies.rollouts import Sampler, Start
from repro import UserError, load_agent
from repro.atari.emulator import Emulator


def test_shared_rollouts_equal_ones_played_alone():
    agent = random_agent("breakout", max_episode_frames=4 * 60)
    agent.discount, rng = 0.9, np.random.default_rng(0)
    emulator = Emulator(agent.game, rng)
    for _ in range(20):
        emulator.step(1)
    start, player = emulator.save(), Sampler(agent, 0.5, rng)
    tried = player.branch(Start(20, start, seed=7), rollouts=3, horizon=50)
    draws = np.random.default_rng(7).random((50, 3))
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
    (first, *_, last), best = lambda_errors(rollouts, np.full((1, 2), 0.5), 1.0, truth)
    assert best is None  # one state is no evidence
    assert first == (0, 1, 0, 1, 1)
    assert (last.lam, last.squared_bias, last.variance) == (1, 0, 1)


def test_agreement_in_rank_and_in_value():
    learned = np.tile([[0.0, 1, 2], [0, 2, 4], [0, 0, 0]], (4, 1))
    same, opposite = agreement(learned, learned**3), agreement(learned, -learned)
    assert same.in_rank.value == pytest.approx(1) and 0.8 < same.in_value.value < 0.95
    assert (opposite.in_value.value, opposite.in_rank.value) == pytest.approx((-1, -1))


def test_ties_and_rounding_noise_are_no_evidence():
    learned, noise = np.random.default_rng(0).normal(size=(2, 60, 6))
    measured = without_rounding_noise(1e-5 * noise, values=np.array([20.0]))
    measured[:7] = learned[:7]
    assert agreement(learned, measured) == (None, None)
    measured[7] = learned[7]
    assert agreement(learned, measured).in_rank.value == pytest.approx(1)


def test_no_float64_is_asked_of_the_networks_device(agent, observations):
    class OnMps(torch.Tensor):
        def double(self):
            raise TypeError("MPS has no float64")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    sampler = Sampler(agent, 0.1, np.random.default_rng(0))
    streams, policy = sampler._player._policy(observations)
    on_mps = streams._make(part.as_subclass(OnMps) for part in streams)
    sampler._player._policy = lambda _: (on_mps, policy)
    assert sampler.view(observations).values.dtype == np.float64


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@in_a_browser
@pytest.mark.parametrize("kind", ["dueling", "a2c"])
def test_the_page_and_its_numbers(tmp_path, kind):
    agent = random_agent(kind=kind, max_episode_frames=120)
    agent.name = "<i>mine</i>"
    finding, text = read_study(analysis.advantage(agent, tmp_path, states=3, rollouts=2, horizon=4))
    assert "<i>mine</i>" in text and "not enough evidence on the best λ" in finding
    assert ("not enough evidence on whether the learned" in finding) == (kind == "dueling")
    assert "with the rest not enough evidence" in text
    rows = table(tmp_path / "states.csv")
    assert len(rows) == 18 and any(float(row["measured"]) for row in rows)
    weighted = sum(float(row["probability"]) * float(row["measured"]) for row in rows)
    assert weighted == pytest.approx(0, abs=1e-4)
    assert len(table(tmp_path / "game.csv")) == 30


def test_states_are_also_drawn_where_actions_matter_and_cores_change_nothing(tmp_path, monkeypatch):
    agent = load_agent("pong-dueling")
    agent.game = replace(agent.game, max_episode_frames=4 * 90)
    monkeypatch.setattr("analysis.studies.advantage_study.embedded", lambda *_: "")
    monkeypatch.setattr("analysis.studies.workers.WORTH_SECONDS", 0)
    for cores in (1, 2):
        monkeypatch.setattr("analysis.studies.workers.usable_cores", lambda cores=cores: cores)
        analysis.advantage(agent, tmp_path / str(cores), states=3, rollouts=2, horizon=20)
    rows = table(tmp_path / "1" / "states.csv")
    assert rows == table(tmp_path / "2" / "states.csv") and psutil.Process().children()
    spreads = np.ptp(np.reshape([float(row["measured"]) for row in rows], (-1, 6)), axis=1)
    pressing = np.array([row["drawn"] == "stakes" for row in rows[::6]])
    assert spreads[pressing].min() > 0.1 > np.median(spreads[~pressing])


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
