"""One round of training: every environment takes a step while the network learns."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np
import torch

from repro.actor_critic import ActorCritic
from repro.atari.emulator import action_names
from repro.atari.games import FRAMES_PER_STEP
from repro.atari.resumable import ResumableEmulator
from repro.atari.vector import Step, VectorEmulator
from repro.config.settings import Settings
from repro.learners import Learner
from repro.speed.runtime import denormals_flushed, keep_freed_memory
from repro.system.hardware import torch_threads, usable_cores
from repro.training.pipeline import PipelinedQLearner

_LEARNERS = {"q-learning": PipelinedQLearner, "actor-critic": ActorCritic}


def make_learner(settings: Settings, rng: np.random.Generator) -> Learner:
    return _LEARNERS[settings.kind.learner](settings, len(action_names(settings.rules())), rng)


def make_envs(settings: Settings, rng: np.random.Generator) -> ResumableEmulator:
    stagger_steps = settings.stagger_frames // FRAMES_PER_STEP
    return ResumableEmulator(settings.rules(), settings.envs, rng, _cores(settings), stagger_steps)


def _cores(settings: Settings) -> int:
    return settings.threads or usable_cores()


@contextmanager
def rounds(learner: Learner, envs: VectorEmulator) -> Iterator[Callable[[], Step]]:
    """Give the function that plays one round."""
    # On a CPU, half of the cores learn while the other half prepare batches and act, and then all
    # of them share the updates that are left. A GPU works in the background, as the emulators do,
    # so there one thread keeps both busy.
    two_threads = isinstance(learner, PipelinedQLearner) and learner.device.type == "cpu"

    def collect() -> Step:
        if two_threads:  # first, because only the emulators can spread to a core that has finished
            learner.prepare()
        observations = envs.observations
        actions = learner.act(observations)
        envs.send(actions)
        if not two_threads:
            learner.learn()
            learner.prepare()
        step = envs.receive()
        learner.observe(observations, actions, step)
        return step

    def play_round() -> Step:
        if two_threads:
            assert isinstance(learner, PipelinedQLearner)
            collecting = collector.submit(collect)
            unfinished = learner.start_learning()
            step = collecting.result()
            if unfinished:
                with torch_threads(cores) if cores > 1 else nullcontext():
                    learner.learn()
        else:
            step = collect()
        learner.end_round()
        return step

    cores = _cores(learner.settings) if learner.device.type == "cpu" else 1
    keep_freed_memory()
    with (
        torch_threads(max(1, cores // 2) if two_threads else cores),
        denormals_flushed(),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
        ThreadPoolExecutor(1) as collector,
    ):
        yield play_round
