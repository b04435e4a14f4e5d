"""One contract for every method, then each fast path against its plain twin."""

import copy
import math

import numpy as np
import pytest
import torch
from captum.attr import GuidedBackprop, Occlusion, Saliency
from scipy.ndimage import gaussian_filter
from toys import random_agent, same_weights

from analysis import METHODS, saliency
from analysis.drawing.overlays import PALETTES, Scale, overlay
from analysis.maps.perturbations import sarfa_score
from repro import UserError

each_method = pytest.mark.parametrize("method", METHODS)


def present(maps):
    return [stream for stream in maps if stream is not None]


def assert_alike(actual, expected, tolerance=2e-3):
    expected = np.asarray(expected)
    assert expected.max() > 0
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


@each_method
@pytest.mark.parametrize("kind", ["dueling", "dqn", "a2c", "module"])
def test_maps_are_the_same_at_any_batch_size_and_change_nothing(method, kind, observations):
    agent, frames = random_agent(kind=kind), observations[:3].copy()
    before, random_state = copy.deepcopy(agent.network), torch.get_rng_state()
    together = saliency(agent, frames, method)
    with torch.inference_mode():
        apart = saliency(agent, frames, method, batch_size=1)
    assert (together.value is None) == (method == "sarfa")
    for whole, single in zip(present(together), present(apart), strict=True):
        assert (whole.shape, whole.dtype) == ((3, 84, 84), np.float32)
        assert whole.min() >= 0
        assert_alike(single, whole, 0.02)  # rounding can tip a ReLU that is at its corner
    assert same_weights(agent.network, before)
    assert all(p.grad is None and p.requires_grad for p in agent.network.parameters())
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in agent.network.modules())
    assert np.array_equal(frames, observations[:3])
    assert torch.equal(torch.get_rng_state(), random_state)


@each_method
@pytest.mark.parametrize("blind", ["value", "advantage"])
def test_a_constant_stream_has_a_zero_map(method, blind, agent, observations):
    with torch.no_grad():
        getattr(agent.network, blind).output.weight.zero_()
    for stream, maps in saliency(agent, observations[:1], method)._asdict().items():
        assert maps is None or maps.any() == (stream != blind)


def watching(value_pixel, advantage_pixel):
    """An agent whose V, and whose advantage for action 2, each read one pixel, of the last
    frame and of the one before: Grad-CAM tells channels apart, but not places in one."""
    agent = random_agent()
    network, encoder = agent.network, agent.network.encoder
    network.requires_grad_(False)
    encoder.conv1.zero_sum = False
    for weight in network.parameters():
        weight.zero_()
    streams = [(network.value, 0, value_pixel), (network.advantage, 2, advantage_pixel)]
    for channel, (stream, output, (y, x)) in enumerate(streams):
        # The central taps of each layer lead from cell i to pixel 8i + 18.
        encoder.conv1.weight[channel, 3 - channel, 2, 2] = 1
        encoder.conv2.weight[channel, channel, 2, 2] = 1
        encoder.conv3.weight[channel, channel, 1, 1] = 1
        stream.hidden.weight[0, (((y - 18) // 8) * 7 + (x - 18) // 8) * 64 + channel] = 1
        stream.output.weight[output, 0] = 1
    return agent


@each_method
def test_a_hot_pixel_lands_in_its_place_on_the_screen(method):
    pixels = {"value": (26, 58), "advantage": (58, 26)}
    frames = np.zeros((1, 4, 84, 84), np.uint8)
    for frame, (y, x) in zip((3, 2), pixels.values(), strict=True):
        frames[0, frame, y, x] = 255
    black = np.zeros((210, 160, 3), np.uint8)
    for stream, maps in saliency(watching(*pixels.values()), frames, method)._asdict().items():
        if maps is not None:
            scale = Scale(0.6 * maps.max(), maps.max(), 0)
            red = overlay(black, scale.strength(maps[0]), PALETTES["red"], 1)[..., 0]
            centre = [np.average(axis, weights=red) for axis in np.indices(red.shape)]
            y, x = pixels[stream]
            assert centre == pytest.approx([(y + 0.5) * 210 / 84, (x + 0.5) * 160 / 84], abs=4)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"gradcam"}))
def test_the_question_changes_only_the_advantage_map(method, agent, observations):
    questions = [{"action": "LEFT"}, {"action": np.int64(2)}, {"action": "left", "versus": "RIGHT"}]
    left, right, contrast = (saliency(agent, observations[:1], method, **q) for q in questions)
    assert np.array_equal(left.value, right.value) and np.array_equal(left.value, contrast.value)
    assert not np.array_equal(left.advantage, right.advantage)
    assert not np.array_equal(left.advantage, contrast.advantage)


def by_captum(agent, observations, attribute):
    frames = torch.from_numpy(observations).float().requires_grad_()
    greedy = agent.streams(observations).advantage.argmax(1)
    value = attribute(lambda x: agent.network(x).value, frames, None)
    return value, attribute(lambda x: agent.network(x).advantage, frames, greedy)


