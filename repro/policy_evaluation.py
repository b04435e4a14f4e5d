"""TD(0) on the corridor, with the paper's small networks. All seeds train at once."""

import copy
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from repro.corridors import STATES, Corridor
from repro.networks import AGGREGATORS

CHECK_PERIOD = 20  # iterations between two measurements of the error
BATCH_SIZE = 128
OPTIMIZERS = {"Adam": (torch.optim.Adam, 3e-4), "SGD": (torch.optim.SGD, 0.5)}  # with their rates
_SMALL_STEP = 1e-6

Encoding = Literal["one-hot", "coordinates"]
# Transitions are drawn from all pairs of state and action alike, from all states alike with the
# policy's action, or as often as the policy's own episodes from the start hold them.
Drawing = Literal["pairs", "policy", "episodes"]


class _Layers(nn.Module):
    """For each seed its own ReLU layers, on inputs [seeds, states, widths[0]]."""

    def __init__(self, widths: list[int], seeds: int, generator: torch.Generator) -> None:
        super().__init__()

        def drawn(fan_in: int, *shape: int) -> Tensor:  # as torch.nn.Linear draws them
            return (2 * torch.rand(seeds, *shape, generator=generator) - 1) * fan_in**-0.5

        self.weights = nn.ParameterList(drawn(a, a, b) for a, b in pairwise(widths))
        self.biases = nn.ParameterList(drawn(a, 1, b) for a, b in pairwise(widths))
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, x: Tensor | None) -> Tensor:
        """None stands for all states one-hot, for which the product is the weights themselves."""
        for index, (weight, bias) in enumerate(self._layers):
            x = (
                weight + bias
                if x is None
                else torch.baddbmm(bias, x.relu() if index else x, weight)
            )
        assert x is not None
        return x


class SmallNetworks(nn.Module):
    """`single`: three layers, 50 units wide. An aggregator: one of 50, then two streams of 25."""

    inputs: Tensor | None

    def __init__(
        self, kind: str, corridor: Corridor, seeds: int, seed: int, encoding: Encoding = "one-hot"
    ) -> None:
        super().__init__()
        generator, cells = torch.Generator().manual_seed(seed), torch.tensor(STATES)
        coordinates = (2 * cells / cells.amax(dim=0) - 1).expand(seeds, -1, -1)  # from -1 to 1
        self.kind, self.seeds, actions = kind, seeds, corridor.q.shape[1]
        self.register_buffer("inputs", None if encoding == "one-hot" else coordinates)
        self.shared = _Layers([len(STATES) if self.inputs is None else 2, 50], seeds, generator)
        streams = [[50, 50, actions]] if kind == "single" else [[50, 25, 1], [50, 25, actions]]
        self.streams = [_Layers(widths, seeds, generator) for widths in streams]
        self._streams = nn.ModuleList(self.streams)

    def forward(self) -> tuple[Tensor, Tensor]:
        """Q [seeds, states, actions] and the V stream, which is NaN in a single-stream network."""
        features = self.shared(self.inputs).relu()
        outputs = [stream(features) for stream in self.streams]
        if self.kind == "single":
            return outputs[0], torch.full(outputs[0].shape[:2], torch.nan)
        return AGGREGATORS[self.kind](*outputs), outputs[0].squeeze(-1)

    def shift_streams(self, offsets: np.ndarray) -> None:
        """Turn each seed's V into V + c and its A into A - c, for `offsets` c [seeds]."""
        with torch.no_grad():
            for stream, sign in zip(self.streams, (1, -1), strict=True):
                stream.biases[-1].add_(torch.from_numpy(sign * offsets).view(-1, 1, 1))

    def parts(self) -> dict[str, list[nn.Parameter]]:
        """The weights by their part in Q. `actions` has those that tell actions apart."""
        shared, last = list(self.shared.parameters()), self.streams[-1]
        if self.kind == "single":
            hidden, output = zip(last.weights, last.biases, strict=True)
            return {"actions": [*output], "shared": [*shared, *hidden]}
        value = list(self.streams[0].parameters())
        return {"value": value, "actions": list(last.parameters()), "shared": shared}


