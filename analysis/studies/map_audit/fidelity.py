"""Tests of a saliency map, after Huber et al. (2022) and Adebayo et al. (2018)."""

import copy
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch

from analysis.maps.attribution import saliency
from analysis.maps.layers import calls
from analysis.maps.methods import find_method
from repro.agents.agent import Agent
from repro.atari.games import SIDE
from repro.networks import EncodedNetwork

StreamMaps = dict[str, np.ndarray]  # by stream, each [B, 84, 84]


def maps_for(
    agent: Agent, observations: np.ndarray, method: str, actions: np.ndarray, seed: int
) -> StreamMaps:
    """Each observation's own action is explained, which a scrambled agent might not choose."""
    chosen = find_method(method)
    maps = np.zeros((2, len(observations), SIDE, SIDE), np.float32)
    for action in np.unique(actions):
        rows, asked = actions == action, None if chosen.all_actions else int(action)
        value, maps[1, rows] = saliency(agent, observations[rows], method, action=asked, seed=seed)
        maps[0, rows] = 0 if value is None else value
    return dict(zip(chosen.streams, maps[-len(chosen.streams) :], strict=True))


def insertion_curves(
    agent: Agent,
    observation: np.ndarray,
    saliency_map: np.ndarray,
    fill: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """V, and the greedy action's A, as 84 pixels a step are restored, most salient first. [85]"""
    shuffled = rng.permutation(SIDE * SIDE)  # ties must not fall in reading order
    order = shuffled[np.argsort(-saliency_map.ravel()[shuffled], kind="stable")]
    ranks = np.argsort(order).reshape(SIDE, SIDE)
    restored = ranks < SIDE * np.arange(SIDE + 1)[:, None, None, None]
    value, advantage, _ = agent.streams(fill + restored * (observation - fill))  # exact modulo 256
    greedy = advantage[-1].argmax()
    return {"value": value.cpu().numpy(), "advantage": advantage[:, greedy].cpu().numpy()}


def stages(agent: Agent) -> dict[str, list[str]]:
    """The layers with weights, from the output down. Those side by side make one stage."""
    grouped: dict[str, list[str]] = {}
    for name, layer, *_ in reversed(calls(agent.network)):
        if any(True for _ in layer.parameters()):
            stage = name.removeprefix("module.")
            if isinstance(agent.network, EncodedNetwork):
                stage = name.split(".")[-1].removeprefix("critic_")
            grouped.setdefault(stage, []).append(name)
    return grouped


def scrambled(agent: Agent, layers: Iterable[str], seed: int) -> Agent:
    """A copy in which these layers' weights are drawn anew, at their present size."""
    network, generator = copy.deepcopy(agent.network), torch.Generator().manual_seed(seed)
    for name in layers:
        for weight in network.get_submodule(name).parameters():
            size = weight.detach().square().mean().sqrt().item()
            weight.detach().copy_(size * torch.randn(weight.shape, generator=generator))
    return replace(agent, network=network)


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r between maps [B, 84, 84], and 0 where either is blank. [B]

    Ranks would be ruled by the many pixels near zero, which no picture shows.
    """
    a, b = (maps.reshape(len(maps), -1).astype(np.float64) for maps in (first, second))
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    size = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return (a * b).sum(axis=1) / np.where(size > 0, size, np.inf)
