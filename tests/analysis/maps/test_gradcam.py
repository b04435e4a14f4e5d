import numpy as np
import pytest
import torch
import torch.nn.functional as F
from captum.attr import LayerGradCam
from foreign import Residual, Small, seeded
from torch import nn

import repro
from analysis import saliency
from analysis.maps.feature_maps import FeatureMaps
from analysis.questions import NotApplicable
from repro import UserError
from repro.atari.emulator import Emulator


def value_map(agent, observations, layer=None):
    return torch.from_numpy(saliency(agent, observations, "gradcam", layer=layer).value)


def by_captum(agent, observations, layer):
    method = LayerGradCam(lambda x: agent.network(x).value, layer)
    return method.attribute(torch.tensor(observations).float())[:, 0].abs().detach()


def test_the_papers_encoder_gives_captums_cells_at_their_centres(agent, observations):
    cells = by_captum(agent, observations, agent.network.encoder.relu3)
    # Cell i is centred at 17.5 + 8i, so pixels 0 to 17 show the first and 66 to 83 the last.
    ours = value_map(agent, observations)
    torch.testing.assert_close(ours[:, [17, 66]][:, :, [17, 66]], cells[:, ::6, ::6])
    torch.testing.assert_close(ours[:, 18, 0], (15 * cells[:, 0, 0] + cells[:, 1, 0]) / 16)


def test_a_residual_network_is_read_after_its_last_sum_and_relu(observations):
    module = seeded(Residual)
    features = module.features(torch.tensor(observations) / 255).detach()
    weights = module.head.weight.mean(0).reshape(4, 11, 11).mean((1, 2), keepdim=True)
    expected = (weights * features).sum(1).abs().detach()
    ours = value_map(repro.agent_from_module(module, "pong"), observations)
    torch.testing.assert_close(ours[:, ::8, ::8], expected, rtol=1e-3, atol=1e-9)
    assert expected.min() > 0


def test_a_layer_can_be_named_even_before_an_in_place_relu(observations):
    agent = repro.agent_from_module(seeded(Residual), "pong")
    expected = by_captum(agent, observations, agent.network.module.stem)
    ours = value_map(agent, observations, "stem")
    torch.testing.assert_close(ours[:, ::2, ::2], expected, rtol=1e-3, atol=1e-9)
    plain, in_place = (
        repro.agent_from_module(seeded(Small, activation=nn.ReLU(inplace)), "pong")
        for inplace in (False, True)
    )
    before = value_map(plain, observations, "conv")
    assert torch.equal(value_map(in_place, observations, "conv"), before)
    assert not torch.equal(value_map(in_place, observations), before)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [("stme", "nearest: stem"), ("pool", "runs 2 times"), ("head", "no feature map")],
)
def test_a_layer_that_cannot_serve_is_refused(observations, layer, cause):
    with pytest.raises(UserError, match=cause):
        value_map(repro.agent_from_module(Residual(), "pong"), observations, layer)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "layers",
    [
        [nn.Conv2d(1, 1, (3, 8), (2, 4), (1, 0)), nn.Conv2d(1, 1, 3, dilation=2)],
        [nn.Conv2d(1, 1, 4, padding="same"), nn.AvgPool2d(3, 2, 1), nn.AvgPool2d(2)],
        [nn.ZeroPad2d((3, 0, 1, 0)), nn.Conv2d(1, 1, 5, 3, 2, padding_mode="reflect")],
        [nn.Conv2d(1, 1, 1), nn.AdaptiveAvgPool2d((21, 12))],
    ],
)
def test_a_cell_is_centred_on_the_pixels_that_it_reads(layers):
    frames = torch.ones(1, 1, 84, 84, requires_grad=True)
    network = nn.Sequential(*layers)
    for weight in network.parameters():
        nn.init.ones_(weight)
    with FeatureMaps(frames) as seen:
        output = network(frames)
    (read,) = torch.autograd.grad(output[0, 0, 4, 5], frames)
    rows, columns = seen.of(output).centres()
    centre = [np.average(axis, weights=read[0, 0]) for axis in np.indices((84, 84))]
    assert [rows[4], columns[5]] == pytest.approx(centre, abs=1e-4)


@pytest.mark.parametrize(
    "module",
    [
        nn.Sequential(nn.Flatten(), nn.Linear(4 * 84 * 84, 6)),
        Small(prepare=lambda x: x.flip(3)),
        Small(prepare=lambda x: F.pad(x[:, :, 20:], (0, 0, 0, 20))),
    ],
)
def test_it_says_so_where_no_cell_can_be_placed(module, observations):
    with pytest.raises(NotApplicable, match="Grad-CAM does not apply"):
        saliency(repro.agent_from_module(module, "pong"), observations, "gradcam")


def test_no_advantage_map_of_the_shipped_enduro_agent_is_blank():
    agent = repro.load_agent("enduro-dueling", "cpu")
    emulator, seen = Emulator(agent.game, np.random.default_rng(0)), []
    for _ in range(200):
        emulator.step(1)
        seen.append(emulator.observation)
    assert saliency(agent, np.array(seen[::10]), "gradcam").advantage.any(axis=(1, 2)).all()
