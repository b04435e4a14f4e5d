"""How fast settings train on this machine, from a short trial."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from repro.atari.games import FRAMES_PER_STEP
from repro.config.settings import Settings
from repro.training.rounds import make_envs, make_learner, rounds

_WARM_UP_FRAMES = 4096
_STEPS_A_CALL = 256


def steady_training(settings: Settings) -> Callable[[], float]:
    """A function that trains a little, with exploration over, and returns the steps taken."""
    settings = replace(
        settings, learning_starts_frames=_WARM_UP_FRAMES, epsilon_decay_frames=1, stagger_frames=0
    )
    rng = np.random.default_rng(0)
    learner = make_learner(settings, rng)
    envs = make_envs(settings, rng)
    on_policy = learner.replay is None
    count = settings.rollout_steps if on_policy else max(1, _STEPS_A_CALL // settings.envs)

    def work() -> float:
        with rounds(learner, envs) as play_round:
            return sum(len(play_round().rewards) for _ in range(count))

    while not learner.updates and learner.frames < 4 * _WARM_UP_FRAMES:
        work()
    return work


def frames_per_core_second(settings: Settings, seconds: float = 1.5) -> float:
    """By processor time, so it holds for a run that has one core to itself."""
    work, steps = steady_training(replace(settings, threads=1, compile=False)), 0.0
    started = time.process_time()
    while (spent := time.process_time() - started) < seconds:
        steps += work()
    return FRAMES_PER_STEP * steps / spent
