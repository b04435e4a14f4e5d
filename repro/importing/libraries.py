"""Agents from Stable-Baselines3, CleanRL and PFRL, whose networks are ours under other names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from repro.agents.agent import Agent
from repro.atari.emulator import action_names
from repro.atari.games import FRAMES_PER_STEP, make_game, resolve_game
from repro.config.kinds import Heads
from repro.importing.state_dicts import READABLE, read_state_dict
from repro.networks import FEATURES, Architecture, build_network
from repro.system.errors import UserError


class _Format(NamedTuple):
    title: str
    kind: str
    heads: Heads
    convolutions: list[str]
    layers: dict[str, str]  # ours: theirs. The first is a hidden layer, the second its outputs
    rules: dict[str, bool]  # what the library's usual wrappers do
    unused: tuple[str, ...] = ()

    def names(self) -> dict[str, str]:
        encoder = {f"encoder.conv{i}": name for i, name in enumerate(self.convolutions, 1)}
        return {
            f"{ours}.{part}": f"{theirs}.{part}"
            for ours, theirs in (encoder | self.layers).items()
            for part in ("weight", "bias")
        }


_FORMATS = [
    _Format(
        "Stable-Baselines3 DQN",
        "dqn",
        "single",
        [f"q_net.features_extractor.cnn.{i}" for i in (0, 2, 4)],
        {"q.hidden": "q_net.features_extractor.linear.0", "q.output": "q_net.q_net.0"},
        {"fire_at_start": True},
        unused=("q_net_target.",),
    ),
    _Format(
        "Stable-Baselines3 actor-critic",
        "a2c",
        "actor-critic",
        [f"features_extractor.cnn.{i}" for i in (0, 2, 4)],
        {
            "policy.hidden": "features_extractor.linear.0",
            "policy.output": "action_net",
            "critic_output": "value_net",
        },
        {"fire_at_start": True},
        unused=("pi_features_extractor.", "vf_features_extractor."),
    ),
    _Format(
        "CleanRL DQN",
        "dqn",
        "single",
        [f"network.{i}" for i in (0, 2, 4)],
        {"q.hidden": "network.7", "q.output": "network.9"},
        {"fire_at_start": True, "repeat_first_frame": True},
    ),
    _Format(
        "PFRL dueling",
        "dueling",
        "dueling",
        [f"conv_layers.{i}" for i in range(3)],
        {
            "advantage.hidden": "a_stream.hidden_layers.0",
            "advantage.output": "a_stream.output",
            "value.hidden": "v_stream.hidden_layers.0",
            "value.output": "v_stream.output",
        },
        {"repeat_first_frame": True},
    ),
]
_KNOWN_OTHERS = {
    "quantile_net.": "a Stable-Baselines3 QR-DQN agent",
    "lstm_actor.": "a recurrent Stable-Baselines3 agent",
    "mlp_extractor.": "a Stable-Baselines3 actor-critic with layers of its own (net_arch)",
    "q_net.q_net.2.": "a Stable-Baselines3 DQN with layers of its own (net_arch)",
    "actor.": "an actor-critic, such as CleanRL's PPO",
    "main_stream.": "a PFRL distributional (Rainbow) agent",
    "atoms": "a CleanRL C51 agent",
}


def import_agent(
    file: str | Path, game: str, *, discount: float | None = None, **rules: Any
) -> Agent:
    """Read another library's file. `save_agent` then makes it a checkpoint.

    The files do not record their preprocessing: `rules`, fields of `Game`, override the library's
    usual one. `discount` is 0.99 where the file does not give it.
    """
    path, name = Path(file), resolve_game(game)
    tensors, facts = read_state_dict(path)
    found = _recognise(tensors, path)
    played = make_game(name, **found.rules | rules)
    weights = {ours: tensors[theirs].float() for ours, theirs in found.names().items()}
    width, count = (weights[f"{layer}.bias"].numel() for layer in list(found.layers)[:2])
    if count != len(action_names(played)):
        hint = "Try --full-action-space." if count == 18 else "Is it for another game?"
        raise UserError(
            f"{path} is a {found.title} agent with {count} outputs, but {played.title} has "
            f"{len(action_names(played))} actions. {hint}"
        )
    network = build_network(Architecture(count, found.heads, stream_width=width))
    for ours, expected in network.named_parameters():
        weight = weights[ours]
        if weight.shape != expected.shape or not weight.isfinite().all():
            raise UserError(
                f"{path} is a {found.title} agent, but its {found.names()[ours]} is "
                f"{list(weight.shape)}, not {list(expected.shape)} finite numbers. "
                "Only the Nature network on four 84x84 frames can be imported."
            )
        if ours.endswith("hidden.weight"):  # they flatten channels first, and we flatten them last
            weight = weight.reshape(width, 64, 7, 7).permute(0, 2, 3, 1).reshape(width, FEATURES)
        expected.detach().copy_(weight)
    return Agent(
        network,
        played,
        kind="ppo" if "clip_range" in facts else found.kind,
        discount=facts.get("gamma", 0.99) if discount is None else discount,
        frames=FRAMES_PER_STEP * int(facts.get("num_timesteps", 0)),
        name=path.stem,
        origin=found.title,
    )


def _recognise(tensors: Mapping[str, Tensor], path: Path) -> _Format:
    for name, tensor in tensors.items():
        if name.startswith("vf_") and not torch.equal(tensor, tensors.get(name[3:], tensor)):
            raise UserError(
                f"{path} is a Stable-Baselines3 agent with two encoders "
                "(share_features_extractor=False). Only a shared one can be imported."
            )
    for candidate in _FORMATS:
        used = {name for name in tensors if not name.startswith(candidate.unused)}
        if used == set(candidate.names().values()):
            return candidate
    kinds = [kind for key, kind in _KNOWN_OTHERS.items() if any(n.startswith(key) for n in tensors)]
    kind = kinds[0] if kinds else f"a state dict of {', '.join(list(tensors)[:3])[:90]} and so on"
    raise UserError(f"{path} is {kind}. {READABLE} For others, see repro.agent_from_module.")
