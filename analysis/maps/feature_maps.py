"""Following a forward pass to learn which pixels each cell of each feature map is centred on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

_WINDOW_ARGUMENTS = {
    "conv2d": ("input", "weight", "bias", "stride", "padding", "dilation"),
    "max_pool2d": ("input", "kernel_size", "stride", "padding", "dilation"),
    "avg_pool2d": ("input", "kernel_size", "stride", "padding"),
}
_RESIZES = {"adaptive_avg_pool2d", "adaptive_max_pool2d", "interpolate"}
_MOVES = {"flip", "movedim", "permute", "roll", "rot90", "swapaxes", "transpose"}


class Axis(NamedTuple):
    """Cell i is centred on pixel `first + step * i`."""

    first: float = 0.0
    step: float = 1.0

    def sampled(self, first: float, step: float) -> "Axis":
        """The axis of a new map whose cell i lies at cell `first + step * i` of this one."""
        return Axis(self.first + self.step * first, self.step * step)


class FeatureMap(NamedTuple):
    activations: Tensor  # [B, channels, rows, columns]
    axes: Sequence[Axis]
    convolved: bool  # false for the frames themselves, however they were scaled or padded

    def centres(self) -> list[np.ndarray]:
        """The pixel at the centre of each row's view, and of each column's.

        For the paper's encoder that is 17.5 + 8i. A plain resize is 12 pixels off at the edges.
        """
        sizes = self.activations.shape[2:]
        return [a.first + a.step * np.arange(n) for a, n in zip(self.axes, sizes, strict=True)]


class FeatureMaps(TorchFunctionMode):
    """While it is entered, notes each image-shaped tensor that is computed from `frames`.

    A tensor whose cells cannot be placed, as after a crop or a flip, is left out, and so is
    all that follows from it.
    """

    def __init__(self, frames: Tensor) -> None:
        super().__init__()
        self._by_id = {id(frames): FeatureMap(frames, (Axis(), Axis()), convolved=False)}

    def of(self, tensor: object) -> FeatureMap | None:
        return self._by_id.get(id(tensor))

    def newest_first(self) -> list[FeatureMap]:
        return list(reversed(self._by_id.values()))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if isinstance(result, Tensor) and result.ndim == 4:
            name = getattr(func, "__name__", "")
            listed = [a if isinstance(a, list | tuple) else [a] for a in (*args, *kwargs.values())]
            for source in filter(None, (self.of(one) for group in listed for one in group)):
                if axes := _axes_after(name, args, kwargs, source, result):
                    convolved = source.convolved or name == "conv2d"
                    self._by_id[id(result)] = FeatureMap(result, axes, convolved)
                    break
        return result


def _axes_after(
    name: str, args: Sequence[Any], kwargs: Mapping[str, Any], source: FeatureMap, result: Tensor
) -> Sequence[Axis] | None:
    before, after = source.activations.shape[2:], result.shape[2:]
    if name in _WINDOW_ARGUMENTS:
        firsts, steps = _window(
            {**dict(zip(_WINDOW_ARGUMENTS[name], args, strict=False)), **kwargs}
        )
    elif name == "pad":
        widths = [*(args[1] if len(args) > 1 else kwargs["pad"]), 0]  # left, right, top, ...
        firsts, steps = -np.array([widths[2], widths[0]]), np.ones(2)
    elif name in _RESIZES:
        steps = np.divide(before, after)
        firsts = (steps - 1) / 2
    else:
        return source.axes if before == after and name not in _MOVES else None
    return [axis.sampled(f, s) for axis, f, s in zip(source.axes, firsts, steps, strict=True)]


def _window(given: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The centre of a convolution's or a pooling's first window, and its stride, on both axes."""
    kernel = given["weight"].shape[2:] if "weight" in given else given["kernel_size"]
    stride = given.get("stride") or (1 if "weight" in given else kernel)
    span = np.multiply(given.get("dilation", 1), np.subtract(kernel, 1))
    padding = given.get("padding", 0)
    if isinstance(padding, str):
        padding = span // 2 if padding == "same" else 0
    return np.broadcast_to(span / 2 - padding, 2), np.broadcast_to(stride, 2)
