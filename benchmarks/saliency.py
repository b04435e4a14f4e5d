"""Maps for both streams, each method beside its usual implementation; then a whole video."""

import copy
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from captum.attr import Occlusion, Saliency
from scipy.ndimage import gaussian_filter
from torch import Tensor

import analysis
import repro
from benchmarks.timing import Work, fastest, race, ratio, report
from repro.agents.agent import Agent
from repro.atari.games import STEPS_PER_SECOND, Game, game_title
from repro.networks import Network

AGENT = "enduro-dueling"
_VIDEO_STEPS = 900


def _with_captum(network: Network, frames: Tensor, attribute: Callable[..., Tensor]) -> float:
    with torch.no_grad():
        greedy = network(frames).advantage.argmax(dim=1)
    attribute(lambda x: network(x).value, frames, None)
    attribute(lambda x: network(x).advantage, frames, greedy)
    return len(frames)


def _gradient(forward: Callable[[Tensor], Tensor], frames: Tensor, target: Tensor | None) -> Tensor:
    return Saliency(forward).attribute(frames.clone().requires_grad_(), target=target)


def _occlusion(
    probes: int, forward: Callable[[Tensor], Tensor], frames: Tensor, target: Tensor | None
) -> Tensor:
    square = (4, 5, 5)
    return Occlusion(forward).attribute(
        frames, square, square, target=target, perturbations_per_eval=probes
    )


@torch.no_grad()
def _blur_one_probe_a_call(network: Network, frames: Tensor) -> float:
    """As Greydanus et al. published it: a new mask, blur and pass for each probe of each stream."""
    pixels = frames[0].numpy()
    for stream in ("value", "advantage"):
        plain = getattr(network(frames), stream)
        for y in range(0, 84, 5):
            for x in range(0, 84, 5):
                point = np.zeros((84, 84), np.float32)
                point[y, x] = 1
                mask = gaussian_filter(point, 5)
                mask /= mask.max()
                probe = pixels * (1 - mask) + gaussian_filter(pixels, (0, 3, 3)) * mask
                changed = getattr(network(torch.from_numpy(probe)[None]), stream)
                float(((changed - plain) ** 2).sum() / 2)
    return 1


def _objects(seconds: float) -> None:
    """The cost follows the number of objects, so a maze is timed beside the road."""
    agent = repro.load_agent(AGENT, "cpu")
    for game in ("enduro", "ms_pacman"):  # both have nine actions
        with analysis.record(replace(agent, game=Game(game)), 32, start=200, method=None) as clip:
            work = partial(_maps, agent, clip["observations"], "objects")
        rates = race({game: work}, seconds / 2)[game]
        speed = ratio(rates, [STEPS_PER_SECOND] * len(rates))
        report(f"objects, {game_title(game)}", rates, "frames/s", f"{speed} game speed")


def _maps(agent: Agent, observations: np.ndarray, method: str) -> float:
    return len(analysis.saliency(agent, observations, method).advantage)


def run(seconds: float) -> None:
    agent = repro.load_agent(AGENT, "cpu")
    with analysis.record(agent, 256, start=200, method=None) as recording:
        observations = recording["observations"]
    frames = torch.from_numpy(observations).float()
    network = copy.deepcopy(agent.network).to(memory_format=torch.contiguous_format)
    captum = partial(_with_captum, network)

    def ours(method: str, count: int) -> Work:
        return partial(_maps, agent, observations[:count], method)

    def compare(method: str, count: int, *peer_settings: dict[str, Work]) -> None:
        peers = {(name := fastest(each, seconds / 4)): each[name] for each in peer_settings}
        rates = race({method: ours(method, count), **peers}, seconds / 2)
        report(method, rates[method], "frames/s")
        for name in peers:
            report(f"  {name}", rates[name], "frames/s", ratio(rates[method], rates[name]))

    print(f"Maps for both streams of {AGENT}")
    compare(
        "jacobian",
        256,
        {"Captum, frame by frame": partial(captum, frames[:1], _gradient)},
        {f"Captum, batch {n}": partial(captum, frames[:n], _gradient) for n in (32, 64, 256)},
    )
    compare("blur", 16, {"one probe a call": partial(_blur_one_probe_a_call, network, frames[:1])})
    compare(
        "occlusion",
        16,
        {
            f"Captum, {n} frames, {probes} probes a call": partial(
                captum, frames[:n], partial(_occlusion, probes)
            )
            for n, probes in ((1, 64), (1, 289), (8, 16))
        },
    )
    _objects(seconds)
    with tempfile.TemporaryDirectory() as folder:

        def video() -> float:
            analysis.saliency_video(agent, Path(folder, "clip.mp4"), steps=_VIDEO_STEPS)
            return _VIDEO_STEPS

        rates = race({"video": video}, seconds, turns=3)["video"]
    note = f"{ratio(rates, [STEPS_PER_SECOND] * len(rates))} game speed"
    report("Jacobian video, emulator to mp4", rates, "steps/s", note)
