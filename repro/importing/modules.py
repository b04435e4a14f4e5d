"""A user's own Q-network as an agent."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from repro.agents.agent import Agent
from repro.atari.emulator import action_names
from repro.atari.games import OBSERVATION_SHAPE, Game, resolve_game
from repro.networks import Architecture, Network, Streams
from repro.system.errors import UserError


class _ModuleNetwork(Network):
    def __init__(self, module: nn.Module, action_count: int, input_scale: float) -> None:
        super().__init__(Architecture(action_count, heads="single"))
        self.module, self.input_scale = module, input_scale

    def forward(self, frames: Tensor) -> Streams:
        # Contiguous, since many modules flatten with `view`.
        return Streams.from_q(self.module((frames.float() * self.input_scale).contiguous()))


def agent_from_module(
    module: nn.Module,
    game: str,
    *,
    input_scale: float = 1 / 255,
    discount: float = 0.99,
    name: str = "",
    **rules: Any,
) -> Agent:
    """An agent from a module that maps float frames [B, 4, 84, 84] to Q-values [B, actions].

    The module gets pixels times `input_scale`: give 1 if it divides by 255 itself. `rules` are
    fields of `Game`, such as `fire_at_start=True`. The agent holds a copy, in evaluation mode.
    """
    if not isinstance(module, nn.Module):
        raise UserError(f"Give a torch.nn.Module, not a {type(module).__name__}.")
    played = Game(resolve_game(game), **rules)
    count = len(action_names(played))
    network = _ModuleNetwork(copy.deepcopy(module).eval(), count, input_scale)
    agent = Agent(network, played, kind="module", discount=discount, name=name)
    try:
        with torch.no_grad():
            q = network.module(torch.zeros(2, *OBSERVATION_SHAPE, device=agent.device))
    except RuntimeError as error:
        raise UserError(f"The module must take float frames [B, 4, 84, 84]: {error}") from error
    found = list(q.shape) if isinstance(q, Tensor) else f"a {type(q).__name__}"
    if found != [2, count]:
        raise UserError(
            f"{played.title} has {count} actions, so 2 observations must give Q-values "
            f"[2, {count}], not {found}. For all 18 actions, give full_action_space=True."
        )
    return agent
