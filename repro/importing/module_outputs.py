"""Working out what a user's module returns, and reading it as `Streams`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, get_args

from torch import Tensor
from torch.distributions import Categorical

from repro.agents.distributional import mean_return, rainbow_streams
from repro.config.kinds import Heads
from repro.networks import AGGREGATORS, Streams, centre
from repro.system.errors import UserError

Outputs = Literal["q", "dueling", "actor-critic", "distribution", "quantiles"]

_TINY = 1e-30  # keeps the logarithm of a probability finite

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """How a module's output for a batch of a given size becomes `Streams`."""

    heads: Heads
    streams: Callable[[list[Tensor], int], Streams]


def tensors_in(output: Any) -> list[Tensor]:
    """The tensors that a module returned, in order. A policy gives its logits."""
    parts = output if isinstance(output, tuple | list) else [output]
    parts = [part.logits if isinstance(part, Categorical) else part for part in parts]
    parts = [getattr(part, "q_values", part) for part in parts if part is not None]  # as in PFRL
    for part in parts:
        if not isinstance(part, Tensor):
            raise UserError(
                f"The module returns a {type(part).__name__}. Wrap it in one that returns Q, "
                "(V, A), (logits, V) or a distribution over returns, as tensors."
            )
    return parts


def choose_reading(
    output: Any, count: int, outputs: Outputs | None, support: Tensor | None, aggregator: str | None
) -> Reading:
    """`output` is what the module gave for one observation of a game with `count` actions."""
    if outputs not in (None, *get_args(Outputs)):
        raise UserError(f"outputs must be one of {', '.join(get_args(Outputs))}, not {outputs!r}.")
    parts = tensors_in(output)
    sizes = [part.numel() for part in parts]
    named: Outputs = outputs or _recognised(output, parts, count, support)
    if support is not None and named != "distribution":
        raise UserError(
            f"A support belongs to a distribution, but the module's outputs are {named}."
        )
    if aggregator is not None and (named != "dueling" or isinstance(output, Streams)):
        raise UserError("An aggregator joins a pair (V, A), which this module does not return.")
    if isinstance(output, Streams) and sizes in ([1, count], [1, count, count]):
        return Reading("actor-critic" if output.q is None else "dueling", _own_streams)
    if named == "q" and sizes == [count]:
        return Reading("single", lambda given, rows: Streams.from_q(given[0].reshape(rows, count)))
    if named in ("dueling", "actor-critic") and sorted(sizes) == [1, count]:
        return _pair(parts, named, aggregator or "mean")
    if named == "distribution":
        return _distribution(parts, count, support)
    if named == "quantiles" and len(parts) == 1:
        by_action = _by_action(parts[0], count)
        return Reading("single", lambda given, _: Streams.from_q(by_action(given[0]).mean(dim=-1)))
    _refuse(parts, count)


def _recognised(output: Any, parts: list[Tensor], count: int, support: Tensor | None) -> Outputs:
    sizes = [part.numel() for part in parts]
    if isinstance(output, Streams):
        return "dueling"
    if sizes == [count]:
        if _are_probabilities(parts[0].flatten()) or _are_probabilities(parts[0].flatten().exp()):
            raise UserError(
                "The module returns a policy alone, which has no value to explain. Return "
                '(policy, V) instead, or give outputs="q" if these are Q-values.'
            )
        return "q"
    if sorted(sizes) == [1, count]:
        per_action = parts[sizes.index(count)].flatten()
        if _are_probabilities(per_action) or _are_probabilities(per_action.exp()):
            return "actor-critic"
        if sizes[0] == count:
            raise UserError(
                'The module returns (logits, V) or (A, V). Say which, with outputs="actor-critic" '
                'or outputs="dueling".'
            )
        log.warning(
            'The module\'s pair is read as (V, A). Give outputs="actor-critic" if it is '
            '(V, logits), or outputs="dueling" to confirm.'
        )
        return "dueling"
    if support is not None or any(part.ndim == 3 for part in parts):
        return "distribution"
    _refuse(parts, count)


def _own_streams(given: list[Tensor], rows: int) -> Streams:
    value, advantage, *q = (part.reshape(rows, -1) for part in given)
    return Streams(value[:, 0], centre(advantage), q[0] if q else None)


