"""Returns, targets, the TD loss and advantage estimators. Time runs along the first axis."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from repro.networks import Streams
from repro.system.errors import UserError, require_at_least


def n_step_return(rewards: Tensor, discounts: Tensor) -> tuple[Tensor, Tensor]:
    """r_0 + γ_0 r_1 + γ_0 γ_1 r_2 + ..., and the discount left for the state after them.

    A discount of 0 ends the sum. Shapes: [n, B], [n, B] -> [B], [B].
    """
    reach = torch.cumprod(discounts, dim=0)
    return rewards[0] + (reach[:-1] * rewards[1:]).sum(dim=0), reach[-1]


def q_target(r_t: Tensor, discount_t: Tensor, q_target_t: Tensor) -> Tensor:
    """Regular DQN (eq. 5): r + γ max Q(s', ·; target). Shapes: [B], [B], [B, actions] -> [B]."""
    return r_t + discount_t * q_target_t.amax(dim=-1)


def double_q_target(
    r_t: Tensor, discount_t: Tensor, q_target_t: Tensor, q_online_t: Tensor
) -> Tensor:
    """Double DQN (eq. 6): r + γ Q(s', argmax Q(s', ·; online); target)."""
    return r_t + discount_t * of_action(q_target_t, q_online_t.argmax(dim=-1))


def squared_loss(q: Tensor, y: Tensor, streams: Streams) -> Tensor:
    """(y - Q)² / 2 for each transition. Shapes: [B], [B] -> [B]."""
    return (q - y) ** 2 / 2


def huber_loss(q: Tensor, y: Tensor, streams: Streams) -> Tensor:
    """The squared loss up to an error of 1 and linear beyond, which is how DQN clips its errors."""
    return F.huber_loss(q, y, reduction="none", delta=1.0)


Loss = Callable[[Tensor, Tensor, Streams], Tensor]
LOSSES: dict[str, Loss] = {"squared": squared_loss, "huber": huber_loss}


def td_loss(streams_tm1: Streams, a_tm1: Tensor, y: Tensor, loss: Loss = squared_loss) -> Tensor:
    """Eq. 4 for each transition: the loss between Q(s, a) and its target y. Shape: [B]."""
    assert streams_tm1.q is not None
    return loss(of_action(streams_tm1.q, a_tm1), y.detach(), streams_tm1)


def td_errors(
    rewards: Tensor, values: Tensor, next_values: Tensor, terminated: Tensor, gamma: float = 0.99
) -> Tensor:
    """One-step TD: δ_t = r_t + γ V(s_t+1) - V(s_t), with no V past game over.

    All estimators take tensors of one shape [T, ...] and return that shape. `next_values` holds V
    of the state that each step led to: at a time limit, that of the episode's last observation.
    """
    _check(rewards, values, next_values, terminated, gamma=gamma)
    return rewards + gamma * torch.where(terminated.bool(), 0, next_values) - values


def gae(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float = 0.99,
    lam: float = 0.95,
) -> Tensor:
    """Schulman et al. (2016), eq. 16: Â_t = δ_t + γλ Â_t+1.

    A time limit, like the end of the tensors, cuts the sum but still bootstraps.
    """
    _check(rewards, truncated, lam=lam)
    deltas = td_errors(rewards, values, next_values, terminated, gamma)
    return doubling_scan(deltas, lam * _carry(terminated, truncated, gamma, deltas.dtype))


def backward_recursion(deltas: Tensor, carry: Tensor) -> Tensor:
    """GAE as lecture notes compute it: Â_t = δ_t + c_t Â_t+1, from the last step to the first.

    c_t is γλ, or 0 where an episode ends.
    """
    advantages = torch.zeros_like(deltas)
    later: Tensor | float = 0.0
    for t in reversed(range(len(deltas))):
        advantages[t] = later = deltas[t] + carry[t] * later
    return advantages


def doubling_scan(deltas: Tensor, carry: Tensor) -> Tensor:
    """What `backward_recursion` gives, in log T passes instead of T steps of Python.

    Each pass doubles the number of δs that every Â_t has summed.
    """
    advantages, reach = deltas, 1
    while reach < len(advantages):
        advantages = advantages + carry * _later(advantages, reach)
        carry = carry * _later(carry, reach)
        reach *= 2
    return advantages


def monte_carlo_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float = 0.99,
) -> Tensor:
    """The discounted return, less V(s_t): the sum of δs telescopes at λ = 1."""
    return gae(rewards, values, next_values, terminated, truncated, gamma, lam=1.0)


def n_step_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float = 0.99,
    n: int = 5,
) -> Tensor:
    """r_t + ... + γ^n V(s_t+n) - V(s_t), which is the n-step return of the δs."""
    require_at_least(1, n=n)
    _check(rewards, truncated)
    deltas = td_errors(rewards, values, next_values, terminated, gamma)
    carry = _carry(terminated, truncated, gamma, deltas.dtype)
    steps = range(max(1, min(n, len(deltas))))
    windows = (torch.stack([_later(series, step) for step in steps]) for series in (deltas, carry))
    return n_step_return(*windows)[0]


def _carry(terminated: Tensor, truncated: Tensor, gamma: float, dtype: torch.dtype) -> Tensor:
    return gamma * (~(terminated.bool() | truncated.bool())).to(dtype)


def _later(series: Tensor, steps: int) -> Tensor:
    """Row t holds row t + `steps`, or zeros past the end."""
    return torch.cat([series[steps:], torch.zeros_like(series[:steps])])


def _check(*series: Tensor, **shares: float) -> None:
    if not all(isinstance(one, Tensor) and one.ndim for one in series):
        raise UserError("Give torch tensors, with time along the first axis.")
    if len({one.shape for one in series}) > 1:  # broadcasting would be silently wrong
        raise UserError(f"The tensors must have one shape, not {[list(s.shape) for s in series]}.")
    for name, share in shares.items():
        if not 0 <= share <= 1:
            raise UserError(f"{name} must be from 0 to 1, not {share}.")


def of_action(per_action: Tensor, actions: Tensor) -> Tensor:
    """Pick each row's entry. Shapes: [B, actions], [B] -> [B]."""
    return per_action.gather(-1, actions.unsqueeze(-1)).squeeze(-1)
