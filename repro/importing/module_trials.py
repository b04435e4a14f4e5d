"""Trials of what the analyses need from a user's network, made before any of them begins.

`frames` are always a few float observations [B, 4, 84, 84] that are unlike each other.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

from repro.networks import Network
from repro.system.errors import UserError

_ROUNDING = 1e-4  # of the largest output; float32 sums differ by less between batch sizes


def exact_convolutions() -> AbstractContextManager[None]:
    """By default a GPU rounds convolutions to TF32, which would look like a fault in the module."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


def divides_its_input(module: Callable[[Tensor], Any], frames: Tensor) -> bool:
    """Whether the module scales pixels from 0 to 255 down before its first layer with weights.

    That layer saves its input for the backward pass.
    """
    spans = []

    def note(saved: Tensor) -> Tensor:
        if saved.shape[:1] == (1,) and 0.5 <= saved.numel() / frames.numel() <= 1.5:
            spans.append(float(saved.detach().max() - saved.detach().min()))
        return saved.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda saved: saved):
        module(frames.clone().requires_grad_())
    return bool(spans) and spans[0] < float(frames.max() - frames.min()) / 100


def require_finite(network: Network, frames: Tensor) -> None:
    with torch.no_grad():
        if not _outputs(network, frames[:1]).isfinite().all():
            raise UserError(
                "The module's outputs are not finite. Use weights from an earlier save."
            )


def draws_at_random(network: Network, frames: Tensor) -> bool:
    with torch.no_grad():
        return not torch.equal(_outputs(network, frames[:1]), _outputs(network, frames[:1]))


def require_repeatable(network: Network, frames: Tensor) -> None:
    with torch.no_grad():
        first, _, again = (_outputs(network, frames[[row]]) for row in (0, 1, 0))
    if not torch.equal(first, again):
        raise UserError(
            "The module gives different outputs for the same observation, even with torch's seed "
            "fixed. It keeps a state between calls, as a recurrent network does, or has random "
            "numbers of its own. A map of it would mean nothing."
        )


def require_gradients(network: Network, frames: Tensor) -> None:
    frames = frames[:1].clone().requires_grad_()
    streams = network(frames)
    for name, output in {"value": streams.value, "advantage": streams.advantage[:, 0]}.items():
        gradient = _gradient(output, frames)
        if gradient is None:
            raise UserError(
                f"No gradient leads from the module's {name} back to the frames. Remove any "
                "torch.tensor(x), detach() or no_grad from its forward; torch.as_tensor(x) is fine."
            )
        if not gradient.isfinite().all():
            raise UserError(f"The gradient of the module's {name} is not finite.")


def rows_are_independent(network: Network, frames: Tensor) -> bool:
    """Whether each observation gives the same in a batch as it does alone."""
    with torch.no_grad():
        alone = torch.cat([_outputs(network, row) for row in frames.split(1)])
    frames = frames.clone().requires_grad_()
    try:
        together = _outputs(network, frames)
    except Exception:  # it took one observation, so it was written or exported for only one
        return False
    if together.shape != alone.shape:
        return False
    # The gradient shows a leak between rows even where it is smaller than rounding.
    leak = _gradient(together[:1], frames)
    leaks = leak is not None and bool(leak[1:].nan_to_num().any())
    return not leaks and bool((together - alone).abs().max() <= _ROUNDING * alone.abs().max())


def _outputs(network: Network, frames: Tensor) -> Tensor:
    value, advantage, q = network(frames)
    return torch.cat([value[:, None], advantage, *([] if q is None else [q])], dim=1)


def _gradient(output: Tensor, frames: Tensor) -> Tensor | None:
    if not output.requires_grad:
        return None
    return torch.autograd.grad(output.sum(), frames, retain_graph=True, allow_unused=True)[0]
