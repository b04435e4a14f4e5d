import numpy as np
import pytest
import torch
from toys import random_agent, same_weights

from repro.optimizers import CentredRMSProp, Weights
from repro.settings import make_settings


def test_rmsprop_follows_deepminds_formula():
    gradients = np.random.default_rng(0).normal(0.3, 0.4, (60, 5))
    weight = torch.zeros(5)
    optimizer = CentredRMSProp([weight], lr=0.1, eps=0.01)
    expected, mean, square = np.zeros((3, 5))
    for gradient in gradients:
        weight.grad = torch.tensor(gradient, dtype=torch.float32)
        optimizer.step()
        mean = 0.95 * mean + 0.05 * gradient
        square = 0.95 * square + 0.05 * gradient**2
        expected -= 0.1 * gradient / np.sqrt(square - mean**2 + 0.01)
    np.testing.assert_allclose(weight, expected, rtol=1e-5)


def test_first_rmsprop_step_by_hand():
    weight = torch.zeros(1)
    weight.grad = torch.tensor([2.0])
    CentredRMSProp([weight], lr=1.0, eps=0.06).step()
    assert weight.item() == pytest.approx(-2 / 0.5)  # 0.2 - 0.01 + 0.06 = 0.5²


def step(weights, observations, scale=1.0):
    weights.descend(scale * weights.online(torch.from_numpy(observations)).q.square().sum(), 1e-3)


@pytest.mark.parametrize(("scale", "clipped"), [(1e3, True), (1e-5, False)])
def test_the_gradient_is_clipped_to_norm_10(observations, scale, clipped):
    weights = Weights(random_agent().network, torch.float32, make_settings({"preset": "paper"}))
    step(weights, observations, scale)
    norm = torch.cat([p.grad.flatten() for p in weights.master.parameters()]).double().norm()
    assert norm == pytest.approx(10, rel=1e-3) if clipped else 0 < norm < 1


def test_steps_too_small_for_bfloat16_add_up_in_the_master(observations):
    weights = Weights(random_agent().network, torch.bfloat16, make_settings({}))
    step(weights, observations)
    master, online = weights.master.encoder.conv2.weight, weights.online.encoder.conv2.weight
    assert torch.equal(online, master.bfloat16())
    assert not torch.equal(online.float(), master)
    assert weights.online(torch.from_numpy(observations)).q.dtype == torch.float32


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_restored_weights_take_the_same_next_step(observations, preset):
    settings = make_settings({"preset": preset})
    first, second = (Weights(random_agent(seed=s).network, torch.float32, settings) for s in (0, 1))
    step(first, observations)
    as_in_a_file = torch.contiguous_format
    second.restore({name: t.clone(memory_format=as_in_a_file) for name, t in first.state().items()})
    step(first, observations[:2])
    step(second, observations[:2])
    assert same_weights(first.master, second.master)
