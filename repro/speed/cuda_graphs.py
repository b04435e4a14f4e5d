"""CUDA graphs. A small network's pass is many short kernels, and launching them one by one from
Python takes several times as long as running them."""

from collections.abc import Callable

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

_PLAIN_CALLS = 3  # libraries choose their kernels and workspaces on first use


class Graphed[Inputs, Outputs]:
    """`function`, recorded after a few calls and replayed from then on.

    It takes and gives tuples of tensors, whose shapes never change. Only its kernels are replayed,
    so it must change no Python state, and whatever else it reads must be changed in place.
    """

    def __init__(self, function: Callable[[Inputs], Outputs], device: torch.device) -> None:
        self._function, self._device = function, device
        self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        self._calls = 0

    def __call__(self, inputs: Inputs) -> Outputs:
        self._calls += 1
        if self._calls <= _PLAIN_CALLS:
            return self._plain(inputs)
        if self._calls == _PLAIN_CALLS + 1:
            self._record(inputs)
        for slot, tensor in zip(self._slots, tree_leaves(inputs), strict=True):
            if slot is not None:
                slot.copy_(tensor)
        self._graph.replay()
        return tree_map_only(torch.Tensor, torch.clone, self._outputs)

    def _plain(self, inputs: Inputs) -> Outputs:
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(self._stream):
            outputs = self._function(inputs)
        torch.cuda.synchronize(self._device)
        return tree_map_only(torch.Tensor, torch.clone, outputs)

    def _record(self, inputs: Inputs) -> None:
        inputs = tree_map_only(torch.Tensor, torch.clone, inputs)
        self._slots = tree_leaves(inputs)
        # Another thread's use of the GPU must not spoil the recording.
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            self._outputs = self._function(inputs)
