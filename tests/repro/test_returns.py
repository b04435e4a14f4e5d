import torch

from repro.returns import double_q_target, n_step_return, q_target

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
