import copy

import numpy as np
import torch
from toys import TINY, CueGames

from repro import reference
from repro.config.presets import make_settings
from repro.learners import new_network
from repro.optimizers import rmsprop_start
from repro.training.pipeline import PipelinedQLearner
from repro.training.rounds import make_envs, rounds


def test_the_tuned_learner_reaches_the_same_weights_from_the_same_batches():
    settings = make_settings(TINY | {"preset": "paper", "precision": "float32", "batch_size": 32})
    learner = PipelinedQLearner(settings, 6, np.random.default_rng(0))
    first, online, target = (copy.deepcopy(learner.network) for _ in range(3))
    moments = rmsprop_start(list(online.parameters()), settings.optimizer_epsilon)
    learn_from, draw, targets = learner.learn_from, learner.draw, []

    def draw_and_note_the_target(frames):
        targets.append(copy.deepcopy(target))
        return draw(frames)

    def both_learn_from(ids, prepared):
        reference.update(online, targets.pop(0), moments, prepared.batch, settings)
        learn_from(ids, prepared)

    learner.draw, learner.learn_from = draw_and_note_the_target, both_learn_from
    with rounds(learner, make_envs(settings, learner.rng)) as play_round:
        while learner.frames < 400:
            play_round()
            if learner.frames % settings.target_period_frames == 0:
                target.load_state_dict(online.state_dict())
    assert learner.updates == 14
    weights = (network.parameters() for network in (first, online, learner.network))
    for start, plain, tuned in zip(*weights, strict=True):
        assert (tuned - plain).norm() < 0.01 * (plain - start).norm()


def test_the_loop_learns_the_toy_task():
    task = {"preset": "paper", "envs": 1, "discount": 0.7, "final_epsilon": 0.7, "frames": 6000}
    pace = {"batch_size": 8, "target_period_frames": 400, "learning_rate": 1e-3}
    settings, rng = (
        make_settings(TINY | task | pace | {"stream_width": 64}),
        np.random.default_rng(0),
    )
    network = new_network(settings, 3, rng)
    scores = [score for _, score in reference.train(network, CueGames(1, rng), settings, rng)]
    assert len(scores) == 6000 / 8
    q = network(torch.from_numpy(CueGames.cues([0, 1]))).q
    assert q.argmax(dim=1).tolist() == [1, 2]
    np.testing.assert_allclose(q.amax(dim=1).detach(), 0.7, atol=0.2)


def test_it_runs_on_a_real_game(capsys):
    reference.main("breakout", frames="2k")
    assert " frames: " in capsys.readouterr().out
