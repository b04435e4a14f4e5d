"""The public functions that have no command, on a small and a ten-times input."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np
import torch
from torch import nn

import analysis
import repro
from benchmarks.timing import race
from repro.atari.games import OBSERVATION_SHAPE
from repro.networks import build_network
from repro.returns import gae


def _calls(scale: int) -> Iterator[tuple[str, Callable[[], object]]]:
    agent, rng = repro.load_agent("pong-dueling"), np.random.default_rng(0)
    width, count, steps = 512 * scale, 32 * scale, 50 * scale
    wide = build_network(replace(agent.network.architecture, stream_width=width))
    file = f"{width}.safetensors"
    yield "save_agent, 512 units", partial(repro.save_agent, replace(agent, network=wide), file)
    yield "load_agent, 512 units", partial(repro.load_agent, file)
    inputs = int(np.prod(OBSERVATION_SHAPE))
    module = nn.Sequential(nn.Flatten(), nn.Linear(inputs, count), nn.Linear(count, 6))
    yield "agent_from_module, 32 units", partial(repro.agent_from_module, module, "pong")
    observations = rng.integers(256, size=(count, *OBSERVATION_SHAPE), dtype=np.uint8)
    yield "agent.streams, 32 frames", partial(agent.streams, observations)
    yield "saliency, 32 frames", partial(analysis.saliency, agent, observations)
    yield "record and save, 50 steps", partial(_record, agent, steps)
    yield "load_recording, 50 steps", partial(_load, steps)
    seeds = range(scale)
    yield "plan_sweep, 57 runs", partial(repro.plan_sweep, ["atari57"], ["dqn"], seeds, "sweep")
    values, ends = torch.rand(1000 * scale, 16), torch.rand(1000 * scale, 16) < 0.01
    yield "gae, 1,000 steps", partial(gae, values, values, values, ends, ends, 0.99, 0.95)


def _record(agent: repro.Agent, steps: int) -> None:
    with analysis.record(agent, steps) as recording:
        recording.save(f"{steps}.npz")


def _load(steps: int) -> None:
    with analysis.load_recording(f"{steps}.npz") as recording:
        recording["observations"].max()


def _once(call: Callable[[], object]) -> float:
    call()
    return 1


def run(seconds: float) -> None:
    print("Each function: small, and ten times the size")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for (name, small), (_, large) in zip(_calls(1), _calls(10), strict=True):
            sizes = {"small": partial(_once, small), "large": partial(_once, large)}
            times = [1000 / median(rates) for rates in race(sizes, seconds / 10, 3).values()]
            print(f"  {name:<32}{times[0]:9.1f} ms{times[1]:9.1f} ms{times[1] / times[0]:6.1f}x")
