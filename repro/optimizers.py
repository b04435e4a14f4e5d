"""The paper's RMSProp, and master weights for training in a lower precision."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from repro.kernels import tuned
from repro.networks import Network
from repro.settings import Settings


class CentredRMSProp(torch.optim.Optimizer):
    """DeepMind's RMSProp: step = lr g / sqrt(E[g²] - E[g]² + ε).

    `torch.optim.RMSprop` adds ε outside the root, which is another optimiser at any ε.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        eps: float,
        weight_decay: float = 0.0,
        decay: float = 0.95,
    ) -> None:
        defaults = {"lr": lr, "eps": eps, "weight_decay": weight_decay, "decay": decay}
        super().__init__(parameters, defaults)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            decay, lr = group["decay"], group["lr"]
            eps = torch.tensor(group["eps"])
            for weight in group["params"]:
                state = self.state[weight]
                if not state:
                    state["mean"] = torch.zeros_like(weight)
                    state["variance"] = torch.full_like(weight, group["eps"])
                # `variance` is all that stands under the root. Welford's recurrence gives it in
                # fewer passes than two moments do, and rounding cannot take it below ε.
                work = weight.grad - state["mean"]
                state["mean"].add_(work, alpha=1 - decay)
                torch.addcmul(eps, work, work, value=decay, out=work)
                state["variance"].lerp_(work, 1 - decay)
                if group["weight_decay"]:
                    weight.mul_(1 - lr * group["weight_decay"])
                weight.addcmul_(weight.grad, torch.rsqrt(state["variance"], out=work), value=-lr)


class Weights:
    """A network in training: float32 `master` weights, and the `online` copy that computes."""

    def __init__(self, master: Network, dtype: torch.dtype, settings: Settings) -> None:
        self.master = master
        self.online = tuned(master, dtype).requires_grad_(True)
        self._max_norm = settings.max_gradient_norm
        self._master, self._online = list(master.parameters()), list(self.online.parameters())
        self._gradients = [torch.zeros_like(weight) for weight in self._master]
        for weight, gradient in zip(self._master, self._gradients, strict=True):
            weight.grad = gradient
        options: dict[str, Any] = {
            "lr": settings.learning_rate,
            "eps": settings.optimizer_epsilon,
            "weight_decay": settings.weight_decay,
        }
        self._optimizer = (
            CentredRMSProp(self._master, **options)
            if settings.optimizer == "rmsprop"
            else torch.optim.AdamW(self._master, fused=True, **options)
        )

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        """One optimiser step on a loss that `online` computed."""
        _copy(self._gradients, torch.autograd.grad(loss, self._online))
        if self._max_norm:
            nn.utils.clip_grad_norm_(self._master, self._max_norm)
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.step()
        _copy(self._online, self._master)

    def copy_to(self, network: Network) -> None:
        _copy(list(network.parameters()), self._online)

    def state(self) -> dict[str, Tensor]:
        moments = {
            f"optimizer.{index}.{name}": tensor
            for index, state in self._optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        return {**prefixed("master", self.master.state_dict()), **moments}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.master.load_state_dict(under("master", tensors))
        self.online.load_state_dict(self.master.state_dict())
        state = {
            # Files hold plain layouts, and a fused step reads each moment in its weight's layout.
            index: {
                name: torch.empty_like(weight).copy_(tensor) if tensor.dim() else tensor
                for name, tensor in saved.items()
            }
            for index, weight in enumerate(self._master)
            if (saved := under(f"optimizer.{index}", tensors))
        }
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": state})


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


@torch.no_grad()
def _copy(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        if target.data_ptr() != source.data_ptr():
            target.copy_(source)