class History(NamedTuple):
    """Measurements along a run. All but the first are [checks, seeds]."""

    iterations: np.ndarray
    squared_errors: np.ndarray  # the sum over (s, a) of (Q - Q^π)²
    value_errors: np.ndarray  # the root mean square of V stream - V^π
    mean_values: np.ndarray  # the V stream's mean over states


@torch.enable_grad()
def evaluate_policy(
    corridor: Corridor,
    networks: SmallNetworks,
    iterations: int,
    seed: int,
    by: str = "Adam",
    *,
    drawing: Drawing = "pairs",
    batch_size: int = BATCH_SIZE,
    shift: tuple[int, np.ndarray] | None = None,
) -> History:
    """Learn Q^π. Each iteration is one step on a batch, toward the Expected SARSA target.

    `shift` is an iteration and the offsets that `SmallNetworks.shift_streams` gets after it.
    """
    discount_table = corridor.rules.discount * ~corridor.terminated
    policy, rewards, discounts = (
        torch.tensor(table, dtype=torch.float32)
        for table in (corridor.policy, corridor.rewards, discount_table)
    )
    next_states = torch.from_numpy(corridor.next_states)
    kind, rate = OPTIMIZERS[by]
    optimizer = kind(networks.parameters(), rate, fused=True)
    rng, chances = np.random.default_rng(seed), transition_chances(corridor, drawing).ravel()
    checks = []
    for done in range(CHECK_PERIOD, iterations + 1, CHECK_PERIOD):
        batches = rng.choice(len(chances), (CHECK_PERIOD, networks.seeds, batch_size), p=chances)
        for drawn in torch.from_numpy(batches):
            q = networks()[0]
            targets = rewards + discounts * (policy * q.detach()).sum(dim=-1)[:, next_states]
            optimizer.zero_grad()
            (q - targets).flatten(1).gather(1, drawn).square().mean(dim=1).sum().backward()
            optimizer.step()
        checks.append((done, *_measured(corridor, networks)))
        if shift and shift[0] == done:
            networks.shift_streams(shift[1])
            checks.append((done, *_measured(corridor, networks)))
    return History(*map(np.array, zip(*checks, strict=True)))


def _measured(corridor: Corridor, networks: SmallNetworks) -> tuple[np.ndarray, ...]:
    q, value = (output.detach().double().numpy() for output in networks())
    with np.errstate(invalid="ignore"):  # a network that diverged gives NaN
        value_errors = np.sqrt(((value - corridor.values) ** 2).mean(axis=1))
        return ((q - corridor.q) ** 2).sum(axis=(1, 2)), value_errors, value.mean(axis=1)


def transition_chances(corridor: Corridor, drawing: Drawing) -> np.ndarray:
    """How likely each pair of state and action is to be drawn. [states, actions]"""
    weights = {
        "pairs": np.ones_like(corridor.policy),
        "policy": corridor.policy,
        "episodes": corridor.visits[:, None] * corridor.policy,
    }[drawing]
    return weights / weights.sum()


@torch.enable_grad()
def update_moves(networks: SmallNetworks, action: int) -> dict[str, np.ndarray]:
    """How far one small gradient step on Q(s, `action`) moves each Q(s, ·), part by part.

    The moves are shares of the whole move of Q(s, `action`), and means over states:
    [seeds, actions] for each of the networks' `parts`.
    """
    networks = copy.deepcopy(networks).double()
    parts, q = networks.parts(), networks()[0]
    moves = {name: torch.empty_like(q) for name in parts}
    for state in range(len(STATES)):
        networks.zero_grad()
        networks()[0][:, state, action].sum().backward()  # seeds share no weights
        with torch.no_grad():
            for name, weights in parts.items():
                _step(weights, _SMALL_STEP)
                moves[name][:, state] = (networks()[0] - q)[:, state]
                _step(weights, -_SMALL_STEP)
    whole = torch.stack(list(moves.values())).sum(dim=0)[..., action, None]
    return {name: (move / whole).mean(dim=1).numpy() for name, move in moves.items()}


def _step(weights: list[nn.Parameter], size: float) -> None:
    for weight in weights:
        assert weight.grad is not None
        weight.add_(weight.grad, alpha=size)
