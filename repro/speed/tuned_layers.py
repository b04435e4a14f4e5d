"""Faster twins of the networks' layers. None of them changes what is computed."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from repro.networks import Encoder, InputConv, Stream, has_nature_encoder


def tuned[ModuleT: nn.Module](
    network: ModuleT, dtype: torch.dtype = torch.float32, in_place: bool = True
) -> ModuleT:
    """A frozen, faster twin. Its large layers are in `dtype`, and its outputs stay float32.

    Weights already in `dtype` are shared. Keeping the others beside the master weights spares
    autocast's casts on every pass. Hooks on the ReLUs need `in_place` off. Only the paper's own
    layers are touched, since an in-place ReLU or a folded convolution can be wrong in a user's.
    """
    shared: dict[int, Any] = {id(buffer): buffer for buffer in network.buffers()}
    shared |= {id(p): nn.Parameter(p.detach(), requires_grad=False) for p in network.parameters()}
    network = copy.deepcopy(network, shared)
    parts = [part for part in network.children() if type(part) in (Encoder, Stream)]
    if not has_nature_encoder(network):
        dtype = torch.float32
    for part in parts:
        for name, layer in part.named_children():
            if name != "output":
                _tune(layer, dtype, in_place)
    return network


def _tune(layer: nn.Module, dtype: torch.dtype, in_place: bool) -> None:
    for parameter in layer.parameters(recurse=False):
        parameter.data = parameter.data.to(dtype)
    if type(layer) is nn.Linear and _onednn_is_faster(layer.weight):
        layer.__class__ = _OneDnnLinear
    elif isinstance(layer, nn.Conv2d) and layer.stride[1] > 1 and layer.weight.is_cpu:
        layer.__class__ = _FoldedInputConv if isinstance(layer, InputConv) else _FoldedConv
    elif type(layer) is nn.ReLU:
        layer.inplace = in_place


class _FoldedConv(nn.Conv2d):
    """A strided convolution without padding that reads each stride's columns as channels.

    With channels last that moves no data, and oneDNN finds the gradients sooner.
    """

    def forward(self, inputs: Tensor) -> Tensor:
        return self.convolve(inputs, self.weight)

    def convolve(self, inputs: Tensor, filters: Tensor) -> Tensor:
        down, across = self.stride
        return F.conv2d(_folded(inputs, across), _folded(filters, across), self.bias, (down, 1))


class _FoldedInputConv(InputConv):
    convolve = _FoldedConv.convolve


def _folded(images: Tensor, columns: int) -> Tensor:
    """[B, C, H, W] -> [B, columns * C, H, W / columns]"""
    count, channels, height, width = images.shape
    rows = images.permute(0, 2, 3, 1).reshape(count, height, width // columns, columns * channels)
    return rows.permute(0, 3, 1, 2)


def _onednn_is_faster(weight: Tensor) -> bool:
    # torch gives float32 products to MKL, which is half as fast as oneDNN on AMD processors.
    return weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkl.is_available()


def _times_transposed(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")


class _OneDnnProduct(torch.autograd.Function):
    """inputs @ weight.T"""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _times_transposed(weight, inputs).T  # this way round, the weights are not repacked

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        inputs, weight = context.saved_tensors
        for_inputs, for_weight = context.needs_input_grad
        return (
            _times_transposed(gradient, weight.T) if for_inputs else None,
            _times_transposed(gradient.T, inputs.T) if for_weight else None,
        )


class _OneDnnLinear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return _OneDnnProduct.apply(inputs, self.weight) + self.bias
