import math

import numpy as np
import pytest
import torch
from toys import TINY_POLICY, CueGames

from repro.actor_critic import ActorCritic, Rollout, clipped_loss
from repro.atari.vector import Step
from repro.config.presets import make_settings
from repro.networks import Streams
from repro.training.rounds import rounds


def learner_for(**choices):
    return ActorCritic(make_settings(TINY_POLICY | choices), 3, np.random.default_rng(0))


@pytest.mark.parametrize("agent", ["a2c", "ppo"])
def test_each_learns_the_toy_task(agent):
    learner = learner_for(agent=agent, envs=8, discount=0.7, stream_width=64)
    with rounds(learner, CueGames(8, learner.rng)) as play_round:
        while learner.frames < 10_000:
            play_round()
    values, logits, q = learner.network(torch.from_numpy(CueGames.cues([0, 1])))
    assert q is None
    assert logits.softmax(dim=1)[[0, 1], [1, 2]].min() > 0.9
    np.testing.assert_allclose(values.detach(), 0.7, atol=0.12)


def test_ppo_clips_only_a_ratio_that_has_moved_the_way_the_advantage_points():
    log_pi = torch.tensor([2.0, 2.0, 0.5, 0.5]).log()
    losses = clipped_loss(log_pi, torch.zeros(4), torch.tensor([1.0, -1, 1, -1]), 0.2)
    assert losses.tolist() == pytest.approx([-1.2, 2, -0.5, 0.8])


def test_the_a2c_loss_by_hand():
    streams = Streams(torch.tensor([1.0]), torch.tensor([[0.5, 0.25, 0.25]]).log() + 3, None)
    rollout = Rollout(None, torch.tensor([1]), None, torch.tensor([2.0]), torch.tensor([4.0]))
    expected = 2 * math.log(4) + 0.5 * 3**2 - 0.01 * 1.5 * math.log(2)
    assert learner_for(agent="a2c").loss(streams, rollout).item() == pytest.approx(expected)


def test_a_time_limit_bootstraps_from_its_own_last_observation_and_game_over_does_not():
    plain = {"centre_inputs": False, "normalize_advantages": False, "learning_starts_frames": 0}
    learner = learner_for(agent="ppo", discount=0.5, precision="float32", **plain)
    seen, last = CueGames.cues([0, 0]), CueGames.cues([3])
    no, first = np.zeros(2, bool), np.array([True, False])
    learner.observe(seen, learner.act(seen), Step(np.array([5, 1]), no, ~first, first, [], last))
    returns = learner._finish_rollout(torch.full([2], 100.0)).returns
    assert learner._values(last).abs() > 1e-3
    assert returns.tolist() == pytest.approx([1 + 0.5 * learner._values(last).item(), 1], abs=1e-6)
