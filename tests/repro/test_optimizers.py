import numpy as np
import pytest
import torch

from repro.optimizers import OPTIMIZERS, clipped


def descend(name, gradients, lr, epsilon, weight_decay=0.0):
    weights, optimizer = [torch.ones(len(gradients[0]))], OPTIMIZERS[name]
    moments = optimizer.start(weights, epsilon)
    for gradient in torch.tensor(gradients, dtype=torch.float32):
        optimizer.step(weights, [gradient], moments, torch.tensor(lr), epsilon, weight_decay)
    return weights[0].numpy()


def test_rmsprop_follows_deepminds_formula():
    gradients = np.random.default_rng(0).normal(0.3, 0.4, (60, 5))
    expected, mean, square = 1.0, 0.0, 0.0
    for gradient in gradients:
        mean = 0.95 * mean + 0.05 * gradient
        square = 0.95 * square + 0.05 * gradient**2
        expected -= 0.1 * gradient / np.sqrt(square - mean**2 + 0.01)
    np.testing.assert_allclose(descend("rmsprop", gradients, 0.1, 0.01), expected, rtol=1e-5)


def test_first_steps_by_hand():
    # Under RMSProp's root: 0.2 - 0.01 + 0.06 = 0.5². Adam's first step is g / (|g| + ε).
    assert descend("rmsprop", [[2.0]], 0.1, 0.06, 0.5) == pytest.approx(0.95 - 0.1 * 2 / 0.5)
    assert descend("adam", [[2.0]], 0.1, 2.0, 0.5) == pytest.approx(0.95 - 0.1 * 2 / 4)


@pytest.mark.parametrize(("limit", "expected"), [(10, [6, 8]), (100, [30, 40])])
def test_gradients_are_clipped_together(limit, expected):
    gradients = clipped([torch.tensor([30.0]), torch.tensor([40.0])], limit)
    assert torch.cat(gradients).tolist() == pytest.approx(expected)
