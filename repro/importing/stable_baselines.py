"""The formats of Stable-Baselines3 and sb3-contrib, whose archives also record their options."""

import base64
import logging
import pickletools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from repro.atari.games import OBSERVATION_SHAPE
from repro.config.kinds import Heads
from repro.importing.conversion import Converted, Format, Training
from repro.importing.state_dicts import Layer, Saved
from repro.system.errors import UserError

_OWN_MODULES = ("stable_baselines3.", "sb3_contrib.")
_NATURE_CNN = "stable_baselines3.common.torch_layers.NatureCNN"
# The actor-critics share one network, but each records an option that those after it lack.
_ALGORITHMS = {"clip_range": "PPO", "cg_max_steps": "TRPO", "vf_coef": "A2C"}

log = logging.getLogger(__name__)


def _dqn(saved: Saved) -> Converted:
    saved.ignore("q_net_target.")
    return _converted(saved, "Stable-Baselines3 DQN", "single", "q_net.", _output(saved, "q_net"))


def _qr_dqn(saved: Saved) -> Converted:
    """Q is the mean of the quantiles. That is linear, so it folds exactly into the last layer."""
    saved.ignore("quantile_net_target.")
    ((name, weight, bias),) = _output(saved, "quantile_net")
    quantiles = _number(saved.facts, "n_quantiles") or _number(_options(saved), "n_quantiles")
    count = int(quantiles or 200)
    if weight.ndim != 2 or bias.ndim != 1 or len(bias) % count or len(weight) % count:
        raise UserError(f"its outputs are not {count} quantiles an action. Give the whole .zip")
    mean = Layer(name, *(part.unflatten(0, (count, -1)).mean(dim=0) for part in (weight, bias)))
    return _converted(saved, "sb3-contrib QR-DQN", "single", "quantile_net.", [mean])


def _actor_critic(saved: Saved) -> Converted:
    if saved.has("lstm_actor."):
        raise UserError("it is recurrent, so what it does depends on more than four frames")
    if saved.has("mlp_extractor."):
        raise UserError("it has layers of its own (net_arch)")
    for name, tensor in saved.tensors.items():
        if name.startswith("vf_") and not torch.equal(tensor, saved.tensors.get(name[3:], tensor)):
            raise UserError("it has two encoders (share_features_extractor=False)")
    saved.ignore("pi_features_extractor.", "vf_features_extractor.")
    algorithm = next((a for key, a in _ALGORITHMS.items() if key in saved.facts), "actor-critic")
    outputs = saved.layers("action_net", "value_net")
    return _converted(saved, f"Stable-Baselines3 {algorithm}", "actor-critic", "", outputs)


FORMATS = [
    Format(lambda saved: saved.has("q_net.q_net."), _dqn),
    Format(lambda saved: saved.has("quantile_net.quantile_net."), _qr_dqn),
    Format(lambda saved: saved.has("action_net.", "value_net."), _actor_critic),
]


def _output(saved: Saved, network: str) -> list[Layer]:
    if saved.has(f"{network}.{network}.2."):
        raise UserError("it has layers of its own (net_arch)")
    return saved.layers(f"{network}.{network}.0")


def _converted(
    saved: Saved, origin: str, heads: Heads, prefix: str, outputs: list[Layer]
) -> Converted:
    _require_own_classes(saved)
    extractor = f"{prefix}features_extractor"
    steps, seed = (_number(saved.facts, name) for name in ("num_timesteps", "seed"))
    return Converted(
        origin,
        origin.split()[-1].lower(),
        "stable-baselines3",
        heads,
        saved.layers(*(f"{extractor}.cnn.{i}" for i in (0, 2, 4))),
        [*saved.layers(f"{extractor}.linear.0"), *outputs],
        input_scale=_input_scale(saved),
        training=Training(
            _number(saved.facts, "gamma"),
            None if steps is None else int(steps),
            None if seed is None else int(seed),
        ),
    )


def _require_own_classes(saved: Saved) -> None:
    """A class of the user's may have the same weights and yet compute anything with them."""
    if not saved.facts:
        log.warning(
            "%s holds weights alone, so the library's default policy is assumed. The whole .zip "
            "would also give its options, its algorithm, its seed and its discount.",
            saved.path,
        )
    home = str(_section(saved, "policy_class").get("__module__", _OWN_MODULES[0]))
    if not home.startswith(_OWN_MODULES):
        raise UserError(f"its policy is a class of its own, from {home}, whose code is not in it")
    extractor = str(_options(saved).get("features_extractor_class", _NATURE_CNN))
    if _NATURE_CNN not in extractor:
        name = extractor.removeprefix("<class '").removesuffix("'>")
        raise UserError(f"its features_extractor_class is {name}, whose code is not in it")


def _input_scale(saved: Saved) -> float | None:
    space = _section(saved, "observation_space")
    shape = [int(n) for n in re.findall(r"\d+", str(space.get("_shape", space.get("shape", ""))))]
    if shape and tuple(shape) != OBSERVATION_SHAPE:
        raise UserError(f"it saw observations of shape {shape}, not four 84x84 frames")
    if space.get("dtype", "uint8") != "uint8":  # a wrapper scaled them, in a way not recorded
        return None
    return 1 / 255 if _options(saved).get("normalize_images", True) else 1.0


def _options(saved: Saved) -> Mapping[str, Any]:
    return _section(saved, "policy_kwargs")


def _section(saved: Saved, name: str) -> Mapping[str, Any]:
    """Beside each pickle, the archive lists that object's attributes as plain JSON."""
    section = saved.facts.get(name)
    return section if isinstance(section, Mapping) else {}


def _number(facts: Mapping[str, Any], name: str) -> float | None:
    """A NumPy number is stored as a pickle. Its type and bytes are read without running that."""
    value = facts.get(name)
    if value is None or isinstance(value, int | float):
        return value
    try:
        if isinstance(value, str):  # inside `policy_kwargs`, it is also written out
            return float(value)
        parts = [part for _, part, _ in pickletools.genops(base64.b64decode(value[":serialized:"]))]
        kind = next(p for p in parts if isinstance(p, str) and re.fullmatch(r"[fiu][1248]", p))
        (number,) = np.frombuffer(next(p for p in parts if isinstance(p, bytes)), f"<{kind}")
        return float(str(number))  # so that a float32 0.99 stays 0.99
    except (KeyError, StopIteration, TypeError, ValueError) as error:
        raise UserError(f"its {name} is not a number") from error
