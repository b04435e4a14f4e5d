"""Trying a plug-in before it is used, so that a mistake in it cannot train silently wrongly."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from repro.atari.games import OBSERVATION_SHAPE
from repro.config.plugins import find_plugin
from repro.system.errors import UserError

ROWS = 3


def checked_encoder(name: str) -> tuple[nn.Module, int]:
    """A new encoder, and the number of features that it gives."""
    module = find_plugin("encoder", name)()
    if not isinstance(module, nn.Module):
        raise UserError(f"The encoder {name} must be a torch.nn.Module, not {type(module)}.")
    frames = _noise(*OBSERVATION_SHAPE)
    features = _tried(f"encoder {name}", copy.deepcopy(module), [frames])
    if features.ndim < 2:
        raise UserError(f"The encoder {name} must give features [B, ...].")
    return module, features[0].numel()


def checked_aggregator(name: str, actions: int) -> Callable[[Tensor, Tensor], Tensor]:
    aggregate = find_plugin("aggregator", name)
    q = _tried(f"aggregator {name}", aggregate, [_noise(1), _noise(actions)])
    if q.shape != (ROWS, actions):
        raise UserError(f"The aggregator {name} must give Q [B, actions], not {list(q.shape)}.")
    return aggregate


def checked_loss(name: str, streams: Any) -> Callable[..., Tensor]:
    """`streams` is a network's output for `ROWS` observations."""
    loss = find_plugin("loss", name)
    losses = loss(streams.q[:, 0], streams.value, streams)
    if not (isinstance(losses, Tensor) and losses.shape == (ROWS,)):
        raise UserError(f"The loss {name} must give one number for each transition, of shape [B].")
    return loss


def _noise(*shape: int) -> Tensor:
    return torch.rand(ROWS, *shape, generator=torch.Generator().manual_seed(len(shape) + shape[0]))


@torch.no_grad()
def _tried(what: str, function: Callable[..., Any], inputs: list[Tensor]) -> Tensor:
    """The output for a batch, which must equal the outputs for its rows one at a time."""
    try:
        together = function(*(tensor.clone() for tensor in inputs))
        alone = torch.cat([function(*(t[[row]] for t in inputs)) for row in range(ROWS)])
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        shapes = " and ".join(str(["B", *t.shape[1:]]).replace("'", "") for t in inputs)
        raise UserError(f"The {what} failed on inputs of shape {shapes}: {error}") from error
    if together.shape != alone.shape or (together - alone).norm() > 1e-3 * alone.norm():
        raise UserError(
            f"The {what} gives a state different outputs alone and in a batch. It must not use "
            "dropout, batch normalisation or a mean over the batch; GroupNorm is fine."
        )
    return together
