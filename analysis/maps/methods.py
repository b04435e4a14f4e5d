"""The saliency methods by name. Each is loaded when it is first used."""

from collections.abc import Sequence
from typing import NamedTuple

from repro.system.errors import UserError


class Method(NamedTuple):
    function: str  # module:name, of a function (network, question) -> Explain
    caption: str
    smoothing: float  # the σ, in pixels of 84, that makes its maps readable
    has_value: bool = True
    all_actions: bool = False  # unless asked about one action, it explains them all together
    # The quantiles of its pixels at which colour begins, above the noise, and at which it is full.
    quantiles: tuple[float, float] = (0.9, 0.999)

    @property
    def streams(self) -> list[str]:
        return ["value", "advantage"] if self.has_value else ["advantage"]


METHODS = {
    "jacobian": Method("analysis.gradients:jacobian", "Jacobian", 1.0),
    "smoothgrad": Method("analysis.maps.captum_methods:smoothgrad", "SmoothGrad", 1.0),
    "integrated-gradients": Method(
        "analysis.maps.captum_methods:integrated_gradients", "Integrated gradients", 1.0
    ),
    "guided-backprop": Method(
        "analysis.maps.captum_methods:guided_backprop", "Guided backprop", 1.0
    ),
    "gradcam": Method("analysis.maps.gradcam:gradcam", "Grad-CAM", 0.0),
    "occlusion": Method("analysis.maps.perturbations:occlusion", "Occlusion", 1.0),
    "blur": Method("analysis.maps.perturbations:blur", "Blur perturbation", 0.0, all_actions=True),
    "objects": Method(
        "analysis.maps.objects:objects",
        "Object removal",
        1.0,
        all_actions=True,
        quantiles=(0, 0.9998),
    ),
    "sarfa": Method("analysis.maps.perturbations:sarfa", "SARFA", 0.0, has_value=False),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise UserError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def find_methods(names: str | Sequence[str]) -> list[str]:
    """Known names, each once, from a list or from text such as `jacobian,blur`."""
    listed = [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]
    for name in listed or [""]:
        find_method(name)
    return list(dict.fromkeys(listed))


def methods_or_none(names: str | Sequence[str] | None) -> list[str]:
    """As `find_methods`, where None or "none" asks for no maps."""
    return [] if names is None or names == "none" else find_methods(names)


def layer_for(methods: Sequence[str], layer: str | None) -> dict[str, str | None]:
    """Each method with the layer that it is to read. Only Grad-CAM reads one."""
    if layer is not None and "gradcam" not in methods:
        raise UserError("Only gradcam reads a layer. The other methods explain the pixels.")
    return {method: layer if method == "gradcam" else None for method in methods}
