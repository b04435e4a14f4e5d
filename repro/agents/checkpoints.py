"""Checkpoints: one .safetensors file that is enough to play and to explain an agent."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from repro.agents.agent import Agent
from repro.agents.run_files import FORMAT, LATEST, check_format
from repro.agents.sources import locate, name_of
from repro.atari.games import Game
from repro.networks import Architecture, EncodedNetwork, build_network
from repro.system.errors import UserError
from repro.system.files import write_bytes
from repro.system.hardware import choose_device

_KEY = "dueling"


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    plain = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    header = {_KEY: json.dumps({"format": FORMAT, **metadata})}
    write_bytes(path, safetensors.torch.save(plain, header))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})[_KEY])
            check_format(metadata, path)
            # Copies, so that nothing stays mapped to a file that the run will replace.
            return {name: file.get_tensor(name).clone() for name in file.keys()}, metadata  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise UserError(
            f"{path} is cut short or is no .safetensors file ({error}). Copy it again. For "
            "another library's file, see `dueling import`."
        ) from error
    except (KeyError, json.JSONDecodeError) as error:
        raise UserError(f"{path} holds tensors, but dueling did not write it.") from error


def save_agent(agent: Agent, path: str | Path, *, half: bool = False) -> None:
    """Write a checkpoint. `half` stores the weights as float16, for half the size."""
    if not isinstance(agent.network, EncodedNetwork):
        raise UserError("A checkpoint cannot hold your own module's code. Save it with torch.")
    tensors = agent.network.state_dict()
    if half:
        tensors |= {name: weight.half() for name, weight in agent.network.named_parameters()}
    metadata = {
        "kind": agent.kind,
        "game": asdict(agent.game),
        "network": asdict(agent.network.architecture),
        "discount": agent.discount,
        "frames": agent.frames,
        "settings": agent.settings,
        "origin": agent.origin,
        "versions": {name: version(name) for name in ("dueling-atari", "torch", "ale-py")},
    }
    write_tensors(Path(path), tensors, metadata)


def load_agent(source: str | Path | Agent, device: str = "auto") -> Agent:
    """Open a shipped name, a checkpoint file or a run folder. An `Agent` is handed back."""
    if isinstance(source, Agent):
        return source
    place = locate(source)
    path = place / LATEST if place.is_dir() else place
    if not path.is_file():
        raise UserError(f"{place} holds no {LATEST}. Give a run that has saved at least once.")
    tensors, metadata = read_tensors(path)
    try:
        with torch.device("meta"):  # nothing is allocated before the shapes are known to match
            network = build_network(Architecture(**metadata["network"]))
        network.load_state_dict({name: t.float() for name, t in tensors.items()}, assign=True)
        agent = Agent(
            network,
            Game(**metadata["game"]),
            kind=str(metadata["kind"]),
            discount=float(metadata["discount"]),
            frames=int(metadata["frames"]),
            settings=dict(metadata["settings"]),
            origin=str(metadata.get("origin", "")),
            name=name_of(place),
        )
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path} does not describe a usable agent: {cause}") from error
    if len(agent.action_names) != network.architecture.action_count:
        raise UserError(
            f"{path} has {network.architecture.action_count} actions, "
            f"but {agent.game.title} has {len(agent.action_names)}."
        )
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise UserError(f"{path} holds weights that are not finite. Use an earlier snapshot.")
    network.to(choose_device(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return agent
