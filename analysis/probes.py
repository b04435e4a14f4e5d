"""Running a network on a grid of locally altered copies of one observation."""

import torch
from torch import Tensor

from repro.kernels import tuned
from repro.networks import Network, Streams


class Prober:
    """Probe (i, j) is frames + mask * (altered - frames), with mask = profiles[i] ⊗ profiles[j].

    The first convolution is linear and the masks are separable, so that layer is worked out for
    all probes at about a twentieth of its cost, and the probes themselves are never built.
    """

    def __init__(self, network: Network, profiles: Tensor) -> None:
        self._network = tuned(network)
        conv = self._network.encoder.conv1
        self._weight = conv.filters().permute(2, 3, 1, 0).contiguous()  # u v frame out
        self._windows = profiles.to(conv.weight.device).unfold(1, 8, 4)  # probe, cell, tap

    def __call__(self, frames: Tensor, altered: Tensor) -> tuple[Streams, Streams]:
        """For frames [4, 84, 84]: their own streams [1], and those of the probes, row by row."""
        encoder = self._network.encoder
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
        streams = self._network.heads(torch.cat(features))
        return Streams(*(part[:1] for part in streams)), Streams(*(part[1:] for part in streams))
