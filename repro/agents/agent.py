"""An agent: a network with its game, its policy and its discount."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from repro.atari.emulator import action_names
from repro.atari.games import OBSERVATION_SHAPE, Game
from repro.config.kinds import Heads
from repro.networks import Network, Streams
from repro.system.errors import UserError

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
    origin: str = ""  # the library and algorithm of an imported agent

    def __post_init__(self) -> None:
        if not 0 <= self.discount <= 1:
            raise UserError(f"discount must be from 0 to 1, not {self.discount}.")
        self.name = self.name or f"{self.game.name}-{self.kind}"

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters(), torch.empty(0)).device

    @property
    def action_names(self) -> tuple[str, ...]:
        return action_names(self.game)

    @property
    def heads(self) -> Heads:
        return self.network.architecture.heads

    def training_signal(
        self, rewards: np.ndarray, life_lost: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Raw rewards and lost lives in the terms that its values are in."""
        clip, terminal = (
            self.settings.get(n, True) for n in ("clip_rewards", "life_loss_terminal")
        )
        return in_training_terms(rewards, life_lost, clip, terminal)

    def policy(self, advantage: np.ndarray, epsilon: float = EVALUATION_EPSILON) -> np.ndarray:
        """Each action's probability, from the advantage stream. [B, actions] -> [B, actions].

        A Q-agent is greedy and an actor-critic follows its softmax, but for a chance `epsilon` of
        any action.
        """
        count = advantage.shape[-1]
        if self.heads == "actor-critic":
            own = torch.from_numpy(advantage).double().softmax(dim=-1).numpy()
        else:
            own = np.eye(count)[advantage.argmax(axis=-1)]
        return (1 - epsilon) * own + epsilon / count

    def streams(self, observations: np.ndarray | Tensor) -> Streams:
        """V, centred A and Q for uint8 observations [B, 4, 84, 84], newest frame last."""
        with torch.no_grad():
            parts = [
                self.network(chunk.to(self.device, memory_format=torch.channels_last))
                for chunk in check_observations(observations).split(_CHUNK)
            ]
        return Streams.joined(parts)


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


def sample(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One action from each row. [B, actions] -> [B]."""
    return chosen_by(rng.random(len(probabilities)), probabilities)


def chosen_by(draws: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The actions that uniform draws [..., B] pick from rows [B, actions]."""
    return (draws[..., None] >= probabilities.cumsum(axis=1)[:, :-1]).sum(axis=-1)


def in_training_terms(
    rewards: np.ndarray, life_lost: np.ndarray, clip_rewards: bool, life_loss_terminal: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rewards to learn from, and the lost lives that zero the discount."""
    return rewards.clip(-1, 1) if clip_rewards else rewards, life_lost & life_loss_terminal
