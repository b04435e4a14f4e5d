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
from repro.system.counts import format_count
from repro.system.errors import UserError
from repro.system.notebook import facts_table

EVALUATION_EPSILON = 0.001
_CHUNK = 256  # observations in one pass; this bounds the memory, and more would be no faster


@dataclass(eq=False)
class Agent:
    network: Network
    game: Game
    kind: str = "dueling"
    discount: float = 0.99
    frames: int = 0
    settings: dict[str, Any] = field(default_factory=dict)  # those that it was trained with
    name: str = ""
    origin: str = ""  # the library and algorithm of an imported agent
    seed: int | None = None  # the seed that an imported agent was trained with, if it is known

    def __post_init__(self) -> None:
        if not 0 <= self.discount <= 1:
            raise UserError(f"discount must be from 0 to 1, not {self.discount}.")
        self.name = self.name or f"{self.game.name}-{self.kind}"

    def _repr_html_(self) -> str:
        weights = sum(weight.numel() for weight in self.network.parameters())
        facts = {
            "Game": self.game.title,
            "Algorithm": self.origin or self.kind,
            "Network": f"{self.heads}, {weights:,} weights",
            "Trained for": f"{format_count(self.frames)} frames" if self.frames else None,
            "Discount": self.discount,
            "Actions": ", ".join(self.action_names),
        }
        return facts_table(f"Agent {self.name}", facts)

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
        """The rewards and the lost lives as the agent learned from them, as its values assume."""
        clip, terminal = (
            self.settings.get(n, True) for n in ("clip_rewards", "life_loss_terminal")
        )
        return in_training_terms(rewards, life_lost, clip, terminal)

    def act(
        self,
        observation: np.ndarray | Tensor,
        *,
        epsilon: float = 0.0,
        rng: np.random.Generator | None = None,
    ) -> int:
        """The index of an action for one uint8 stack [4, 84, 84], as `repro.make_env` gives them.

        A Q-agent takes its best action, and an actor-critic draws one from its policy. With a
        chance of `epsilon`, any action is taken. Give a generator as `rng` for repeatable draws.
        """
        if not isinstance(observation, Tensor):
            observation = np.asarray(observation)
        if tuple(observation.shape) != OBSERVATION_SHAPE:
            raise UserError(
                f"act takes one observation of shape [4, 84, 84], not {list(observation.shape)}. "
                "repro.make_env(agent) gives an environment with such observations."
            )
        advantage = self.streams(observation[None]).advantage.cpu().numpy()
        return int(sample(self.policy(advantage, epsilon), np.random.default_rng(rng))[0])

    def policy(self, advantage: np.ndarray, epsilon: float = EVALUATION_EPSILON) -> np.ndarray:
        """Each action's probability, from the advantage stream. [B, actions] -> [B, actions].

        A Q-agent is greedy, and an actor-critic follows its softmax. With a chance of `epsilon`,
        either takes any action.
        """
        advantage, count = np.asarray(advantage), self.network.architecture.action_count
        if advantage.shape[-1:] != (count,):
            raise UserError(
                f"policy takes advantages [B, {count}], not an array {list(advantage.shape)}. "
                "To choose an action for an observation, call agent.act(observation)."
            )
        if not 0 <= epsilon <= 1:
            raise UserError(f"epsilon must be from 0 to 1, not {epsilon}.")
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
    """Draw one action from each row of probabilities. [B, actions] -> [B]."""
    return chosen_by(rng.random(len(probabilities)), probabilities)


def chosen_by(draws: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The actions that uniform draws [..., B] pick from rows [B, actions]."""
    return (draws[..., None] >= probabilities.cumsum(axis=1)[:, :-1]).sum(axis=-1)


def in_training_terms(
    rewards: np.ndarray, life_lost: np.ndarray, clip_rewards: bool, life_loss_terminal: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rewards to learn from, and the lost lives that zero the discount."""
    return rewards.clip(-1, 1) if clip_rewards else rewards, life_lost & life_loss_terminal
