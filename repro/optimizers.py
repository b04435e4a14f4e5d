"""The update rules. Each changes the weights and its own moments in place."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adamw import adamw

RMSPROP_DECAY = 0.95

Moments = dict[str, list[Tensor]]  # by name, one tensor for each weight


class Optimizer(NamedTuple):
    start: Callable[[list[Tensor], float], Moments]  # (weights, ε)
    step: Callable[[list[Tensor], list[Tensor], Moments, Tensor, float, float], None]


def rmsprop_start(weights: list[Tensor], epsilon: float) -> Moments:
    return {
        "mean": [torch.zeros_like(weight) for weight in weights],
        "variance": [torch.full_like(weight, epsilon) for weight in weights],
    }


def rmsprop_step(
    weights: list[Tensor],
    gradients: list[Tensor],
    moments: Moments,
    lr: Tensor,
    epsilon: float,
    weight_decay: float,
) -> None:
    """DeepMind's centred RMSProp: step = lr g / sqrt(E[g²] - E[g]² + ε).

    `variance` is all that stands under the root. Welford's recurrence gives it exactly, and
    rounding cannot take it below ε. `torch.optim.RMSprop` adds ε outside the root, which is
    another optimiser at any ε.
    """
    rows = zip(weights, gradients, moments["mean"], moments["variance"], strict=True)
    for weight, gradient, mean, variance in rows:
        surprise = gradient - mean
        mean.add_(surprise, alpha=1 - RMSPROP_DECAY)
        variance.lerp_(surprise.square_().mul_(RMSPROP_DECAY).add_(epsilon), 1 - RMSPROP_DECAY)
        if weight_decay:
            weight.mul_(1 - lr * weight_decay)
        weight.sub_(variance.rsqrt().mul_(gradient).mul_(lr))


def adam_start(weights: list[Tensor], epsilon: float) -> Moments:
    return {
        "mean": [torch.zeros_like(weight) for weight in weights],
        "square": [torch.zeros_like(weight) for weight in weights],
        "step": [weight.new_zeros(()) for weight in weights],
    }


def adam_step(
    weights: list[Tensor],
    gradients: list[Tensor],
    moments: Moments,
    lr: Tensor,
    epsilon: float,
    weight_decay: float,
) -> None:
    """torch's fused AdamW."""
    adamw(
        weights,
        gradients,
        moments["mean"],
        moments["square"],
        [],
        moments["step"],
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=lr,
        weight_decay=weight_decay,
        eps=epsilon,
        maximize=False,
    )


def clipped(gradients: list[Tensor], max_norm: float) -> list[Tensor]:
    """Scaled down together, if need be, to a norm of `max_norm`."""
    norm = torch.stack([torch.linalg.vector_norm(gradient) for gradient in gradients]).norm()
    factor = max_norm / norm.clamp(min=max_norm)
    return [gradient * factor for gradient in gradients]


OPTIMIZERS = {
    "rmsprop": Optimizer(rmsprop_start, rmsprop_step),
    "adam": Optimizer(adam_start, adam_step),
}