@pytest.mark.parametrize("kind", ["dueling", "dqn", "a2c", "module"])
def test_jacobian_equals_captums(kind, observations):
    agent = random_agent(kind=kind)
    expected = by_captum(agent, observations, lambda f, x, t: Saliency(f).attribute(x, target=t))
    for ours, theirs in zip(saliency(agent, observations), expected, strict=True):
        assert_alike(ours, theirs.sum(1))


def test_jacobian_equals_finite_differences(agent, observations):
    maps = saliency(agent, observations[:1], action="LEFT", versus="RIGHT")
    network, frames = agent.network.double(), torch.from_numpy(observations[:1]).double()
    for y, x in [(3, 80), (41, 42), (70, 9)]:
        nudges = torch.zeros(4, 4, 84, 84, dtype=torch.float64)
        nudges[range(4), range(4), y, x] = 1e-4
        with torch.no_grad():
            up, down = network(frames + nudges), network(frames - nudges)
        value, q = (up.value - down.value).numpy() / 2e-4, (up.q - down.q).numpy() / 2e-4
        assert maps.value[0, y, x] == pytest.approx(abs(value).sum(), 1e-3)
        assert maps.advantage[0, y, x] == pytest.approx(abs(q[:, 3] - q[:, 2]).sum(), 1e-3)


@pytest.mark.parametrize("kind", ["dueling", "module"])
def test_occlusion_equals_captums(kind, observations):
    agent = random_agent(kind=kind)

    def attribute(forward, frames, target):
        square = (4, 5, 5)
        return Occlusion(forward).attribute(
            frames, square, square, target=target, perturbations_per_eval=100
        )

    expected = by_captum(agent, observations[:1], attribute)
    for ours, theirs in zip(saliency(agent, observations[:1], "occlusion"), expected, strict=True):
        assert_alike(ours, theirs[:, 0].abs())


def test_blur_and_sarfa_equal_probes_built_one_by_one(agent, observations):
    frames = observations[0].astype(np.float32)
    soft = gaussian_filter(frames, (0, 3, 3))
    y, x = np.indices((84, 84))
    places = [(row, column) for row in range(0, 84, 5) for column in range(0, 84, 5)]
    masks = np.array([np.exp(-((y - a) ** 2 + (x - b) ** 2) / 50) for a, b in places])[:, None]
    with torch.no_grad():
        probed = agent.network(torch.from_numpy(frames * (1 - masks) + soft * masks).float())
    plain = agent.streams(observations[:1])
    greedy = int(plain.q.argmax())
    expected = [
        (probed.value - plain.value) ** 2 / 2,
        ((probed.advantage - plain.advantage) ** 2).sum(1) / 2,
        sarfa_score(plain.q, probed.q, greedy, [a for a in range(6) if a != greedy]),
    ]
    ours = [
        *saliency(agent, observations[:1], "blur"),
        saliency(agent, frames[None].astype(np.uint8), "sarfa")[1],
    ]
    for maps, scores in zip(ours, expected, strict=True):
        assert_alike(maps[0, ::5, ::5].ravel(), scores)


def test_sarfa_by_hand():
    q = torch.tensor([[0.6, 0.2, 0.2]]).log()
    probed = torch.tensor([[0.2, 0.6, 0.2], [0.8, 0.1, 0.1]]).log()
    similarity = 1 / (1 + 0.75 * math.log(1.5) + 0.25 * math.log(0.5))
    expected = [2 / (1 / 0.4 + 1 / similarity), 0]
    assert sarfa_score(q, probed, 0, [1, 2]).tolist() == pytest.approx(expected)


def test_guided_backprop_drops_negative_paths():
    agent, frames = watching((26, 66), (58, 26)), np.full((1, 4, 84, 84), 255, np.uint8)
    agent.network.value.output.weight.neg_()
    assert saliency(agent, frames).value.any()
    assert not saliency(agent, frames, "guided-backprop").value.any()


@pytest.mark.filterwarnings("ignore:Setting backward hooks")
def test_guided_backprop_equals_captums(agent, observations):
    class Value(torch.nn.Sequential):
        def forward(self, frames):
            return super().forward(frames).value

    frames = torch.from_numpy(observations).float().requires_grad_()
    expected = GuidedBackprop(Value(agent.network)).attribute(frames).abs().sum(1)
    assert_alike(saliency(agent, observations, "guided-backprop").value, expected)


def test_guided_backprop_sees_functional_relus(observations):
    agent = random_agent(kind="module")
    agent.network.module.last.weight.data.fill_(-1)
    assert saliency(agent, observations).value.any()
    assert not saliency(agent, observations, "guided-backprop").value.any()


def test_smoothgrad_follows_its_seed(agent, observations):
    a, b, c = (saliency(agent, observations[:1], "smoothgrad", seed=s).value for s in (0, 0, 1))
    assert np.array_equal(a, b) and not np.array_equal(a, c)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "lime"}, "Choose from jacobian"),
        ({"action": "UP"}, "It has NOOP, FIRE"),
        ({"action": 6}, "no action 6"),
        ({"action": "LEFT", "versus": 3}, "against itself"),
        ({"layer": "encoder.conv1"}, "Only gradcam"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_questions_are_named(agent, observations, options, cause):
    with pytest.raises(UserError, match=cause):
        saliency(agent, observations, **options)
