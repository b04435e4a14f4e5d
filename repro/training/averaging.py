"""A moving average of the weights, for checkpoints. Training itself never reads it."""

import copy

import torch

from repro import schedules
from repro.networks import Network

_PERIOD_FRAMES = 2048


class WeightAverage:
    """`network` follows `source` over about `span_frames`. With a span of 0 it is `source`."""

    def __init__(self, source: Network, span_frames: int) -> None:
        self._source, self._span_frames = source, span_frames
        self.network = copy.deepcopy(source) if span_frames else source

    @torch.no_grad()
    def follow(self, before: int, now: int) -> None:
        """Take account of the training between these two frame counts."""
        if not self._span_frames:
            return
        # Early in a run the weights improve faster than they jitter, so the span is kept short.
        span = min(self._span_frames, now / 20)
        share = min(1.0, max(_PERIOD_FRAMES, now - before) / span)
        if share == 1 or schedules.crossed(_PERIOD_FRAMES, before, now):
            pairs = zip(self.network.parameters(), self._source.parameters(), strict=True)
            for average, weight in pairs:
                average.lerp_(weight, share)
