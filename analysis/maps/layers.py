"""What the methods need to know of any network's layers, found by running it once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from repro.atari.games import OBSERVATION_SHAPE, SIDE
from repro.networks import Network
from repro.system.errors import UserError


class Call(NamedTuple):
    name: str
    layer: nn.Module
    input_shape: torch.Size
    output_shape: torch.Size


def calls(network: Network) -> list[Call]:
    """The layers that hold no others, in the order in which they run."""
    seen: list[Call] = []
    names = {layer: name for name, layer in network.named_modules() if not any(layer.children())}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: object) -> None:
        if inputs and isinstance(inputs[0], Tensor) and isinstance(output, Tensor):
            seen.append(Call(names[layer], layer, inputs[0].shape, output.shape))

    hooks = [layer.register_forward_hook(note) for layer in names]
    device = next(network.parameters(), torch.empty(0)).device
    try:
        with torch.no_grad():
            network(torch.zeros(1, *OBSERVATION_SHAPE, device=device))
    finally:
        for hook in hooks:
            hook.remove()
    return seen


def last_convolution(network: Network) -> tuple[nn.Module, np.ndarray]:
    """The layer that gives its activations, and the pixel at the centre of each cell's view.

    For the paper's encoder that is 17.5 + 8i, where a plain resize is 12 pixels off at the edges.
    """
    order, last = calls(network), None
    first, stride, cells = 0.0, 1, SIDE
    for index, (_, layer, input_shape, output_shape) in enumerate(order):
        if isinstance(layer, nn.Conv2d):
            pooled = max(1, round(cells / input_shape[-1]))
            first, stride = first + stride * (pooled - 1) / 2, stride * pooled
            reach = layer.dilation[0] * (layer.kernel_size[0] - 1) / 2
            padding = {"valid": 0, "same": reach}.get(str(layer.padding), layer.padding[0])
            first, stride = first + stride * (reach - float(padding)), stride * layer.stride[0]
            last, cells = index, output_shape[-1]
    if last is None:
        raise UserError("Grad-CAM needs a network with a torch.nn.Conv2d. Choose another method.")
    layers = [call.layer for call in order]
    activation = [
        x for x in layers[last + 1 : last + 2] if type(x) is nn.ReLU and layers.count(x) == 1
    ]
    return (activation or layers[last:])[0], first + stride * np.arange(cells)
