"""The saliency methods by name. Each is loaded when it is first used."""

from typing import NamedTuple

from repro.errors import UserError


class Method(NamedTuple):
    function: str  # module:name, of a function (network, question) -> Explain
    caption: str
    smoothing: float  # the σ, in pixels of 84, that makes its maps readable
    has_value: bool = True


METHODS = {
    "jacobian": Method("analysis.gradients:jacobian", "Jacobian", 1.0),
    "smoothgrad": Method("analysis.captum_methods:smoothgrad", "SmoothGrad", 1.0),
    "integrated-gradients": Method(
        "analysis.captum_methods:integrated_gradients", "Integrated gradients", 1.0
    ),
    "guided-backprop": Method("analysis.captum_methods:guided_backprop", "Guided backprop", 1.0),
    "gradcam": Method("analysis.captum_methods:gradcam", "Grad-CAM", 0.0),
    "occlusion": Method("analysis.perturbations:occlusion", "Occlusion", 1.0),
    "blur": Method("analysis.perturbations:blur", "Blur perturbation", 0.0),
    "sarfa": Method("analysis.perturbations:sarfa", "SARFA", 0.0, has_value=False),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise UserError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]
