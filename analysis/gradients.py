"""The paper's saliency: |∂V/∂s| and |∂A(s, a*)/∂s|, summed over the four frames."""

import torch
import torch.nn.functional as F
from torch import Tensor

from analysis.questions import Explain, Question
from repro.games import SIDE
from repro.kernels import tuned
from repro.networks import InputConv, Network


def jacobian(network: Network, question: Question) -> Explain:
    network = tuned(network)
    encoder = network.encoder

    def explain(frames: Tensor) -> tuple[Tensor, Tensor]:
        first = encoder.conv1(frames).requires_grad_()
        streams = network.heads(encoder.after_conv1(first.clone()))  # one pass serves both maps
        actions = question.actions(streams.advantage)
        outputs = (streams.value, question.lead(streams, actions))
        value, advantage = (
            _pixel_magnitudes(
                encoder.conv1, *torch.autograd.grad(y.sum(), first, retain_graph=True)
            )
            for y in outputs
        )
        return value, advantage

    return explain


def _pixel_magnitudes(conv: InputConv, gradient: Tensor) -> Tensor:
    """Carry a gradient [B, 32, 20, 20] back through the first convolution; sum |it| over frames.

    Four input channels fill a quarter of a vector register. Seen as 21x21 blocks of 4x4 pixels,
    the same layer is a 2x2 convolution on 64 channels, which is several times faster.
    """
    weight = conv.filters().reshape(32, 4, 2, 4, 2, 4)  # out, frame, 2 x (block, pixel)
    weight = weight.permute(0, 1, 3, 5, 2, 4).reshape(32, 64, 2, 2)
    blocks = F.conv_transpose2d(gradient, weight).abs_().permute(0, 2, 3, 1)
    summed = blocks.reshape(-1, 21, 21, 4, 16).sum(dim=3)
    return summed.reshape(-1, 21, 21, 4, 4).transpose(2, 3).reshape(-1, SIDE, SIDE)
