"""The networks: the encoder θ of Wang et al. (2016), then one stream, two, or an actor-critic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from repro.atari.games import OBSERVATION_SHAPE, STACK
from repro.config.kinds import Heads
from repro.config.plugin_contracts import checked_aggregator, checked_encoder
from repro.system.errors import UserError

FEATURES = 7 * 7 * 64
MAX_STREAM_WIDTH = 16_384


def aggregate_naive(value: Tensor, advantage: Tensor) -> Tensor:
    """Eq. 7, Q = V + A. Shapes: [B, 1], [B, actions] -> [B, actions]."""
    return value + advantage


def aggregate_max(value: Tensor, advantage: Tensor) -> Tensor:
    """Eq. 8, Q = V + A - max A."""
    return value + (advantage - advantage.amax(dim=-1, keepdim=True))


def aggregate_mean(value: Tensor, advantage: Tensor) -> Tensor:
    """Eq. 9, Q = V + A - mean A."""
    return value + centre(advantage)


AGGREGATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "naive": aggregate_naive,
    "max": aggregate_max,
    "mean": aggregate_mean,
}


def centre(per_action: Tensor) -> Tensor:
    """Subtract the mean over actions, never over the batch."""
    return per_action - per_action.mean(dim=-1, keepdim=True)


class Streams(NamedTuple):
    """What every network gives: value [B], centred advantage [B, actions] and Q [B, actions].

    An actor-critic's `advantage` is its centred logits. They are not in reward units: it has no Q.
    """

    value: Tensor
    advantage: Tensor
    q: Tensor | None

    @classmethod
    def from_q(cls, q: Tensor) -> "Streams":
        """Any Q splits exactly into V = mean Q and A = Q - mean Q."""
        return cls(q.mean(dim=-1), centre(q), q)

    @classmethod
    def joined(cls, parts: Sequence["Streams"]) -> "Streams":
        value, advantage, q = zip(*parts, strict=True)
        return cls(torch.cat(value), torch.cat(advantage), None if q[0] is None else torch.cat(q))

    def rows(self, rows: slice) -> "Streams":
        q = None if self.q is None else self.q[rows]
        return Streams(self.value[rows], self.advantage[rows], q)


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build a network again."""

    action_count: int
    heads: Heads = "dueling"
    aggregator: str = "mean"
    stream_width: int = 512
    shared_bias: bool = False
    zero_sum_filters: bool = False
    encoder: str = "nature"
    atoms: int = 1  # the size of a categorical head's distribution

    def __post_init__(self) -> None:
        if not (
            1 <= self.action_count <= 18
            and 1 <= self.stream_width <= MAX_STREAM_WIDTH
            and 1 <= self.atoms <= 1000
            and self.heads in get_args(Heads)
        ):
            raise UserError(f"No such network can be built: {self}.")


class ScalesPixels(nn.Module):
    """A module that takes pixels from 0 to 255, and works on (pixels - mean) * scale."""

    mean: Tensor
    scale: Tensor

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.register_buffer("mean", torch.zeros(1, *OBSERVATION_SHAPE))
        self.register_buffer("scale", torch.tensor(1 / 255))

    def centre_on(self, frames: Tensor) -> None:
        """Take the mean and scale from frames [N, 84, 84] of random play."""
        frames = frames.float()
        mean = frames.mean(dim=0).round()  # whole numbers subtract exactly in bfloat16
        self.mean.copy_(mean.expand_as(self.mean))
        self.scale.fill_(1 / max(16.0, 2 * float((frames - mean).std())))


class InputConv(ScalesPixels, nn.Conv2d):
    """The paper's first convolution, together with the scaling of its input."""

    def __init__(self, zero_sum: bool = False) -> None:
        super().__init__(STACK, 32, kernel_size=8, stride=4)
        self.zero_sum = zero_sum

    def filters(self) -> Tensor:
        """The weights that meet the pixels. Scaling them is cheaper than scaling a batch.

        Filters that sum to zero do not answer to a change of background, such as Enduro's snow,
        which would otherwise swamp the small things that matter.
        """
        level = self.weight.mean(dim=(1, 2, 3), keepdim=True) if self.zero_sum else 0
        return (self.weight - level) * self.scale

    def forward(self, frames: Tensor) -> Tensor:
        dtype = self.weight.dtype
        centred = frames.to(dtype, copy=True).sub_(self.mean.to(dtype))
        return self.convolve(centred, self.filters())

    def convolve(self, inputs: Tensor, filters: Tensor) -> Tensor:
        return F.conv2d(inputs, filters, self.bias, self.stride)


class Encoder(nn.Module):
    """θ: frames [B, 4, 84, 84] -> features [B, 3136], in row, column, channel order."""

    features = FEATURES

    def __init__(self, zero_sum_filters: bool) -> None:
        super().__init__()
        self.conv1, self.relu1 = InputConv(zero_sum_filters), nn.ReLU()
        self.conv2, self.relu2 = nn.Conv2d(32, 64, kernel_size=4, stride=2), nn.ReLU()
        self.conv3, self.relu3 = nn.Conv2d(64, 64, kernel_size=3), nn.ReLU()

    def forward(self, frames: Tensor) -> Tensor:
        return self.after_conv1(self.conv1(frames))

    def after_conv1(self, x: Tensor) -> Tensor:
        x = self.relu2(self.conv2(self.relu1(x)))
        x = self.relu3(self.conv3(x))
        return x.permute(0, 2, 3, 1).flatten(1)  # no copy when channels are last


