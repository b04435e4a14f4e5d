"""The methods that Captum computes. Signed results are summed over the frames as magnitudes."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from captum.attr import GuidedBackprop, IntegratedGradients, LayerGradCam, NoiseTunnel, Saliency
from torch import Tensor, nn

from analysis.grids import interpolation, spread
from analysis.questions import Explain, Question
from repro.kernels import tuned
from repro.networks import Network

SMOOTHGRAD_SAMPLES = 24
SMOOTHGRAD_NOISE = 8.0  # grey levels; Captum's default is the whole range of its input
INTEGRATION_STEPS = 32
_GRADCAM_CENTRES = 17.5 + 8 * np.arange(7)  # of the last convolution's cells, in pixels


class _TwoOutputs(nn.Module):
    """A network as Captum wants it: (frames, actions) -> [B, 2], the value and the lead."""

    def __init__(self, network: Network, question: Question) -> None:
        super().__init__()
        self.network, self.question = tuned(network, in_place=False), question

    def forward(self, frames: Tensor, actions: Tensor) -> Tensor:
        streams = self.network(frames.contiguous(memory_format=torch.channels_last))
        return torch.stack([streams.value, self.question.lead(streams, actions)], dim=-1)

    def explain_with(self, attribute: Callable[..., Tensor], *, singly: bool = False) -> Explain:
        """`singly` is for methods that make a batch of their own from each observation."""

        def one_stream(frames: Tensor, actions: Tensor, target: int) -> Tensor:
            size = 1 if singly else len(frames)
            parts = [
                attribute(x.detach().requires_grad_(), target=target, additional_forward_args=(a,))
                for x, a in zip(frames.split(size), actions.split(size), strict=True)
            ]
            return torch.cat(parts).detach().abs().sum(dim=1).float()

        def explain(frames: Tensor) -> tuple[Tensor, Tensor]:
            actions = self.question.actions(self.network(frames).advantage)
            return one_stream(frames, actions, 0), one_stream(frames, actions, 1)

        return explain


def smoothgrad(network: Network, question: Question) -> Explain:
    """The mean |gradient| over noisy copies. All frames get the same noise: clips stay steady."""
    model = _TwoOutputs(network, question)
    tunnel = NoiseTunnel(Saliency(model))

    def attribute(frames: Tensor, **options: object) -> Tensor:
        devices = [] if frames.is_cpu else [frames.device]
        with torch.random.fork_rng(devices, device_type=frames.device.type):
            torch.manual_seed(question.seed)
            return tunnel.attribute(
                frames, nt_samples=SMOOTHGRAD_SAMPLES, stdevs=SMOOTHGRAD_NOISE, **options
            )

    return model.explain_with(attribute, singly=True)


def integrated_gradients(network: Network, question: Question) -> Explain:
    """Along the straight path from a black screen."""
    model = _TwoOutputs(network, question)
    method = IntegratedGradients(model)

    def attribute(frames: Tensor, **options: object) -> Tensor:
        return method.attribute(frames, baselines=0.0, n_steps=INTEGRATION_STEPS, **options)

    return model.explain_with(attribute, singly=True)


def guided_backprop(network: Network, question: Question) -> Explain:
    model = _TwoOutputs(network, question)
    method = GuidedBackprop(model)

    def attribute(frames: Tensor, **options: object) -> Tensor:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Setting backward hooks")  # on a throwaway view
            return method.attribute(frames, **options)

    return model.explain_with(attribute)


def gradcam(network: Network, question: Question) -> Explain:
    """On the last convolution's activations, with each cell drawn where it really looks."""
    model = _TwoOutputs(network, question)
    method = LayerGradCam(model, model.network.encoder.relu3)
    weights = interpolation(_GRADCAM_CENTRES)

    def attribute(frames: Tensor, **options: object) -> Tensor:
        return spread(method.attribute(frames, relu_attributions=True, **options), weights)

    return model.explain_with(attribute)
