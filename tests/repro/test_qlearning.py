import weakref

import numpy as np
import pytest
import torch
from toys import TINY, CueGames, same_weights

from repro.atari.vector import Step
from repro.config.presets import make_settings
from repro.qlearning import Prepared, QLearner
from repro.replay import Batch
from repro.training.pipeline import PipelinedQLearner
from repro.training.rounds import rounds

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


def learner_for(**choices):
    return PipelinedQLearner(make_settings({**TINY, **choices}), 3, np.random.default_rng(0))


def play(learner, frames):
    with rounds(learner, CueGames(learner.settings.envs, learner.rng)) as play_round:
        while learner.frames < frames:
            play_round()
    return learner


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(
    "choices",
    [
        {"agent": "dueling"},
        {"agent": "dqn"},
        {"agent": "ddqn", "precision": "float32"},
        {"agent": "dueling", "prioritized": True},
        {"agent": "dueling", "preset": "paper", "learning_rate": 1e-3},
    ],
    ids=str,
)
def test_each_agent_learns_the_toy_task(choices, device):
    task = {"discount": 0.7, "n_step": 1, "final_n_step": 1, "final_epsilon": 0.7, "envs": 8}
    pace = {"batch_size": 16, "update_period_frames": 32, "target_period_frames": 640}
    # The rate falls, so that the last Q-values do not depend on the noise of the last updates.
    pace |= {"final_learning_rate": 5e-5, "anneal_start_frames": 5000, "anneal_end_frames": 10_000}
    where = {"device": device, "compile": device == "cuda"}
    learner = play(learner_for(**task, **pace, **choices, stream_width=64, **where), 10_000)
    q = learner.network(torch.from_numpy(CueGames.cues([0, 1])).to(device)).q.detach().cpu()
    np.testing.assert_allclose(q, [[0, 0.7, 0], [0, 0, 0.7]], atol=0.12)


@pytest.mark.parametrize("envs", [1, 4, 16])
def test_updates_and_target_copies_do_not_depend_on_the_envs(envs, monkeypatch):
    learner = learner_for(envs=envs, n_step=1, final_n_step=1, learning_starts_frames=256)
    copies, copy_to = [], learner.weights.copy_to
    monkeypatch.setattr(learner.weights, "copy_to", lambda n: (copies.append(n), copy_to(n)))
    play(learner, 640)
    learner.learn()  # what the last round readied
    assert learner.updates == (640 - 256) / 16
    assert sum(network is learner.target for network in copies) == 640 / 64


def test_the_target_stands_still_between_copies():
    learner = play(learner_for(target_period_frames=400), 400)
    assert same_weights(learner.target, learner.weights.online)
    copied = learner.target.value.output.bias.clone()
    play(learner, 480)
    assert torch.equal(learner.target.value.output.bias, copied)
    assert not torch.equal(learner.weights.online.value.output.bias, copied)
    assert same_weights(learner.actor, learner.weights.online)


def test_the_replay_is_freed_with_its_learner():
    learner = play(learner_for(), 400)
    replay = weakref.ref(learner.replay)
    del learner
    assert replay() is None


def prepared(rewards, q_target_t):
    frames = torch.from_numpy(CueGames.cues([0, 1]))
    batch = Batch(frames, torch.tensor([0, 1]), torch.tensor(rewards), torch.full([2], 0.5), frames)
    return Prepared(batch, torch.tensor([q_target_t] * 2), None, None)


@pytest.mark.parametrize(
    ("agent", "loss", "expected"),
    [
        ("dqn", "squared", (5.5**2 + 2**2) / 2),
        ("ddqn", "squared", (3.5**2 + 0**2) / 2),
        ("dqn", "huber", 5.0 + 1.5),
    ],
)
def test_the_loss_by_hand(agent, loss, expected):
    learner = learner_for(agent=agent, loss=loss)
    with torch.no_grad():
        learner.weights.online.q.output.weight.zero_()
        learner.weights.online.q.output.bias.copy_(torch.tensor([0.0, 1.0, 2.0]))
    # Online Q is (0, 1, 2) everywhere. The target's max is 8; at the online argmax it is 4.
    assert learner.loss(prepared([1.5, -1.0], [0.0, 8.0, 4.0]))[0].item() == expected


def test_the_rescale_touches_only_the_encoders_training_gradient():
    gradients = []
    for rescale in (False, True):
        learner = learner_for(rescale_gradient=rescale, precision="float32")
        online = learner.weights.online
        layers = [online.encoder.conv3.weight, online.value.hidden.weight]
        trained = torch.autograd.grad(learner.loss(prepared([1.0, 1.0], [0.0] * 3))[0], layers)
        frames = torch.from_numpy(CueGames.cues([0])).float().requires_grad_()
        gradients.append([*trained, *torch.autograd.grad(learner.network(frames).value, frames)])
    for plain, rescaled, factor in zip(*gradients, [2**-0.5, 1, 1], strict=True):
        assert (rescaled - factor * plain).norm() < 1e-4 * plain.norm()


@pytest.mark.parametrize(("agent", "stream"), [("dueling", "advantage"), ("dqn", "q")])
def test_the_gain_scales_the_advantages_gradient_below_the_output_layer(agent, stream):
    def gradients(gain, objective):
        online = learner_for(agent=agent, advantage_gain=gain, precision="float32").weights.online
        streams = online(torch.from_numpy(CueGames.cues([0])))
        layers = [online.encoder.conv3.weight, online.get_parameter(f"{stream}.output.weight")]
        return torch.autograd.grad(objective(streams), layers)

    below, output = gradients(7, lambda streams: streams.q[0, 1])
    stressed, _ = gradients(1, lambda streams: streams.value[0] + 7 * streams.advantage[0, 1])
    assert (below - stressed).norm() < 1e-4 * stressed.norm()
    assert torch.equal(output, gradients(1, lambda streams: streams.q[0, 1])[1])


@pytest.mark.parametrize(("on", "expected"), [(True, (1, 0)), (False, (7, 0.5))])
def test_reward_clipping_and_lost_lives(on, expected):
    learner = learner_for(envs=1, clip_rewards=on, life_loss_terminal=on)
    yes, no = np.array([True]), np.array([False])
    for _ in range(2):
        learner.observe(CueGames.cues([0]), np.array([0]), Step(np.array([7]), yes, no, no, []))
    batch = learner.replay.batch(np.array([0]), 1, 0.5)
    assert (batch.r_t.item(), batch.discount_t.item()) == expected


def test_importance_weights_scale_the_loss_and_errors_become_priorities():
    learner = learner_for(agent="dqn", prioritized=True)
    with torch.no_grad():
        learner.weights.online.q.output.weight.zero_()
        learner.weights.online.q.output.bias.copy_(torch.tensor([0.0, 1.0, 2.0]))
    ranked = prepared([1.5, -5.0], [0.0, 8.0, 4.0])._replace(importance=torch.tensor([0.5, 1.0]))
    assert learner.loss(ranked)[0].item() == (0.5 * 5.5**2 + 2**2) / 2
    learner.learn_from(np.array([7, 9]), ranked)
    assert learner._errors[0][1].tolist() == [5.5, 2]


def test_the_plain_learner_takes_its_updates_as_they_fall_due():
    learner = QLearner(make_settings(TINY | {"n_step": 1}), 3, np.random.default_rng(0))
    play(learner, 480).learn()
    assert learner.updates == (480 - 160) / 16
    assert learner.target.encoder.conv1.mean.equal(learner.network.encoder.conv1.mean)
    assert learner.network.encoder.conv1.mean.any()
