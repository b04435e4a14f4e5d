"""The methods that Captum computes. Signed results are summed over the frames as magnitudes."""

import re
from collections.abc import Callable

import torch
from captum.attr import IntegratedGradients, NoiseTunnel, Saliency
from torch import Tensor, nn

from analysis.maps.layers import operations_behind
from analysis.questions import Explain, NotApplicable, Question
from repro.networks import Network
from repro.speed.tuned_layers import tuned

SMOOTHGRAD_SAMPLES = 24
SMOOTHGRAD_NOISE = 8.0  # grey levels; Captum's default is the whole range of its input
INTEGRATION_STEPS = 32

# Autograd's names for ReLU and for the activations that are leaky or smooth forms of it.
_RECTIFIER = re.compile(
    r"(Relu|LeakyRelu|PreluKernel|Threshold|Elu|Celu|Gelu|Silu|Mish|Hardswish|Softplus)Backward\d"
)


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
    """The mean |gradient| over noisy copies. Each step gets the same noise, so videos are calm."""
    model = _TwoOutputs(network, question)
    tunnel = NoiseTunnel(Saliency(model))

    def attribute(frames: Tensor, **options: object) -> Tensor:
        # It is drawn on the CPU, so that a seed means the same noise on every device.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(question.seed)
            return tunnel.attribute(
                frames.cpu(), nt_samples=SMOOTHGRAD_SAMPLES, stdevs=SMOOTHGRAD_NOISE, **options
            )

    return model.explain_with(attribute, singly=True)


def integrated_gradients(network: Network, question: Question) -> Explain:
    """The gradient, integrated along the straight path from a black screen."""
    model = _TwoOutputs(network, question)
    method = IntegratedGradients(model)

    def attribute(frames: Tensor, **options: object) -> Tensor:
        return method.attribute(frames, baselines=0.0, n_steps=INTEGRATION_STEPS, **options)

    return model.explain_with(attribute, singly=True)


def guided_backprop(network: Network, question: Question) -> Explain:
    """Springenberg et al. (2015): only positive gradients pass back through each rectifier.

    Captum's own hooks miss `F.relu` in silence, and refuse a ReLU module that is used twice.
    So the rectifiers are found in autograd's record, which holds them however they were called.
    """
    model = _TwoOutputs(network, question)

    def guided(frames: Tensor, actions: Tensor) -> Tensor:
        outputs = model(frames, actions)
        rectifiers = [n for n in operations_behind(outputs) if _RECTIFIER.fullmatch(n.name())]
        if not rectifiers:
            raise NotApplicable(
                "Guided backprop does not apply to this network, which has no ReLU or similar "
                "activation. Choose another method."
            )
        for node in rectifiers:
            node.register_prehook(lambda gradients: tuple(g.clamp(min=0) for g in gradients))
        return outputs

    return model.explain_with(Saliency(guided).attribute)
