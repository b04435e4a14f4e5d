"""What a format makes of a file, and the network that is built from that."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from repro.agents.distributional import build_any_network
from repro.config.kinds import Heads
from repro.importing.state_dicts import Layer, Saved
from repro.networks import Architecture, EncodedNetwork
from repro.system.errors import UserError

USUAL_SUPPORT = (-10.0, 10.0)  # of C51, which both Rainbows keep

# Our layers after the encoder, in the order in which a format lists its own.
_HEAD_LAYERS: dict[Heads, tuple[str, ...]] = {
    "single": ("q.hidden", "q.output"),
    "actor-critic": ("policy.hidden", "policy.output", "critic_output"),
    "dueling": ("advantage.hidden", "advantage.output", "value.hidden", "value.output"),
}
_HEAD_LAYERS |= {
    "categorical": _HEAD_LAYERS["single"],
    "categorical-dueling": _HEAD_LAYERS["dueling"],
}


class Training(NamedTuple):
    """What a file records of its training. None is what it does not record."""

    discount: float | None = None
    steps: int | None = None
    seed: int | None = None
    game: str | None = None


@dataclass(frozen=True)
class Converted:
    """Another library's network, layer by layer."""

    origin: str  # the library and the algorithm
    kind: str
    preprocessing: str
    heads: Heads
    convolutions: list[Layer]
    linears: list[Layer]  # in the order of `_HEAD_LAYERS`
    encoder: str = "nature"
    input_scale: float | None = 1 / 255  # None where the file shows that the user has to give it
    support: Tensor | None = None  # where the file holds it
    training: Training = field(default_factory=Training)

    @property
    def atoms(self) -> int:
        if self.support is not None:
            return self.support.numel()
        return self.linears[-1].bias.numel() if self.heads == "categorical-dueling" else 1

    @property
    def action_count(self) -> int:
        return self.linears[1].bias.numel() // max(self.atoms, 1)


class Format(NamedTuple):
    """`convert` refuses with a `UserError` that completes "FILE cannot be imported, because"."""

    recognise: Callable[[Saved], bool]
    convert: Callable[[Saved], Converted]


def build(found: Converted, input_scale: float, support: tuple[float, float]) -> EncodedNetwork:
    """`support` is the lowest and the highest return, for a distribution whose file lacks them."""
    architecture = Architecture(
        found.action_count,
        found.heads,
        stream_width=found.linears[0].bias.numel(),
        encoder=found.encoder,
        atoms=found.atoms,
    )
    network = build_any_network(architecture)
    for number, layer in enumerate(found.convolutions, 1):
        _copy(layer, network, f"encoder.conv{number}")
    for name, layer in zip(_HEAD_LAYERS[found.heads], found.linears, strict=True):
        _copy(layer, network, name)
    for name, buffer in network.named_buffers():
        if name.endswith("scale"):
            buffer.fill_(input_scale)
        elif name == "support":
            usual = torch.linspace(*support, found.atoms)
            buffer.copy_(usual if found.support is None else found.support.flatten())
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise UserError("it holds weights that are not finite. Use an earlier save")
    return network


def _copy(theirs: Layer, network: EncodedNetwork, name: str) -> None:
    for part in ("weight", "bias"):
        tensor, ours = getattr(theirs, part), network.get_parameter(f"{name}.{part}").detach()
        if tensor.shape != ours.shape:
            raise UserError(
                f"its {theirs.name}.{part} is {list(tensor.shape)}, not {list(ours.shape)} as in "
                "the library's own network on four 84x84 frames"
            )
        if name.endswith("hidden") and part == "weight":
            # They flatten the 64 channels first, and we flatten them last.
            tensor = tensor.unflatten(1, (64, -1)).transpose(1, 2).flatten(1)
        ours.copy_(tensor)
