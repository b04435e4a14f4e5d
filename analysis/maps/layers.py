"""What the methods need to know of any network's layers, found by running it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.graph import Node
from torch.nn.utils.parametrize import is_parametrized

from repro.atari.games import OBSERVATION_SHAPE
from repro.networks import Network


class Call(NamedTuple):
    name: str
    layer: nn.Module


def calls(network: Network) -> list[Call]:
    """The layers that have weights of their own or hold no others, in the order that they run."""
    layers = [
        Call(name, layer)
        for name, layer in network.named_modules()
        if ".parametrizations" not in name and _is_layer(layer)
    ]
    if any(isinstance(module, torch.fx.GraphModule) for module in network.modules()):
        # An exported program reads its layers' weights without calling them, so no hook would run.
        return layers
    seen: dict[Call, None] = {}
    hooks = [
        call.layer.register_forward_pre_hook(lambda *_, call=call: seen.setdefault(call))
        for call in layers
    ]
    device = next(network.parameters(), torch.empty(0)).device
    try:
        with torch.no_grad():
            network(torch.zeros(1, *OBSERVATION_SHAPE, device=device))
    finally:
        for hook in hooks:
            hook.remove()
    return list(seen)


def _is_layer(module: nn.Module) -> bool:
    has_weights = bool(list(module.parameters(recurse=False))) or is_parametrized(module)
    return has_weights or not list(module.children())


def operations_behind(output: Tensor, stop_at: Node | None = None) -> set[Node]:
    """The operations that computed `output`, without any that reach it only through `stop_at`.

    Autograd's record holds them all, whether they were modules or functions.
    """
    found: set[Node] = set()
    waiting = [output.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node is not stop_at and node not in found:
            found.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return found
