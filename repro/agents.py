"""An agent: a network with its game, its policy and its discount."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from repro.emulators import action_names
from repro.errors import UserError
from repro.games import OBSERVATION_SHAPE, Game
from repro.networks import Network, Streams

EVALUATION_EPSILON = 0.001
_CHUNK = 256  # observations a pass: bounds memory, and is no slower than more


@dataclass(eq=False)
class Agent:
    network: Network
    game: Game
    kind: str = "dueling"
    discount: float = 0.99
    frames: int = 0
    settings: dict[str, Any] = field(default_factory=dict)  # those it was trained with
    name: str = ""

    def __post_init__(self) -> None:
        self.name = self.name or f"{self.game.name}-{self.kind}"

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def action_names(self) -> tuple[str, ...]:
        return action_names(self.game)

    @property
    def derived_streams(self) -> bool:
        """True where V and A are worked out from Q rather than learned as streams."""
        return not self.network.architecture.dueling

    def streams(self, observations: np.ndarray | Tensor) -> Streams:
        """V, centred A and Q for uint8 observations [B, 4, 84, 84], newest frame last."""
        with torch.no_grad():
            parts = [
                self.network(chunk.to(self.device, memory_format=torch.channels_last))
                for chunk in check_observations(observations).split(_CHUNK)
            ]
        return Streams(*map(torch.cat, zip(*parts, strict=True)))


def check_observations(observations: np.ndarray | Tensor) -> Tensor:
    """The observations as a tensor, or an error that says what is expected."""
    if not isinstance(observations, Tensor):
        observations = np.asarray(observations)
    if observations.dtype not in (np.uint8, torch.uint8):
        raise UserError(
            f"Observations must be uint8 pixels from 0 to 255, not {observations.dtype}. "
            "The network scales them itself."
        )
    if tuple(observations.shape[1:]) != OBSERVATION_SHAPE:
        raise UserError(
            f"Observations must have shape [B, 4, 84, 84], not {list(observations.shape)}."
        )
    if isinstance(observations, Tensor):
        return observations
    return torch.from_numpy(np.require(observations, requirements=["C", "W"]))


def epsilon_greedy(preferences: np.ndarray, epsilon: float, rng: np.random.Generator) -> np.ndarray:
    """Each row's best action, or with probability `epsilon` any. [B, actions] -> [B]."""
    count, action_count = preferences.shape
    explore = rng.random(count) < epsilon
    return np.where(explore, rng.integers(action_count, size=count), preferences.argmax(axis=1))
