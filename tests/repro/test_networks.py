import numpy as np
import pytest
import torch
import torch.nn.functional as F
from toys import random_agent

from repro import UserError
from repro.networks import AGGREGATORS, Architecture, InputConv, build_network, centre, initialise


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("naive", [[11, 12, 16], [-5, -1, 3]]),
        ("max", [[5, 6, 10], [-9, -5, -1]]),
        ("mean", [[8, 9, 13], [-5, -1, 3]]),
    ],
)
def test_aggregators_by_hand(name, expected):
    # The rows' means (3, 0) and maxima (6, 4) differ, so reducing over the batch fails.
    value, advantage = torch.tensor([[10.0], [-1.0]]), torch.tensor([[1.0, 2, 6], [-4, 0, 4]])
    assert AGGREGATORS[name](value, advantage).tolist() == expected


def test_parameter_counts_are_the_papers():
    def count(**options):
        return sum(p.numel() for p in build_network(Architecture(18, **options)).parameters())

    encoder, hidden = 8_224 + 32_832 + 36_928, 3136 * 512 + 512
    assert count() == encoder + 2 * hidden + 513 + 18 * 513
    assert count(heads="single") == encoder + hidden + 18 * 513
    assert count(heads="single", shared_bias=True) == encoder + hidden + 18 * 512 + 1


@pytest.mark.parametrize(
    "options", [{"kind": "dqn"}, *({"aggregator": name} for name in AGGREGATORS)], ids=str
)
def test_the_ranking_differs_from_q_by_one_amount_in_each_state(options, observations):
    network, frames = random_agent(**options).network, torch.from_numpy(observations)
    torch.testing.assert_close(centre(network.ranking(frames)), centre(network(frames).q))


@pytest.mark.parametrize("aggregator", AGGREGATORS)
def test_a_dueling_network_gives_its_own_value_stream(aggregator, observations):
    agent = random_agent(aggregator=aggregator)
    features = agent.network.encoder(torch.from_numpy(observations))
    value, raw = agent.network.value(features), agent.network.advantage(features)
    streams = agent.streams(observations)
    torch.testing.assert_close(streams.value, value[:, 0])
    torch.testing.assert_close(streams.advantage, raw - raw.mean(1, keepdim=True))
    torch.testing.assert_close(streams.q, AGGREGATORS[aggregator](value, raw))


def test_one_stream_splits_exactly(observations):
    agent = random_agent(kind="dqn")
    value, advantage, q = agent.streams(observations)
    torch.testing.assert_close(value, q.mean(1))
    torch.testing.assert_close(value[:, None] + advantage, q)
    assert agent.heads == "single"


def test_q_is_the_same_alone_and_in_a_batch(agent, observations):
    alone = torch.cat([agent.streams(one[None]).q for one in observations])
    torch.testing.assert_close(alone, agent.streams(observations).q, atol=1e-4, rtol=0)
    assert alone.std(dim=0).min() > 1e-3


def test_the_input_is_divided_by_255_or_centred(observations):
    conv, frames = InputConv(), torch.from_numpy(observations).float()
    torch.testing.assert_close(conv(frames), F.conv2d(frames / 255, conv.weight, conv.bias, 4))
    conv.centre_on(torch.tensor([80.0, 120.0]).repeat(50)[:, None, None].expand(-1, 84, 84))
    expected = F.conv2d((frames - 100) / 40, conv.weight, conv.bias, 4)
    torch.testing.assert_close(conv(frames), expected)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.zeros((1, 4, 84, 84), np.float32), "uint8"),
        (torch.zeros(1, 4, 84, 84), "uint8"),
        (np.zeros((4, 84, 84), np.uint8), "shape"),
        (np.zeros((1, 84, 84, 4), np.uint8), "shape"),
    ],
)
def test_wrong_observations_are_named(agent, bad, cause):
    with pytest.raises(UserError, match=cause):
        agent.streams(bad)


def test_views_and_tensors_are_taken(agent, observations):
    expected = agent.streams(observations).q
    torch.testing.assert_close(agent.streams(observations[::-1]).q.flip(0), expected)
    torch.testing.assert_close(agent.streams(torch.from_numpy(observations)).q, expected)


def test_zero_sum_filters_ignore_a_change_of_background(observations):
    conv, frames = InputConv(zero_sum=True), torch.from_numpy(observations).float()
    torch.testing.assert_close(conv(frames + 90), conv(frames))
    assert not torch.allclose(conv(frames), conv(frames.flip(-1)), atol=1e-2)


@pytest.mark.parametrize(
    ("scheme", "hidden", "output"),
    [("he", 2**0.5, 0.05), ("he-full", 2**0.5, 2**0.5), ("uniform", 3**-0.5, 3**-0.5)],
)
def test_first_weights_have_their_schemes_spread(scheme, hidden, output):
    network = build_network(Architecture(18, heads="single"))
    initialise(network, scheme, torch.Generator().manual_seed(0))
    assert network.q.hidden.weight.std().item() * 3136**0.5 == pytest.approx(hidden, rel=0.03)
    assert network.q.output.weight.std().item() * 512**0.5 == pytest.approx(output, rel=0.03)
