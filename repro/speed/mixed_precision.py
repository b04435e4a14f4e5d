"""A network in training: float32 master weights, a faster copy, and the step that moves both."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from repro.config.settings import Settings
from repro.networks import EncodedNetwork, Network, ScalesPixels
from repro.optimizers import OPTIMIZERS, clipped
from repro.speed.runtime import compiled
from repro.speed.tuned_layers import tuned


class Weights:
    """`online` computes, and `master` adds up steps that are too small for its precision."""

    def __init__(self, master: EncodedNetwork, dtype: torch.dtype, settings: Settings) -> None:
        self.master, self._settings = master, settings
        self.online = tuned(master, dtype)
        twins = list(zip(self.online.parameters(), master.parameters(), strict=True))
        # A plug-in's encoder may keep some of its weights frozen.
        self._online = [twin.requires_grad_() for twin, weight in twins if weight.requires_grad]
        self._master = [weight.detach() for _, weight in twins if weight.requires_grad]
        pairs = zip(self._online, self._master, strict=True)
        self._narrowed = [(low.detach(), full) for low, full in pairs if low.dtype != full.dtype]
        self._optimizer = OPTIMIZERS[settings.optimizer]
        self._moments = self._optimizer.start(self._master, settings.optimizer_epsilon)
        # Adam is fused already.
        worth_it = settings.compile and settings.optimizer == "rmsprop" and self._master[0].is_cpu
        self._step = compiled(self._apply) if worth_it else self._apply

    def descend(self, loss: Tensor, learning_rate: float | Tensor) -> None:
        """One optimiser step on a loss that `online` computed."""
        gradients = torch.autograd.grad(loss, self._online, materialize_grads=True)
        self._step(gradients, torch.as_tensor(learning_rate))

    def _apply(self, raw: Sequence[Tensor], lr: Tensor) -> None:
        settings = self._settings
        # A fused step reads every tensor in its weight's type and layout.
        gradients = [
            g if (g.dtype, g.stride()) == (w.dtype, w.stride()) else torch.empty_like(w).copy_(g)
            for w, g in zip(self._master, raw, strict=True)
        ]
        if settings.max_gradient_norm:
            gradients = clipped(gradients, settings.max_gradient_norm)
        epsilon, decay = settings.optimizer_epsilon, settings.weight_decay
        self._optimizer.step(self._master, gradients, self._moments, lr, epsilon, decay)
        for narrow, full in self._narrowed:
            narrow.copy_(full)

    def centre_on(self, frames: np.ndarray) -> None:
        first = next(layer for layer in self.master.modules() if isinstance(layer, ScalesPixels))
        first.centre_on(torch.from_numpy(frames))
        self.online.load_state_dict(self.master.state_dict())

    def load(self, weights: dict[str, Tensor]) -> None:
        self.master.load_state_dict(weights)
        self.online.load_state_dict(weights)

    @torch.no_grad()
    def copy_to(self, network: Network) -> None:
        torch._foreach_copy_(list(network.parameters()), list(self.online.parameters()))

    def state(self) -> dict[str, Tensor]:
        moments = {
            f"optimizer.{index}.{name}": tensor
            for name, tensors in self._moments.items()
            for index, tensor in enumerate(tensors)
        }
        return prefixed("master", self.master.state_dict()) | moments

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(tensors[name])
        self.online.load_state_dict(self.master.state_dict())


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
