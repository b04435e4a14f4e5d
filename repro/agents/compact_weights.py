"""Storing a network's weights in fewer bytes, and reading them back as float32."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from repro.networks import Stream

_ROW_SCALES = "_row_scales"  # follows the name of an int8 tensor
_INT8_MAX = 127


def in_float16(network: nn.Module) -> dict[str, Tensor]:
    return network.state_dict() | {name: w.half() for name, w in network.named_parameters()}


def in_int8(network: nn.Module) -> dict[str, Tensor]:
    """The streams' hidden layers, which hold nearly all the weights, as int8 with a scale for
    each unit, and the rest as float16."""
    tensors = in_float16(network)
    for name, stream in network.named_children():
        if isinstance(stream, Stream):
            weight, key = stream.hidden.weight.detach(), f"{name}.hidden.weight"
            largest = weight.abs().amax(dim=1, keepdim=True)
            scales = (largest / _INT8_MAX).clamp(min=torch.finfo(weight.dtype).tiny)
            tensors |= {key: (weight / scales).round().to(torch.int8), key + _ROW_SCALES: scales}
    return tensors


def in_float32(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    tensors = {name: t.float() if t.is_floating_point() else t for name, t in stored.items()}
    for name in stored:
        if name + _ROW_SCALES in stored:
            tensors[name] = tensors[name] * tensors.pop(name + _ROW_SCALES)
    return tensors
