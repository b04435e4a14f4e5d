"""One round of training: every game takes a step while the network learns."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from repro.emulators import Step, VectorGames
from repro.hardware import torch_threads, usable_cores
from repro.kernels import denormals_flushed, keep_freed_memory
from repro.qlearning import QLearner
from repro.settings import Settings


def threads_a_side(settings: Settings) -> int:
    """Half of the cores learn, while the other half act, emulate and work out targets."""
    return max(1, (settings.threads or usable_cores()) // 2)


@contextmanager
def rounds(learner: QLearner, games: VectorGames) -> Iterator[Callable[[], Step]]:
    """Give the function that plays one round. Its two sides run at once, in lockstep."""

    def collect() -> Step:
        observations = games.observations
        actions = learner.act(observations)
        step = games.step(actions)
        learner.observe(observations, actions, step)
        learner.prepare()
        return step

    def play_round() -> Step:
        collecting = collector.submit(collect)
        learner.learn()
        step = collecting.result()
        learner.end_round()
        return step

    keep_freed_memory()
    threads = threads_a_side(learner.settings)
    with (
        torch_threads(threads),
        denormals_flushed(),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
        ThreadPoolExecutor(1) as collector,
    ):
        yield play_round
