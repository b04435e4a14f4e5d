"""Returns and targets. Time runs along the first axis; a discount of 0 ends the sum."""

import torch
from torch import Tensor


def n_step_return(rewards: Tensor, discounts: Tensor) -> tuple[Tensor, Tensor]:
    """r_0 + γ_0 r_1 + γ_0 γ_1 r_2 + ..., and the discount left for the state after them.

    Shapes: [n, B], [n, B] -> [B], [B].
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


def of_action(per_action: Tensor, actions: Tensor) -> Tensor:
    """Pick each row's entry. Shapes: [B, actions], [B] -> [B]."""
    return per_action.gather(-1, actions.unsqueeze(-1)).squeeze(-1)
