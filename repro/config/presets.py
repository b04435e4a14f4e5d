"""The presets, which add to the paper's settings, and laying a user's choices over them."""

import difflib
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from repro.atari.games import resolve_game
from repro.config.settings import FIELDS, Settings, flag_for
from repro.system.counts import parse_count, plain_value
from repro.system.errors import UserError, union_members

DEFAULT_PRESET = "fast"

# Where the paper's agents differ from each other.
_PAPER_BY_AGENT: dict[str, dict[str, Any]] = {
    "dueling": {"learning_rate": 2e-4},  # The paper says only "slightly lower" than 2.5e-4.
    "ddqn": {"shared_bias": True},
}
_PAPER_PRIORITIZED = {"learning_rate": 6.25e-5}

# docs/paper.md explains each of these.
_FAST: dict[str, Any] = {
    "frames": 10_000_000,
    "centre_inputs": True,
    "zero_sum_filters": True,
    "initialisation": "he",
    "rescale_gradient": False,
    "n_step": 12,
    "final_n_step": 3,
    "learning_rate": 5e-4,
    "final_learning_rate": 1.25e-4,
    "early_argmax": True,
    "loss": "squared",
    "optimizer": "adam",
    "optimizer_epsilon": 1e-3,
    "weight_decay": 0.3,
    "max_gradient_norm": 0.0,
    "average_frames": 200_000,
    "batch_size": 64,
    "update_period_frames": 128,
    "target_period_frames": 6_400,
    "recency": 2.0,
    "importance_anneal_frames": 10_000_000,
    "learning_starts_frames": 20_000,
    "epsilon_decay_frames": 180_000,
    "longest_random_steps": 100,
    "envs": 32,
    "eval_episodes": 4,
}
_FAST_ACTOR_CRITIC: dict[str, Any] = {
    "optimizer_epsilon": 1e-5,
    "weight_decay": 0.0,
    "max_gradient_norm": 0.5,
    "learning_starts_frames": 8_000,
    "anneal_start_frames": 1_000_000,
    "anneal_end_frames": 10_000_000,
}
_FAST_BY_AGENT: dict[str, dict[str, Any]] = {
    "dueling": {"advantage_gain": 10.0},
    "a2c": _FAST_ACTOR_CRITIC | {"envs": 8},
    "ppo": _FAST_ACTOR_CRITIC | {"envs": 16, "rollout_steps": 64, "batch_size": 128},
}

_ANNEALED = {"n_step": "final_n_step", "learning_rate": "final_learning_rate"}


def preset_values(preset: str, agent: str, prioritized: bool = False) -> dict[str, Any]:
    """What a preset changes in the defaults of `Settings`."""
    if preset == "paper":
        own = _PAPER_BY_AGENT.get(agent, {}) | (_PAPER_PRIORITIZED if prioritized else {})
    else:
        own = _FAST | _FAST_BY_AGENT.get(agent, {})
    return own | {"preset": preset}


def make_settings(choices: Mapping[str, Any], base: Mapping[str, Any] | None = None) -> Settings:
    """Lay `choices` over `base`, which holds a run's stored settings, and both over the preset.

    A choice that would have no effect is refused.
    """
    chosen, below = parse_choices(choices), parse_choices(base or {})
    if "frames" in chosen or "minutes" in chosen:  # a new budget replaces the whole of the old one
        below |= {"frames": None, "minutes": None}
    stated = below | chosen
    if stated.get("minutes") is not None:
        stated.setdefault("frames", None)
    preset = preset_values(
        stated.get("preset", DEFAULT_PRESET),
        str(stated.get("agent", Settings.agent)),
        bool(stated.get("prioritized")),
    )
    values = vars(Settings(**preset | stated)).copy()
    for first, final in _ANNEALED.items():
        # An inherited final value must not turn a new first value into a rising schedule.
        is_new = values[first] != below.get(first) or final not in below
        if is_new and final not in chosen and values[final] is not None:
            values[final] = min(values[final], values[first])
        if values[final] == values[first]:
            values[final] = None
    settings = Settings(**values)
    for name in chosen:
        if reason := settings.why_idle(name):
            raise UserError(f"{flag_for(name)} has no effect {reason}. Leave it out.")
    return Settings(**settings.in_effect())  # idle settings return to the paper's values


def parse_choices(choices: Mapping[str, Any]) -> dict[str, Any]:
    """Turn values as people give them, such as "2M" or a NumPy number, into plain ones."""
    return {name: _parsed(name, value) for name, value in choices.items()}


def _parsed(name: str, value: Any) -> Any:
    if name not in FIELDS:
        near = difflib.get_close_matches(name, FIELDS, n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise UserError(f"There is no setting {name!r}.{hint}")
    value = plain_value(value)
    if isinstance(value, PurePath):
        value = str(value)
    if int in union_members(FIELDS[name].type) and type(value) in (str, float):
        return parse_count(str(value))
    return resolve_game(value) if name == "game" and isinstance(value, str) else value
