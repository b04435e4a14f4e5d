import threading

import numpy as np
import pytest
import torch
from toys import TINY, CueGames, random_agent

import repro
from repro.agents.policies import Policy
from repro.config.presets import make_settings
from repro.evaluation import play_episodes
from repro.training.pipeline import PipelinedQLearner
from repro.training.rounds import rounds


@pytest.fixture
def threads_that_compute():
    seen = set()
    with torch.nn.modules.module.register_module_forward_pre_hook(
        lambda *_: seen.add(threading.get_ident())
    ):
        yield seen


@pytest.mark.parametrize(("device", "threads"), [("cpu", 2), ("mps", 1)])
def test_only_a_cpu_trains_on_two_threads(threads_that_compute, monkeypatch, device, threads):
    learner = PipelinedQLearner(make_settings(TINY), 3, np.random.default_rng(0))
    with monkeypatch.context() as patch:
        patch.setattr(learner, "device", torch.device(device))
        playing = rounds(learner, CueGames(2, learner.rng))
        play_round = playing.__enter__()
    while learner.updates < 3:
        play_round()
    playing.__exit__(None, None, None)
    assert len(threads_that_compute) == threads


@pytest.mark.parametrize(("device", "threads"), [("cpu", 2), ("mps", 1)])
def test_mps_is_evaluated_from_one_thread(threads_that_compute, monkeypatch, device, threads):
    policy = Policy(random_agent("breakout", max_noops=0, max_episode_frames=200))
    monkeypatch.setattr(repro.Agent, "device", torch.device(device))
    monkeypatch.setattr(repro.Agent, "streams", lambda _, seen: policy(seen)[0])
    play_episodes(policy, 2, seed=0, threads=2, progress=False)
    assert len(threads_that_compute) == threads


def test_the_updates_that_outlast_the_collecting_get_all_cores_and_keep_their_order():
    def play(threads):
        choices = {"preset": "paper", "envs": 16, "threads": threads}
        learner = PipelinedQLearner(make_settings(TINY | choices), 3, np.random.default_rng(0))
        taken = []
        learner.learn_from = lambda ids, _: taken.append((torch.get_num_threads(), ids.tolist()))
        with rounds(learner, CueGames(16, learner.rng)) as play_round:
            while learner.frames < 640:
                play_round()
        return zip(*taken[-8:], strict=True)

    (_, alone), (cores, shared) = play(1), play(2)
    assert cores == (1, 1, 2, 2) * 2
    assert shared == alone
