"""The paper's saliency: |∂V/∂s| and |∂A(s, a*)/∂s|, summed over the four frames."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor

from analysis.questions import Explain, Question
from repro.atari.games import SIDE
from repro.networks import EncodedNetwork, Encoder, InputConv, Network, Streams, has_nature_encoder
from repro.speed.tuned_layers import tuned


def jacobian(network: Network, question: Question) -> Explain:
    network = tuned(network)

    def gradients(streams: Streams, start: Tensor) -> list[Tensor]:
        """One forward pass serves both maps."""
        outputs = question.outputs(streams)
        return [torch.autograd.grad(y.sum(), start, retain_graph=True)[0] for y in outputs]

    def explain(frames: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(network, EncodedNetwork) and has_nature_encoder(network):
            encoder = cast(Encoder, network.encoder)
            conv = encoder.conv1
            first = conv(frames).requires_grad_()
            streams = network.heads(encoder.after_conv1(first.clone()))
            value, advantage = (_pixel_magnitudes(conv, g) for g in gradients(streams, first))
        else:
            frames = frames.detach().requires_grad_()
            value, advantage = (g.abs().sum(dim=1) for g in gradients(network(frames), frames))
        return value, advantage

    return explain


def _pixel_magnitudes(conv: InputConv, gradient: Tensor) -> Tensor:
    """The pixels' |gradient|, summed over frames, from the first layer's [B, 32, 20, 20].

    Four input channels fill a quarter of a vector register. Seen as 21x21 blocks of 4x4 pixels,
    the same layer is a 2x2 convolution on 64 channels, which is several times faster.
    """
    weight = conv.filters().reshape(32, 4, 2, 4, 2, 4)  # out, frame, 2 x (block, pixel)
    weight = weight.permute(0, 1, 3, 5, 2, 4).reshape(32, 64, 2, 2)
    blocks = F.conv_transpose2d(gradient, weight).abs_().permute(0, 2, 3, 1)
    summed = blocks.reshape(-1, 21, 21, 4, 16).sum(dim=3)
    return summed.reshape(-1, 21, 21, 4, 4).transpose(2, 3).reshape(-1, SIDE, SIDE)
