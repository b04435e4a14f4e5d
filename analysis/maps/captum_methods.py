"""The methods that Captum computes. Signed results are summed over the frames as magnitudes."""

from collections.abc import Callable
from typing import Any

import torch
from captum.attr import IntegratedGradients, LayerGradCam, NoiseTunnel, Saliency
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from analysis.maps.grids import interpolation, spread
from analysis.maps.layers import last_convolution
from analysis.questions import Explain, Question
from repro.networks import Network
from repro.speed.tuned_layers import tuned

SMOOTHGRAD_SAMPLES = 24
SMOOTHGRAD_NOISE = 8.0  # grey levels; Captum's default is the whole range of its input
INTEGRATION_STEPS = 32


class _TwoOutputs(nn.Module):
    """A network as Captum wants it: (frames, actions) -> [B, 2], the value and the lead."""

    def __init__(self, network: Network, question: Question) -> None:
        super().__init__()
        self.network, self.question = tuned(network, in_place=False), question

    def forward(self, frames: Tensor, actions: Tensor) -> Tensor:
        streams = self.network(frames.to(actions.device, memory_format=torch.channels_last))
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
        # Drawn on the processor, so that a seed means the same noise on every device.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(question.seed)
            return tunnel.attribute(
                frames.cpu(), nt_samples=SMOOTHGRAD_SAMPLES, stdevs=SMOOTHGRAD_NOISE, **options
            )

    return model.explain_with(attribute, singly=True)


def integrated_gradients(network: Network, question: Question) -> Explain:
    """Along the straight path from a black screen."""
    model = _TwoOutputs(network, question)
    method = IntegratedGradients(model)

    def attribute(frames: Tensor, **options: object) -> Tensor:
        return method.attribute(frames, baselines=0.0, n_steps=INTEGRATION_STEPS, **options)

    return model.explain_with(attribute, singly=True)


class _GuidedRelus(TorchFunctionMode):
    """Let only positive gradients back through every ReLU.

    Captum's own hooks miss `F.relu` in silence, and refuse a ReLU module that is used twice.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if getattr(func, "__name__", "") in ("relu", "relu_") and result.requires_grad:
            result.register_hook(lambda gradient: gradient.clamp(min=0))
        return result


def guided_backprop(network: Network, question: Question) -> Explain:
    model = _TwoOutputs(network, question)
    method = Saliency(model)

    def attribute(frames: Tensor, **options: object) -> Tensor:
        with _GuidedRelus():
            return method.attribute(frames, **options)

    return model.explain_with(attribute)


def gradcam(network: Network, question: Question) -> Explain:
    """On the last convolution's activations, with each cell drawn where it really looks."""
    model = _TwoOutputs(network, question)
    layer, centres = last_convolution(model.network)
    method, weights = LayerGradCam(model, layer), interpolation(centres)

    def attribute(frames: Tensor, **options: object) -> Tensor:
        return spread(method.attribute(frames, relu_attributions=True, **options), weights)

    return model.explain_with(attribute)