def _pair(parts: list[Tensor], named: Outputs, aggregator: str) -> Reading:
    if aggregator not in AGGREGATORS:
        raise UserError(f"aggregator must be one of {', '.join(AGGREGATORS)}, not {aggregator!r}.")
    first = 0 if parts[0].numel() == 1 else 1
    probabilities = _are_probabilities(parts[1 - first].flatten())

    def streams(given: list[Tensor], rows: int) -> Streams:
        value, per_action = (given[i].reshape(rows, -1) for i in (first, 1 - first))
        if named == "actor-critic":
            logits = (per_action + _TINY).log() if probabilities else per_action
            return Streams(value[:, 0], centre(logits), None)
        return Streams(value[:, 0], centre(per_action), AGGREGATORS[aggregator](value, per_action))

    return Reading("actor-critic" if named == "actor-critic" else "dueling", streams)


def _distribution(parts: list[Tensor], count: int, support: Tensor | None) -> Reading:
    """One distribution for each action, or Rainbow's two streams of logits, then any support."""
    if len(parts) > 1 and parts[-1].ndim == 1 and not parts[-1].requires_grad:
        support = parts[-1].detach().float().clone() if support is None else support
        parts = parts[:-1]
    if support is None:
        raise UserError(
            f"The module returns {_shapes(parts)} for one observation. For a distribution over "
            "returns, give those returns, such as support=torch.linspace(-10, 10, 51). For "
            'quantiles, give outputs="quantiles".'
        )
    returns, atoms = support, len(support)
    if [part.numel() for part in parts] not in ([count * atoms], [atoms, count * atoms]):
        raise UserError(
            f"The game has {count} actions and the support has {atoms} returns, so one observation "
            f"must give [1, {count}, {atoms}], after any value stream's [1, {atoms}]. "
            f"It gave {_shapes(parts)}."
        )
    by_action = _by_action(parts[-1], count)
    # Some networks put a floor under their probabilities, which then sum to a little over 1.
    probabilities = _are_probabilities(by_action(parts[-1]), tolerance=0.25)
    if probabilities and len(parts) == 2:
        raise UserError("Two streams of a distribution must be logits, from before the softmax.")

    def single(given: list[Tensor], rows: int) -> Streams:
        weights, z = by_action(given[0]), returns.to(given[0])
        return Streams.from_q((weights * z).sum(-1) if probabilities else mean_return(weights, z))

    def dueling(given: list[Tensor], rows: int) -> Streams:
        value = given[0].reshape(rows, atoms)
        return rainbow_streams(value, by_action(given[1]), returns.to(value))

    if len(parts) == 1:
        return Reading("categorical", single)
    return Reading("categorical-dueling", dueling)


def _by_action(sample: Tensor, count: int) -> Callable[[Tensor], Tensor]:
    """What turns outputs like `sample` into [B, actions, atoms]."""
    shape = list(sample.shape[-2:])
    if sample.ndim not in (2, 3) or count not in shape or sample.numel() != shape[0] * shape[1]:
        raise UserError(
            f"The game has {count} actions, so one observation must give [1, {count}, N] or "
            f"[1, N, {count}], not {list(sample.shape)}."
        )
    if shape[0] == count:
        return lambda given: given.reshape(-1, *shape)
    return lambda given: given.reshape(-1, *shape).transpose(1, 2)


def _are_probabilities(rows: Tensor, tolerance: float = 1e-5) -> bool:
    return bool((rows >= 0).all() and ((rows.sum(dim=-1) - 1).abs() < tolerance).all())


def _shapes(parts: list[Tensor]) -> str:
    return " and ".join(str(list(part.shape)) for part in parts) or "nothing"


def _refuse(parts: list[Tensor], count: int) -> NoReturn:
    sizes = {part.numel() for part in parts}
    hint = "Return Q, (V, A), (logits, V), Streams or a distribution, and name it with `outputs`."
    if count not in sizes and len(parts) <= 2:
        hint = "Give full_action_space=True." if 18 in sizes else "Is it for another game?"
    raise UserError(
        f"The game has {count} actions, but one observation gives {_shapes(parts)}. {hint}"
    )
