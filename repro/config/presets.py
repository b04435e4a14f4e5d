"""The presets: values laid over the defaults of `Settings`, and under a user's choices."""

import difflib
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from repro.atari.games import resolve_game
from repro.config.settings import AGENTS, Settings, kinds_of
from repro.system.counts import parse_count
from repro.system.errors import UserError

# Wang et al. (2016), and the tuned Double DQN that it builds on. docs/paper.md has the choices
# made where the paper is silent.
PAPER: dict[str, Any] = {
    "frames": 200_000_000,
    "centre_inputs": False,
    "zero_sum_filters": False,
    "initialisation": "he-full",
    "rescale_gradient": True,
    "advantage_gain": 1.0,
    "recency": 0.0,
    "n_step": 1,
    "final_n_step": None,
    "learning_rate": 2.5e-4,
    "final_learning_rate": None,
    "early_argmax": False,
    "loss": "huber",
    "optimizer": "rmsprop",
    "optimizer_epsilon": 0.01,
    "weight_decay": 0.0,
    "max_gradient_norm": 10.0,
    "average_frames": 0,
    "batch_size": 32,
    "update_period_frames": 16,
    "target_period_frames": 120_000,
    "replay_capacity": 1_000_000,
    "importance_anneal_frames": 200_000_000,
    "learning_starts_frames": 200_000,
    "final_epsilon": 0.01,
    "epsilon_decay_frames": 4_000_000,
    "longest_random_steps": 1,
    "envs": 16,
    "eval_period_frames": 1_000_000,
    "eval_episodes": 10,
}
_PAPER_BY_AGENT: dict[str, dict[str, Any]] = {
    "dueling": {"learning_rate": 2e-4},  # "slightly lower"
    "ddqn": {"shared_bias": True},
}
_PAPER_PRIORITIZED = {"learning_rate": 6.25e-5}

_ACTOR_CRITIC: dict[str, Any] = {
    "optimizer_epsilon": 1e-5,
    "weight_decay": 0.0,
    "max_gradient_norm": 0.5,
    "learning_starts_frames": 8_000,
    "anneal_start_frames": 1_000_000,
    "anneal_end_frames": 10_000_000,
}
FAST_BY_AGENT: dict[str, dict[str, Any]] = {
    # With rollouts of 8 steps A2C stalls on Pong, as a Q-agent does with short returns.
    "a2c": _ACTOR_CRITIC | {"envs": 8},
    "ppo": _ACTOR_CRITIC | {"envs": 16, "rollout_steps": 64, "batch_size": 128},
}

# Settings that older runs do not store, at the values that they trained with.
_BEFORE_THEY_EXISTED = {"advantage_gain": 1.0}


def make_settings(choices: Mapping[str, Any]) -> Settings:
    """The chosen preset, with every other choice laid over it."""
    chosen = {name: _parsed(name, value) for name, value in choices.items()}
    if chosen.get("minutes") is not None:
        chosen.setdefault("frames", None)
    preset = _preset(chosen)
    settings = Settings(**preset | chosen)
    for setting in fields(Settings):
        name, agents = setting.name, setting.metadata["agents"]
        changed = getattr(settings, name) != preset.get(name, setting.default)
        if changed and settings.agent not in agents:
            raise UserError(
                f"--{name.replace('_', '-')} has no effect on {settings.agent}. "
                f"Leave it out, or use --agent {' or '.join(agents)}."
            )
    return settings


def in_effect(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings, less other agents'. Those hold a past release's defaults, not choices."""
    agent = stored.get("agent", Settings.agent)
    whole = {**_BEFORE_THEY_EXISTED, **stored}
    if all(setting.name in whole for setting in fields(Settings)):  # else a user's own selection
        stored = whole
    idle = {
        s.name for s in fields(Settings) if agent in AGENTS and agent not in s.metadata["agents"]
    }
    return {name: value for name, value in stored.items() if name not in idle}


def _preset(chosen: Mapping[str, Any]) -> dict[str, Any]:
    agent = str(chosen.get("agent", Settings.agent))
    if chosen.get("preset") != "paper":
        return FAST_BY_AGENT.get(agent, {})
    prioritized = _PAPER_PRIORITIZED if chosen.get("prioritized") else {}
    return PAPER | _PAPER_BY_AGENT.get(agent, {}) | prioritized


def _parsed(name: str, value: Any) -> Any:
    known = {setting.name: setting.type for setting in fields(Settings)}
    if name not in known:
        near = difflib.get_close_matches(name, known, n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise UserError(f"There is no setting {name!r}.{hint}")
    if int in kinds_of(known[name]) and type(value) in (str, float):
        return parse_count(str(value))
    return resolve_game(value) if name == "game" and isinstance(value, str) else value