class PluginEncoder(ScalesPixels):
    """A user's own θ. It gets scaled frames, and its output is flattened into features."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.module, self.features = checked_encoder(name)

    def forward(self, frames: Tensor) -> Tensor:
        # Contiguous, because many modules flatten with `view`.
        return self.module(((frames - self.mean) * self.scale).contiguous()).flatten(1)


class Stream(nn.Module):
    """Features -> one hidden layer -> outputs."""

    def __init__(self, features: int, width: int, outputs: int, shared_bias: bool = False) -> None:
        super().__init__()
        self.hidden, self.relu = nn.Linear(features, width), nn.ReLU()
        self.output = nn.Linear(width, outputs)
        if shared_bias:
            self.output.bias = nn.Parameter(self.output.bias.detach()[:1].clone())

    def units(self, features: Tensor) -> Tensor:
        return self.relu(self.hidden(features)).to(self.output.weight.dtype)

    def forward(self, features: Tensor) -> Tensor:
        return self.output(self.units(features))


class Network(nn.Module):
    """Frames [B, 4, 84, 84], from 0 to 255 -> `Streams`."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture


class EncodedNetwork(Network):
    """An encoder with heads on top. A subclass says how features become streams."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.encoder: Any = (
            Encoder(architecture.zero_sum_filters)
            if architecture.encoder == "nature"
            else PluginEncoder(architecture.encoder)
        )

    def stream(self, outputs: int, shared_bias: bool = False) -> Stream:
        return Stream(self.encoder.features, self.architecture.stream_width, outputs, shared_bias)

    def heads(self, features: Tensor) -> Streams:
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Streams:
        return self.heads(self.encoder(frames))

    def ranking(self, frames: Tensor) -> Tensor:
        """Scores [B, actions] that rank each state's actions as Q does, which is all that an
        argmax needs."""
        return self(frames).q


class DuelingNetwork(EncodedNetwork):
    """The advantage stream α and the value stream β, joined by an aggregator."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.advantage = self.stream(architecture.action_count, architecture.shared_bias)
        self.value = self.stream(1)
        name = architecture.aggregator
        self.aggregate = AGGREGATORS.get(name) or checked_aggregator(
            name, architecture.action_count
        )

    def heads(self, features: Tensor) -> Streams:
        value, advantage = self.value(features), self.advantage(features)
        return Streams(value.squeeze(-1), centre(advantage), self.aggregate(value, advantage))

    def ranking(self, frames: Tensor) -> Tensor:
        # The paper's aggregators add the same amount to every action, so V need not be computed.
        if self.architecture.aggregator in AGGREGATORS:
            return self.advantage(self.encoder(frames))
        return super().ranking(frames)


class SingleStreamNetwork(EncodedNetwork):
    """Regular DQN. Its value and advantage are derived: V = mean Q and A = Q - mean Q."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.q = self.stream(architecture.action_count, architecture.shared_bias)

    def heads(self, features: Tensor) -> Streams:
        return Streams.from_q(self.q(features))


class ActorCriticNetwork(EncodedNetwork):
    """A policy and a critic on one hidden layer (Mnih et al., 2016)."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.policy = self.stream(architecture.action_count)
        self.critic_output = nn.Linear(architecture.stream_width, 1)

    def heads(self, features: Tensor) -> Streams:
        units = self.policy.units(features)
        value, logits = self.critic_output(units), self.policy.output(units)
        return Streams(value.squeeze(-1), centre(logits), None)


_NETWORKS: dict[Heads, type[EncodedNetwork]] = {
    "dueling": DuelingNetwork,
    "single": SingleStreamNetwork,
    "actor-critic": ActorCriticNetwork,
}


def build_network(architecture: Architecture) -> EncodedNetwork:
    """A network whose weights are yet to be drawn or loaded. Torch's random state is left alone."""
    with torch.random.fork_rng(devices=[]):
        return lay_out(_NETWORKS[architecture.heads](architecture))


def has_nature_encoder(network: nn.Module) -> bool:
    """Whether the encoder is exactly the paper's, the only one that speed tricks are right for."""
    return isinstance(network, EncodedNetwork) and type(network.encoder) is Encoder


def lay_out[NetworkT: nn.Module](network: NetworkT) -> NetworkT:
    """Store the paper's filters with channels last, which is faster to convolve."""
    if has_nature_encoder(network):
        network.to(memory_format=torch.channels_last)
    return network


def initialise(network: nn.Module, scheme: str, generator: torch.Generator) -> None:
    """Draw all weights from `generator`.

    `uniform` is DeepMind's ±1/sqrt(fan-in). `he` keeps the signal's size through the ReLU layers,
    and starts the outputs near zero, so that early targets are rewards rather than noise.
    `he-full` draws the outputs like the rest. A plug-in's encoder draws its weights in its own way.
    """
    for name, layer in network.named_modules():
        if isinstance(layer, PluginEncoder):
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(generator.initial_seed())
                layer.load_state_dict(PluginEncoder(layer.name).state_dict())
        if name.startswith("encoder.module") or not isinstance(layer, nn.Conv2d | nn.Linear):
            continue
        assert layer.bias is not None
        fan_in = layer.weight[0].numel()
        if scheme != "uniform":
            gain = 0.05 if scheme == "he" and name.endswith("output") else 2**0.5
            nn.init.normal_(layer.weight, std=gain * fan_in**-0.5, generator=generator)
            nn.init.zeros_(layer.bias)
        else:
            for parameter in (layer.weight, layer.bias):
                nn.init.uniform_(parameter, -(fan_in**-0.5), fan_in**-0.5, generator=generator)
