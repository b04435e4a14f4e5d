"""Grad-CAM (Selvaraju et al., 2017), with each cell drawn where it really looks.

Captum's needs a module to hook, and the last feature map often comes out of none: in a residual
network it is a sum. The tests compare the two wherever both apply.
"""

import difflib
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from analysis.maps.feature_maps import FeatureMap, FeatureMaps
from analysis.maps.grids import interpolation
from analysis.maps.layers import operations_behind
from analysis.questions import Explain, NotApplicable, Question
from repro.networks import Network
from repro.system.errors import UserError


def gradcam(network: Network, question: Question) -> Explain:
    """The magnitude of a feature map's channels, each weighted by its mean gradient.

    The original drops what is negative, but a centred advantage has no natural sign: that left
    most advantage maps blank.
    """
    layer = None if question.layer is None else _layer_named(network, question.layer)

    def explain_together(frames: Tensor) -> Tensor:
        frames = frames.detach().requires_grad_().clone()
        outputs: list[object] = []

        def keep(_layer: nn.Module, _inputs: object, output: object) -> object:
            outputs.append(output)
            # The next layer may work in place.
            return output.clone() if isinstance(output, Tensor) else output

        with ExitStack() as stack:
            if layer is not None:
                stack.enter_context(layer.register_forward_hook(keep))
            seen = stack.enter_context(FeatureMaps(frames))
            streams = network(frames)
        named = None if layer is None else _only_map(seen, outputs, question.layer)
        return torch.stack(
            [_weighted(y, named or _last_map(seen, frames, y)) for y in question.outputs(streams)]
        )

    def explain(frames: Tensor) -> tuple[Tensor, Tensor]:
        size = 1 if getattr(network, "one_at_a_time", False) else len(frames)
        maps = torch.cat([explain_together(part) for part in frames.split(size)], dim=1)
        return maps[0], maps[1]

    return explain


def _weighted(output: Tensor, features: FeatureMap) -> Tensor:
    activations = features.activations
    (gradient,) = torch.autograd.grad(
        output.sum(), activations, retain_graph=True, materialize_grads=True
    )
    grid = (gradient.mean(dim=(2, 3), keepdim=True) * activations.detach()).sum(dim=1).abs()
    rows, columns = (interpolation(centres).to(grid.device) for centres in features.centres())
    return rows.T @ grid @ columns


def _last_map(seen: FeatureMaps, frames: Tensor, output: Tensor) -> FeatureMap:
    """The last feature map through which all of the frames' effect on `output` passes."""
    behind = operations_behind(output)
    for found in seen.newest_first():
        node = found.activations.grad_fn
        is_image = found.convolved and min(found.activations.shape[2:]) > 1
        if is_image and node in behind and frames.grad_fn not in operations_behind(output, node):
            return found
    raise NotApplicable(
        "Grad-CAM does not apply to this network. It needs a convolution's feature map whose "
        "cells can be placed on the screen, which a torch.export program and a network that "
        "crops its frames do not offer. Choose another method."
    )


def _layer_named(network: Network, name: str) -> nn.Module:
    own = getattr(network, "module", network)  # a user's layers keep the user's names
    layers = {n: layer for n, layer in own.named_modules() if n}
    if name not in layers:
        near = difflib.get_close_matches(name, layers, n=5, cutoff=0)
        raise UserError(f"The network has no layer {name!r}. The nearest: {', '.join(near)}.")
    return layers[name]


def _only_map(seen: FeatureMaps, outputs: list[object], name: str | None) -> FeatureMap:
    if len(outputs) != 1:
        raise UserError(
            f"The layer {name!r} runs {len(outputs)} times in one pass. Name one that runs once."
        )
    found = seen.of(outputs[0])
    if found is None:
        raise UserError(
            f"The layer {name!r} gives no feature map whose cells can be placed on the screen. "
            "Name a convolution, or a block of them."
        )
    return found
