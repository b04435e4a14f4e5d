import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from repro import UserError
from repro.networks import Streams
from repro.returns import (
    backward_recursion,
    double_q_target,
    doubling_scan,
    gae,
    huber_loss,
    monte_carlo_advantages,
    n_step_advantages,
    n_step_return,
    q_target,
    td_errors,
    td_loss,
)

R, DISCOUNT = torch.tensor([1.0, -1.0]), torch.tensor([0.5, 0.0])
TARGET = torch.tensor([[2.0, 8.0, 4.0], [9.0, 9.0, 9.0]])


def test_regular_target_takes_the_target_networks_max():
    assert q_target(R, DISCOUNT, TARGET).tolist() == [5.0, -1.0]


def test_double_target_chooses_online_and_values_by_target():
    # The target's own max (8) and the online value (100) are decoys.
    online = torch.tensor([[0.0, 1.0, 100.0], [5.0, 0.0, 0.0]])
    assert double_q_target(R, DISCOUNT, TARGET, online).tolist() == [3.0, -1.0]


def test_n_step_return_stops_at_a_zero_discount():
    rewards = torch.tensor([[1.0, 1.0], [2.0, 2.0], [4.0, 4.0]])
    discounts = torch.tensor([[0.5, 0.5], [0.25, 0.0], [0.5, 0.5]])
    returns, remaining = n_step_return(rewards, discounts)
    assert returns.tolist() == [1 + 1 + 0.5, 1 + 1]
    assert remaining.tolist() == [0.0625, 0.0]


# A game that ends, one that times out, and one that the tensors cut. The 100 is a decoy.
EPISODES = [
    torch.tensor([1.0, 2.0, 0.0, 4.0, 1.0]),
    torch.tensor([2.0, 1.0, 4.0, 2.0, 3.0]),
    torch.tensor([1.0, 100.0, 2.0, 8.0, 6.0]),
    torch.tensor([False, True, False, False, False]),
    torch.tensor([False, False, False, True, False]),
]


def test_the_estimators_by_hand():
    assert td_errors(*EPISODES[:4], gamma=0.5).tolist() == [-0.5, 1, -3, 6, 1]
    assert gae(*EPISODES, gamma=0.5, lam=0.5).tolist() == [-0.25, 1, -1.5, 6, 1]
    returns = [1 + 0.5 * 2, 2, 0.5 * 4 + 0.25 * 8, 4 + 0.5 * 8, 1 + 0.5 * 6]
    assert (monte_carlo_advantages(*EPISODES, gamma=0.5) + EPISODES[1]).tolist() == returns


def random_episodes(seed, steps):
    generator = torch.Generator().manual_seed(seed)
    rewards, values, last = torch.randn(3, steps + 1, 2, generator=generator, dtype=torch.float64)
    terminated, truncated = torch.rand(2, steps, 2, generator=generator) < 0.1
    next_values = torch.where(terminated | truncated, last[1:], values[1:])
    return rewards[1:], values[:-1], next_values, terminated, truncated


def n_step_by_loop(rewards, values, next_values, terminated, truncated, gamma, n):
    result = torch.zeros_like(rewards)
    for t in range(len(rewards)):
        for env in range(2):
            total = 0
            for k in range(t, min(t + n, len(rewards))):
                total += gamma ** (k - t) * rewards[k, env]
                if terminated[k, env] or truncated[k, env]:
                    break
            rest = 0 if terminated[k, env] else gamma ** (k + 1 - t) * next_values[k, env]
            result[t, env] = total + rest - values[t, env]
    return result


shares = st.one_of(st.sampled_from([0.0, 1.0]), st.floats(0.01, 0.99))


@given(st.integers(0, 10**6), st.integers(1, 14), shares, shares)
def test_gae_is_its_defining_sum_and_the_weighted_mean_of_n_step_estimates(seed, steps, gamma, lam):
    episodes = random_episodes(seed, steps)
    estimate, deltas = gae(*episodes, gamma, lam), td_errors(*episodes[:4], gamma)
    goes_on = ~(episodes[3] | episodes[4])
    for t in range(steps):
        terms = [
            (gamma * lam) ** (k - t) * deltas[k] * goes_on[t:k].all(0) for k in range(t, steps)
        ]
        torch.testing.assert_close(estimate[t], sum(terms))
    by_n = [n_step_by_loop(*episodes, gamma, n) for n in range(1, steps + 1)]
    for n, expected in enumerate(by_n, 1):
        torch.testing.assert_close(n_step_advantages(*episodes, gamma, n), expected)
    weighted = sum((1 - lam) * lam**k * one for k, one in enumerate(by_n)) + lam**steps * by_n[-1]
    torch.testing.assert_close(estimate, weighted)
    torch.testing.assert_close(gae(*episodes, gamma, 0), by_n[0])
    torch.testing.assert_close(monte_carlo_advantages(*episodes, gamma), by_n[-1])


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(UserError, match="one shape"):
        gae(EPISODES[0][:, None], *EPISODES[1:])
    with pytest.raises(UserError, match="lam must be"):
        gae(*EPISODES, lam=95)


def test_the_doubling_scan_is_the_backward_recursion():
    deltas, carry = torch.tensor([1.0, 2, 4, 8, 16]), torch.tensor([0.5, 0.5, 0, 0.25, 0.5])
    assert backward_recursion(deltas, carry).tolist() == [3, 4, 4, 12, 16]
    assert doubling_scan(deltas, carry).tolist() == [3, 4, 4, 12, 16]


def test_the_td_loss_by_hand():
    streams = Streams.from_q(torch.tensor([[1.0, 5], [2, 9]]))
    actions, targets = torch.tensor([1, 0]), torch.tensor([2.0, 2.5])
    assert td_loss(streams, actions, targets).tolist() == [4.5, 0.125]
    assert td_loss(streams, actions, targets, huber_loss).tolist() == [2.5, 0.125]
