"""Running a network on a grid of locally altered copies of one observation.

Probe (i, j) is frames + mask * (altered - frames), with mask = profiles[i] ⊗ profiles[j].
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch import Tensor

from repro.networks import EncodedNetwork, Encoder, Network, Streams, has_nature_encoder
from repro.speed.tuned_layers import tuned

# (frames, altered), both [4, 84, 84] -> the frames' own streams, then the probes', row by row
Probe = Callable[[Tensor, Tensor], Streams]

_BATCH = 29  # probes in one pass, of 290: a deep network's activations then stay in the cache


def prober(network: Network, profiles: Tensor) -> Probe:
    network = tuned(network)
    if isinstance(network, EncodedNetwork) and has_nature_encoder(network):
        return _FoldedProbes(network, profiles)
    return partial(_built_probes, network, profiles)


def _built_probes(network: Network, profiles: Tensor, frames: Tensor, altered: Tensor) -> Streams:
    profiles = profiles.to(frames.device)
    masks = torch.einsum("iy,jx->ijyx", profiles, profiles).flatten(0, 1)[:, None]
    masks = torch.cat([torch.zeros_like(masks[:1]), masks])
    change = altered - frames
    return Streams.joined([network(frames + some * change) for some in masks.split(_BATCH)])


class _FoldedProbes:
    """The same for the paper's encoder, without ever building the probes.

    Its first convolution is linear and the masks are separable, so that layer can be worked out
    for all probes at about a twentieth of its cost.
    """

    def __init__(self, network: EncodedNetwork, profiles: Tensor) -> None:
        self._network, self._encoder = network, cast(Encoder, network.encoder)
        conv = self._encoder.conv1
        self._weight = conv.filters().permute(2, 3, 1, 0).contiguous()  # u v frame out
        self._windows = profiles.to(conv.weight.device).unfold(1, 8, 4)  # probe, cell, tap

    def __call__(self, frames: Tensor, altered: Tensor) -> Streams:
        encoder = self._encoder
        plain = encoder.conv1(frames[None]).permute(0, 2, 3, 1)
        # y, x: the layer's cells. u, v: its taps. i, j: the probes. f: frames. o: outputs.
        patches = (altered - frames).unfold(1, 8, 4).unfold(2, 8, 4)
        by_tap = torch.einsum("fyxuv,uvfo->xvyuo", patches, self._weight)
        by_column = torch.einsum("jxv,xvyuo->yujxo", self._windows, by_tap).contiguous()
        features = [encoder.after_conv1(plain.permute(0, 3, 1, 2).clone())]
        for rows in self._windows.split(3):  # a few rows at a time stay in the cache
            change = torch.einsum("iyu,yujxo->ijyxo", rows, by_column)
            first = torch.add(plain, change, out=change.new_empty(change.shape)).flatten(0, 1)
            features.append(encoder.after_conv1(first.permute(0, 3, 1, 2)))
        return self._network.heads(torch.cat(features))
