"""One round of training: every game takes a step while the network learns."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch

from repro.atari.vector import Step, VectorEmulator
from repro.config.settings import Settings
from repro.learners import Learner
from repro.speed.tuned_layers import denormals_flushed, keep_freed_memory
from repro.system.hardware import torch_threads, usable_cores


def training_games(settings: Settings, rng: np.random.Generator) -> VectorEmulator:
    return VectorEmulator(settings.rules(), settings.envs, rng, _cores(settings))


def _cores(settings: Settings) -> int:
    return settings.threads or usable_cores()


def _threads_a_side(learner: Learner) -> int:
    """Where learning overlaps play, half of the cores learn, while the other half work out
    targets and act. Otherwise each has them all in turn."""
    cores = _cores(learner.settings)
    return max(1, cores // 2) if learner.overlaps else cores


@contextmanager
def rounds(learner: Learner, games: VectorEmulator) -> Iterator[Callable[[], Step]]:
    """Give the function that plays one round."""

    def collect() -> Step:
        # The emulators come last: they alone can spread to the cores that have finished learning.
        learner.prepare()
        observations = games.observations
        actions = learner.act(observations)
        step = games.step(actions)
        learner.observe(observations, actions, step)
        return step

    def side_by_side() -> Step:
        collecting = collector.submit(collect)
        learner.learn()
        step = collecting.result()
        learner.end_round()
        return step

    def in_flight() -> Step:
        # A card and the emulators both work in the background, so one thread keeps both busy.
        observations = games.observations
        actions = learner.act(observations)
        games.send(actions)
        learner.learn()
        learner.prepare()
        step = games.receive()
        learner.observe(observations, actions, step)
        learner.end_round()
        return step

    def in_turn() -> Step:
        step = collect()
        learner.end_round()
        return step

    on_card = learner.device.type == "cuda"
    keep_freed_memory()
    with (
        torch_threads(1 if on_card else _threads_a_side(learner)),
        denormals_flushed(),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
        ThreadPoolExecutor(1) as collector,
    ):
        overlapped = in_flight if on_card else side_by_side
        yield overlapped if learner.overlaps else in_turn
