"""Networks that give a distribution over returns: C51 (Bellemare et al., 2017) and Rainbow.

They come only from other libraries. Q is the mean of an action's distribution, and A is Q less its
mean over actions. V is that mean too, unless the network has a value stream.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from repro.atari.games import STACK
from repro.networks import (
    FEATURES,
    Architecture,
    EncodedNetwork,
    ScalesPixels,
    Streams,
    build_network,
    centre,
    lay_out,
)

# Each convolution's inputs, outputs, size, stride and padding, and then the number of features.
OTHER_ENCODERS: dict[str, tuple[list[tuple[int, int, int, int, int]], int]] = {
    "nature-padded": ([(STACK, 32, 8, 4, 1), (32, 64, 4, 2, 0), (64, 64, 3, 1, 0)], FEATURES),
    # van Hasselt et al. (2019)
    "data-efficient": ([(STACK, 32, 5, 5, 0), (32, 64, 5, 5, 0)], 3 * 3 * 64),
}


def mean_return(logits: Tensor, support: Tensor) -> Tensor:
    """Logits [..., atoms] over the returns `support` [atoms] -> [...]."""
    return (logits.softmax(dim=-1) * support).sum(dim=-1)


def rainbow_streams(value: Tensor, advantage: Tensor, support: Tensor) -> Streams:
    """Hessel et al. (2018) join the streams' logits, [B, atoms] and [B, actions, atoms], by eq. 9.

    V is the mean of the value stream's own distribution, which is the Q of an action with no
    advantage. The softmax mixes the streams, so A depends on both.
    """
    q = mean_return(value[:, None] + advantage - advantage.mean(dim=1, keepdim=True), support)
    return Streams(mean_return(value, support), centre(q), q)


class _OtherEncoder(ScalesPixels):
    """Convolutions other than the paper's, with their features in the same order as its are."""

    def __init__(self, name: str) -> None:
        super().__init__()
        shapes, self.features = OTHER_ENCODERS[name]
        for number, shape in enumerate(shapes, 1):
            self.add_module(f"conv{number}", nn.Conv2d(*shape))
            self.add_module(f"relu{number}", nn.ReLU())

    def forward(self, frames: Tensor) -> Tensor:
        x = (frames - self.mean) * self.scale
        for layer in self.children():
            x = layer(x)
        return x.permute(0, 2, 3, 1).flatten(1)


class _CategoricalNetwork(EncodedNetwork):
    support: Tensor  # the return that each atom stands for

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(replace(architecture, encoder="nature"))
        self.architecture = architecture
        if architecture.encoder != "nature":
            self.encoder = _OtherEncoder(architecture.encoder)
        self.register_buffer("support", torch.zeros(architecture.atoms))
        self._shape = (architecture.action_count, architecture.atoms)


class C51Network(_CategoricalNetwork):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.q = self.stream(architecture.action_count * architecture.atoms)

    def heads(self, features: Tensor) -> Streams:
        return Streams.from_q(mean_return(self.q(features).unflatten(1, self._shape), self.support))


class RainbowNetwork(_CategoricalNetwork):
    """Its noisy layers hold their mean weights, so that the same frames always give the same Q."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.advantage = self.stream(architecture.action_count * architecture.atoms)
        self.value = self.stream(architecture.atoms)

    def heads(self, features: Tensor) -> Streams:
        advantage = self.advantage(features).unflatten(1, self._shape)
        return rainbow_streams(self.value(features), advantage, self.support)


_NETWORKS = {"categorical": C51Network, "categorical-dueling": RainbowNetwork}


def build_any_network(architecture: Architecture) -> EncodedNetwork:
    """Like `build_network`, but also for the networks that are only ever imported."""
    if architecture.heads not in _NETWORKS:
        return build_network(architecture)
    with torch.random.fork_rng(devices=[]):
        return lay_out(_NETWORKS[architecture.heads](architecture))
