"""An aggregator between the paper's mean and max: it weights the advantages by their softmax.

dueling train pong --plugin examples/softmax_aggregator.py --aggregator softmax
"""

from torch import Tensor

import repro


@repro.register_aggregator("softmax")
def softmax_weighted(value: Tensor, advantage: Tensor) -> Tensor:
    """Q = V + A - Σ softmax(A) A, so that V is the expected Q of the softmax policy."""
    baseline = (advantage.softmax(dim=-1) * advantage).sum(dim=-1, keepdim=True)
    return value + advantage - baseline
