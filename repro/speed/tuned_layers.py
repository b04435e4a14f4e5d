"""The tuned path's tricks, kept apart from the equations. None changes what is computed."""

import copy
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from repro.atari.games import SIDE, STACK
from repro.networks import EncodedNetwork, InputConv

ModuleT = TypeVar("ModuleT", bound=nn.Module)

log = logging.getLogger(__name__)


def keep_freed_memory() -> None:
    """Have the allocator reuse large blocks instead of asking the system anew for every pass.

    glibc raises its thresholds for that to the largest block it has seen freed, up to 32 MiB.
    Elsewhere this does nothing.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """The optimiser's moments for idle units decay into the range where arithmetic crawls."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def compiled(function: Callable[..., None]) -> Callable[..., None]:
    """`function` fused by torch.compile, or as it is on a machine that cannot compile."""
    from torch._dynamo.exc import BackendCompilerFailed

    log.info("Compiling the optimiser at its first step, which can take half a minute.")
    chosen: Callable[..., None] = torch.compile(function, dynamic=False)

    def call(*arguments: Any) -> None:
        nonlocal chosen
        try:
            chosen(*arguments)
        except BackendCompilerFailed:  # raised before any of the function has run
            log.info("No working C++ compiler: training is a bit slower.")
            chosen = function
            chosen(*arguments)

    return call


def stack_channels_last(
    stacks: np.ndarray | Sequence[Sequence[np.ndarray]], device: torch.device
) -> Tensor:
    """Stacks of four frames -> uint8 [B, 4, 84, 84] on `device`, channels last in memory.

    OpenCV interleaves bytes several times faster than torch or numpy do.
    """
    shape = (len(stacks), SIDE, SIDE, STACK)
    batch = torch.empty(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
    for stack, target in zip(stacks, batch.numpy(), strict=True):
        cv2.merge(list(stack), target)
    return to_device(batch, device).permute(0, 3, 1, 2)


def to_device(data: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Copy without making a CUDA device wait."""
    tensor = torch.as_tensor(data)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def tuned(network: ModuleT, dtype: torch.dtype = torch.float32, in_place: bool = True) -> ModuleT:
    """A frozen, faster twin. Its large layers are in `dtype`, and its outputs stay float32.

    Weights already in `dtype` are shared. Keeping the others beside the master weights spares
    autocast's casts on every pass. Hooks on the ReLUs need `in_place` off.
    """
    shared: dict[int, Any] = {id(buffer): buffer for buffer in network.buffers()}
    shared |= {id(p): nn.Parameter(p.detach(), requires_grad=False) for p in network.parameters()}
    network = copy.deepcopy(network, shared)
    if not isinstance(network, EncodedNetwork):  # a user's layers may rely on anything
        return network
    for name, layer in network.named_modules():
        if name.endswith("output"):
            continue
        for parameter in layer.parameters(recurse=False):
            parameter.data = parameter.data.to(dtype)
        if type(layer) is nn.Linear and _onednn_is_faster(layer.weight):
            layer.__class__ = _OneDnnLinear
        elif isinstance(layer, nn.Conv2d) and layer.stride[1] > 1 and layer.weight.is_cpu:
            layer.__class__ = _FoldedInputConv if isinstance(layer, InputConv) else _FoldedConv
        elif type(layer) is nn.ReLU:
            layer.inplace = in_place
    return network


class _FoldedConv(nn.Conv2d):
    """A strided convolution that reads each stride's columns as channels.

    With channels last that moves no data, and oneDNN finds the gradients sooner.
    """

    def _conv_forward(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        down, across = self.stride
        return F.conv2d(_folded(inputs, across), _folded(weight, across), bias, (down, 1))


class _FoldedInputConv(InputConv, _FoldedConv):
    pass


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
