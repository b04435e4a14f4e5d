"""Methods that alter a patch of what the network sees, and score the change in its streams."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from analysis.maps.grids import interpolation, spread
from analysis.maps.probes import prober
from analysis.questions import Explain, Question
from repro.atari.games import SIDE
from repro.networks import Network, Streams

STRIDE = 5
BLUR_SIGMA = 3.0
MASK_SIGMA = 5.0

_PLACES = np.arange(0, SIDE, STRIDE)
_OFFSETS = torch.arange(SIDE) - torch.from_numpy(_PLACES)[:, None]
_SQUARES = ((_OFFSETS >= 0) & (_OFFSETS < STRIDE)).float()
_GAUSSIANS = torch.exp(-(_OFFSETS**2) / (2 * MASK_SIGMA**2))
_GAUSSIANS[_GAUSSIANS < 1e-8] = 0  # products of the far tails would be denormal, and slow

# (the plain streams [1], the probes' [P], the action to explain [P]) -> two scores for each probe
_Score = Callable[[Streams, Streams, Tensor], tuple[Tensor, Tensor]]


def occlusion(network: Network, question: Question) -> Explain:
    """Zeiler and Fergus (2014): |change| when a 5x5 square of all four frames is black."""

    def score(plain: Streams, probed: Streams, actions: Tensor) -> tuple[Tensor, Tensor]:
        lead = question.lead(probed, actions) - question.lead(plain, actions[:1])
        return (probed.value - plain.value).abs(), lead.abs()

    return _sweep(network, question, _SQUARES, torch.zeros_like, score, _SQUARES)


def blur(network: Network, question: Question) -> Explain:
    """Greydanus et al. (2018): half the squared change when a patch is blurred.

    That is the change in all advantages together, unless the question names an action.
    """

    def score(plain: Streams, probed: Streams, actions: Tensor) -> tuple[Tensor, Tensor]:
        change = probed.advantage - plain.advantage
        if question.action is not None or question.versus is not None:
            change = (question.lead(probed, actions) - question.lead(plain, actions[:1]))[:, None]
        return (probed.value - plain.value) ** 2 / 2, (change**2).sum(dim=-1) / 2

    return _sweep(network, question, _GAUSSIANS, blurred, score, interpolation(_PLACES))


def sarfa(network: Network, question: Question) -> Explain:
    """Puri et al. (2020), on the blur probes. Against one action, only those two take part."""

    def score(plain: Streams, probed: Streams, actions: Tensor) -> tuple[Tensor, Tensor]:
        action, count = int(actions[0]), plain.advantage.shape[-1]
        others = [a for a in range(count) if a != action and question.versus in (None, a)]
        # A softmax over centred advantages equals one over Q, and loses fewer digits.
        scores = sarfa_score(plain.advantage.cpu(), probed.advantage.cpu(), action, others)
        return scores, scores

    return _sweep(network, question, _GAUSSIANS, blurred, score, interpolation(_PLACES))


def sarfa_score(q: Tensor, q_probed: Tensor, action: int, others: list[int]) -> Tensor:
    """The harmonic mean of the action's drop in P = softmax Q and 1 / (1 + KL) over the others.

    Shapes: [1, actions], [P, actions] -> [P]. It is 0 where P rises.
    """
    both = torch.cat([q, q_probed]).double()
    p = both[:, [action, *others]].softmax(dim=-1)[:, 0]
    rest = both[:, others].log_softmax(dim=-1)
    drop = (p[:1] - p[1:]).clamp(min=0)
    similarity = 1 / (1 + (rest[1:].exp() * (rest[1:] - rest[:1])).sum(dim=-1))
    return (2 * drop * similarity / (drop + similarity)).float()


def blurred(frames: Tensor) -> Tensor:
    pixels = np.ascontiguousarray(frames.permute(1, 2, 0).cpu().numpy())
    soft = cv2.GaussianBlur(pixels, (0, 0), BLUR_SIGMA, borderType=cv2.BORDER_REFLECT)
    return torch.from_numpy(soft).permute(2, 0, 1).to(frames.device)


def _sweep(
    network: Network,
    question: Question,
    profiles: Tensor,
    alter: Callable[[Tensor], Tensor],
    score: _Score,
    weights: Tensor,
) -> Explain:
    probe, cells = prober(network, profiles), len(profiles)

    def explain(frames: Tensor) -> tuple[Tensor, Tensor]:
        grids = []
        for one in frames:
            streams = probe(one, alter(one))
            plain, probed = streams.rows(slice(1)), streams.rows(slice(1, None))
            actions = question.actions(plain.advantage).expand(cells * cells)
            grids.append(torch.stack(score(plain, probed, actions)).reshape(2, cells, cells))
        maps = spread(torch.stack(grids), weights)
        return maps[:, 0], maps[:, 1]

    return explain
