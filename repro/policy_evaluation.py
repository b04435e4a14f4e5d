"""TD(0) on the corridor, with the paper's small networks. All seeds train at once."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from repro.corridors import DISCOUNT, Corridor
from repro.networks import AGGREGATORS

BATCH_SIZE = 128
OPTIMIZERS = {"Adam": (torch.optim.Adam, 3e-4), "SGD": (torch.optim.SGD, 0.5)}  # with their rates
CHECK_PERIOD = 20


class _Layers(nn.Module):
    """For each seed its own ReLU layers, on inputs [seeds, states, widths[0]]."""

    def __init__(self, widths: list[int], seeds: int, generator: torch.Generator) -> None:
        super().__init__()

        def drawn(fan_in: int, *shape: int) -> Tensor:  # as torch.nn.Linear draws them
            return (2 * torch.rand(seeds, *shape, generator=generator) - 1) * fan_in**-0.5

        self.weights = nn.ParameterList(drawn(a, a, b) for a, b in pairwise(widths))
        self.biases = nn.ParameterList(drawn(a, 1, b) for a, b in pairwise(widths))
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, x: Tensor) -> Tensor:
        for index, (weight, bias) in enumerate(self._layers):
            x = torch.baddbmm(bias, x.relu() if index else x, weight)
        return x


class SmallNetworks(nn.Module):
    """`single`: three layers, 50 units wide. An aggregator: one of 50, then two streams of 25."""

    def __init__(self, kind: str, corridor: Corridor, seeds: int, seed: int) -> None:
        super().__init__()
        generator, (states, actions) = torch.Generator().manual_seed(seed), corridor.q.shape
        self.kind, self.seeds = kind, seeds
        self.shared = _Layers([states, 50], seeds, generator)
        streams = [[50, 50, actions]] if kind == "single" else [[50, 25, 1], [50, 25, actions]]
        self.streams = nn.ModuleList(_Layers(widths, seeds, generator) for widths in streams)

    def forward(self) -> tuple[Tensor, Tensor | None]:
        """Q [seeds, states, actions] and any V stream, for every state, given one-hot."""
        features = (self.shared.weights[0] + self.shared.biases[0]).relu()
        outputs = [stream(features) for stream in self.streams]
        if self.kind == "single":
            return outputs[0], None
        return AGGREGATORS[self.kind](*outputs), outputs[0].squeeze(-1)


class Learning(NamedTuple):
    networks: SmallNetworks
    iterations: np.ndarray
    squared_errors: np.ndarray  # [checks, seeds]: the sum over (s, a) of (Q - Q^π)²
    value_errors: np.ndarray  # [checks, seeds]: the root mean square of V stream - V^π


def evaluate_policy(
    corridor: Corridor, networks: SmallNetworks, iterations: int, seed: int, by: str = "Adam"
) -> Learning:
    """Each iteration is one step on (s, a) drawn evenly, toward the Expected SARSA target."""
    policy, rewards, q_pi, v_pi = (
        torch.tensor(table, dtype=torch.float32)
        for table in (corridor.policy, corridor.rewards, corridor.q, corridor.values)
    )
    next_states = torch.from_numpy(corridor.next_states).flatten()
    discounts = DISCOUNT * torch.from_numpy(~corridor.terminated).flatten()
    kind, rate = OPTIMIZERS[by]
    optimizer = kind(networks.parameters(), rate, fused=True)
    generator, checks = torch.Generator().manual_seed(seed + 1), []
    for iteration in range(1, iterations + 1):
        q, value = networks()
        drawn = torch.randint(q_pi.numel(), (networks.seeds, BATCH_SIZE), generator=generator)
        with torch.no_grad():
            expected = (policy * q).sum(dim=-1).gather(1, next_states[drawn])
            targets = rewards.flatten()[drawn] + discounts[drawn] * expected
            if iteration % CHECK_PERIOD == 0:
                off = (
                    torch.full((networks.seeds, 1), torch.nan) if value is None else value
                ) - v_pi
                checks.append([(q - q_pi).square().sum(dim=(1, 2)), off.square().mean(1).sqrt()])
        optimizer.zero_grad()
        (q.flatten(1).gather(1, drawn) - targets).square().mean(dim=1).sum().backward()
        optimizer.step()
    errors = np.array([[part.numpy() for part in check] for check in checks])
    return Learning(networks, CHECK_PERIOD * np.arange(1, len(errors) + 1), *errors.swapaxes(0, 1))


def update_reach(networks: SmallNetworks, action: int) -> np.ndarray:
    """How far a small step on Q(s, `action`) moves each Q(s, ·), as a share of its own move.

    To first order that is ∇Q(s, b) · ∇Q(s, action) / |∇Q(s, action)|². Returns the mean over
    states, [seeds, actions].
    """
    q, weights, shares = networks()[0], list(networks.parameters()), []
    for per_action in q.sum(dim=0):  # seeds share no weights, so their sum keeps them apart
        gradients = torch.stack(
            [
                torch.cat(
                    [g.flatten(1) for g in torch.autograd.grad(y, weights, retain_graph=True)], 1
                )
                for y in per_action
            ]
        )
        moves = (gradients * gradients[action]).sum(dim=-1)
        shares.append(moves / moves[action])
    return torch.stack(shares).mean(dim=0).T.numpy()
