import pytest
import torch

from repro.speed.transfers import stack_channels_last
from repro.speed.tuned_layers import tuned


def test_stacking_changes_only_the_layout(observations):
    batch = stack_channels_last(observations, torch.device("cpu"))
    assert torch.equal(batch, torch.from_numpy(observations))
    assert batch.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.3)])
def test_the_tuned_twin_has_the_same_outputs_and_gradients(agent, observations, dtype, tolerance):
    frames = torch.from_numpy(observations)
    results = []
    for network in (agent.network, tuned(agent.network, dtype).requires_grad_()):
        q = network(frames).q
        results.append([q, *torch.autograd.grad(q.square().sum(), list(network.parameters()))])
    # In bfloat16 a few of the 32 hidden units fall on the other side of their ReLU.
    for plain, fast in zip(*results, strict=True):
        assert (fast - plain).norm() < tolerance * plain.norm()
