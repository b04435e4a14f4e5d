"""An L2 penalty on both streams, after Daley et al. (2025).

Among all V and A with the same sum, the penalty prefers the smallest. That makes the streams
identifiable without subtracting anything, so it goes with the naive aggregator.

dueling train pong --plugin examples/l2_streams.py --loss l2-streams --aggregator naive
"""

from torch import Tensor

import repro

PENALTY = 1e-3


@repro.register_loss("l2-streams")
def l2_streams(q: Tensor, target: Tensor, streams: repro.Streams) -> Tensor:
    assert streams.q is not None
    advantage = streams.q - streams.value[:, None]  # `streams.advantage` would be centred
    size = streams.value**2 + (advantage**2).sum(dim=-1)
    return ((q - target) ** 2 + PENALTY * size) / 2
