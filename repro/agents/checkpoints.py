"""Checkpoints: one .safetensors file that is enough to play and to explain an agent."""

from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from repro.agents.agent import Agent
from repro.agents.compact_weights import in_float16, in_float32, in_int8
from repro.agents.distributional import build_any_network
from repro.agents.headers import make_header, read_header
from repro.agents.sources import checkpoint_in, locate, name_of
from repro.atari.games import Game
from repro.config.migrations import migrate
from repro.config.plugins import plugins_in, takes_plugin
from repro.networks import Architecture, EncodedNetwork, lay_out
from repro.system.errors import UserError, check_types
from repro.system.files import write_bytes
from repro.system.folders import protect_runs
from repro.system.hardware import choose_device


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    plain = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    write_bytes(path, safetensors.torch.save(plain, make_header(metadata)))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    metadata = read_header(path)
    # Copies, so that nothing stays mapped to a file that the run will replace.
    return {name: t.clone() for name, t in safetensors.torch.load_file(path).items()}, metadata


def save_agent(agent: Agent, path: str | Path, *, half: bool = False, int8: bool = False) -> None:
    """Write a checkpoint. `half` stores the weights as float16, for half the size. `int8` also
    stores the hidden layers as int8, for about a quarter."""
    protect_runs(Path(path))
    write_agent(agent, Path(path), half, int8)


def write_agent(agent: Agent, path: Path, half: bool = False, int8: bool = False) -> None:
    """`save_agent` for the run that owns `path`."""
    if not isinstance(agent.network, EncodedNetwork):
        raise UserError("A checkpoint cannot hold your own module's code. Save it with torch.")
    network = agent.network
    tensors = in_int8(network) if int8 else in_float16(network) if half else network.state_dict()
    metadata = {
        "kind": agent.kind,
        "game": asdict(agent.game),
        "network": asdict(network.architecture),
        "discount": agent.discount,
        "frames": agent.frames,
        "settings": agent.settings,
        "origin": agent.origin,
        "seed": agent.seed,
        "versions": {name: version(name) for name in ("dueling-atari", "torch", "ale-py")},
    }
    write_tensors(path, tensors, metadata)


@takes_plugin
def load_agent(source: str | Path | Agent, device: str = "auto") -> Agent:
    """Open a shipped name, a checkpoint file or a run folder. An `Agent` is handed back."""
    if isinstance(source, Agent):
        return source
    place = locate(source)
    path = checkpoint_in(place)
    tensors, metadata = read_tensors(path)
    try:
        game, architecture = Game(**metadata["game"]), Architecture(**metadata["network"])
        check_types(game)
        check_types(architecture)
        # On the meta device, nothing is allocated before the shapes are known to match.
        with torch.device("cpu" if plugins_in(vars(architecture)) else "meta"):
            network = build_any_network(architecture)
        network.load_state_dict(in_float32(tensors), assign=True)
        agent = Agent(
            network,
            game,
            kind=str(metadata["kind"]),
            discount=float(metadata["discount"]),
            frames=int(metadata["frames"]),
            settings=migrate(metadata["settings"], metadata["format"]),
            origin=str(metadata.get("origin", "")),
            seed=None if metadata.get("seed") is None else int(metadata["seed"]),
            name=name_of(place),
        )
    except (KeyError, TypeError, ValueError, OverflowError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path} cannot be loaded as an agent. {cause}") from error
    if len(agent.action_names) != network.architecture.action_count:
        raise UserError(
            f"{path} has {network.architecture.action_count} actions, "
            f"but {agent.game.title} has {len(agent.action_names)}."
        )
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise UserError(f"{path} holds weights that are not finite. Use an earlier snapshot.")
    lay_out(network).to(choose_device(device))
    return agent
