import torch
from toys import random_agent, same_weights

from repro.training.averaging import WeightAverage


def test_it_follows_the_weights_at_first_and_averages_them_later():
    source = random_agent().network
    average = WeightAverage(source, 8192)
    with torch.no_grad():
        source.value.output.bias.fill_(0)
        average.follow(392, 400)
        assert same_weights(average.network, source)
        source.value.output.bias.fill_(1)
    for frames in range(204_800, 204_800 + 4096, 8):
        average.follow(frames, frames + 8)
    assert average.network.value.output.bias.item() == 1 - 0.75**2
