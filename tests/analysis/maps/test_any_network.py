"""Every method on networks that are not the paper's, where a fast path could be silently wrong."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from foreign import Residual, Small, seeded
from torch import nn
from toys import same_weights

import repro
from analysis import METHODS, saliency
from analysis.questions import NotApplicable
from repro.agents.agent import Agent
from repro.agents.distributional import build_any_network
from repro.atari.games import Game
from repro.config.plugins import load_plugins
from repro.networks import Architecture, initialise

EXAMPLES = Path(repro.__file__).parents[1] / "examples"

ARCHITECTURES = {
    "impala": {"encoder": "impala"},
    "softmax": {"aggregator": "softmax"},
    "c51": {"heads": "categorical", "atoms": 5},
    "padded": {"heads": "categorical-dueling", "atoms": 5, "encoder": "nature-padded"},
}


@pytest.fixture(scope="module", params=["residual", *ARCHITECTURES])
def unusual(request):
    if request.param == "residual":
        return repro.agent_from_module(seeded(Residual), "pong")
    load_plugins([EXAMPLES / "impala.py", EXAMPLES / "softmax_aggregator.py"])
    network = build_any_network(Architecture(6, stream_width=16, **ARCHITECTURES[request.param]))
    initialise(network, "he-full", torch.Generator().manual_seed(0))
    getattr(network, "support", torch.empty(5)).copy_(torch.arange(5))
    return Agent(network, Game("pong"))


class Opaque(nn.Module):
    """Hides what a network is, so that only the plain paths can run."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, frames):
        return self.inner(frames)


@pytest.mark.parametrize("method", METHODS)
def test_maps_equal_those_of_the_plain_path_and_change_nothing(method, unusual, observations):
    # The slow methods treat each observation alone in any case.
    frames = observations[: 2 if method in ("jacobian", "gradcam", "guided-backprop") else 1]
    before, random_state = copy.deepcopy(unusual.network), torch.get_rng_state()
    plain = repro.agent_from_module(Opaque(unusual.network), "pong", input_scale=1)
    with torch.inference_mode():
        expected = saliency(plain, frames, method, batch_size=1)
    for ours, theirs in zip(saliency(unusual, frames, method), expected, strict=True):
        if theirs is not None:
            assert ours.shape == (len(frames), 84, 84) and ours.min() >= 0 and theirs.any()
            # On a flat background, rounding decides which pixel wins a max-pool.
            assert np.linalg.norm(ours - theirs) <= 0.05 * np.linalg.norm(theirs)
    assert same_weights(unusual.network, before)
    assert all(weight.grad is None for weight in unusual.network.parameters())
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in unusual.network.modules())
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize(
    "activation", [nn.LeakyReLU(), nn.PReLU(), nn.ELU(), nn.GELU(), nn.SiLU(True), nn.Mish()]
)
def test_guided_backprop_guides_other_rectifiers(activation, observations):
    module = Small(lambda v, a: (v, a), activation)
    module.v.weight.detach().fill_(-1)
    agent = repro.agent_from_module(module, "pong", outputs="dueling")
    assert saliency(agent, observations[:1]).value.any()
    assert not saliency(agent, observations[:1], "guided-backprop").value.any()


def test_guided_backprop_says_so_where_there_is_nothing_to_guide(observations):
    agent = repro.agent_from_module(Small(activation=nn.Tanh()), "pong")
    with pytest.raises(NotApplicable, match="no ReLU"):
        saliency(agent, observations, "guided-backprop")
