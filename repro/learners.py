"""What the training loop asks of a learner, and what all learners share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from repro.agents.agent import in_training_terms
from repro.atari.vector import Step
from repro.config.kinds import Heads
from repro.config.settings import Settings
from repro.networks import Architecture, Network, build_network, initialise
from repro.replay import Replay
from repro.speed.mixed_precision import Weights
from repro.system.hardware import choose_device, choose_dtype

CENTRING_FRAMES = 2048

_HEADS: dict[str, Heads] = {
    "dueling": "dueling",
    "dqn": "single",
    "ddqn": "single",
    "a2c": "actor-critic",
    "ppo": "actor-critic",
}


class Learner(ABC):
    """A round calls `prepare`, `act`, `observe` and `end_round`, in that order.

    A learner that `overlaps` lets `learn`, `prepare` and `act` come in any order, and lets
    another thread call `learn` beside all but `end_round`.
    """

    overlaps = False
    replay: Replay | None = None

    def __init__(self, settings: Settings, action_count: int, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng
        self.device = choose_device(settings.device)
        network = build_network(
            Architecture(
                action_count,
                heads=_HEADS[settings.agent],
                aggregator=settings.aggregator,
                stream_width=settings.stream_width,
                shared_bias=settings.shared_bias,
                zero_sum_filters=settings.zero_sum_filters,
            )
        )
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        initialise(network, settings.initialisation, generator)
        dtype = choose_dtype(settings.precision, self.device)
        self.weights = Weights(network.to(self.device), dtype, settings)
        self.updates = 0
        self._notes: dict[str, list[Tensor]] = {}

    @property
    @abstractmethod
    def frames(self) -> int: ...

    @property
    def network(self) -> Network:
        """The weights that checkpoints hold."""
        return self.weights.master

    @abstractmethod
    def act(self, observations: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def observe(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> None: ...

    def learn(self) -> None:  # noqa: B027
        """Updates that may run beside play."""

    def prepare(self) -> None:  # noqa: B027
        """Work for the next round that need not wait for `learn`."""

    def end_round(self) -> None:  # noqa: B027
        """Work that needs both threads to be still."""

    def lesson(self, step: Step) -> tuple[np.ndarray, np.ndarray]:
        """The rewards to learn from, and where the discount is zero."""
        settings = self.settings
        rewards, life_lost = in_training_terms(
            step.rewards, step.life_lost, settings.clip_rewards, settings.life_loss_terminal
        )
        return rewards, step.game_over | life_lost

    def note(self, values: Mapping[str, Tensor]) -> None:
        """Keep each mean for `take_metrics`. They stay on the device, which need not wait."""
        for tag, value in values.items():
            self._notes.setdefault(tag, []).append(value.detach().mean())

    def take_metrics(self) -> dict[str, float]:
        """Means since the last call, under the tags that CleanRL's users know."""
        notes, self._notes = self._notes, {}
        return {tag: torch.stack(means).mean().item() for tag, means in notes.items()}

    def state(self) -> dict[str, Tensor]:
        """All but the replay and the random state."""
        return {**self.weights.state(), "updates": torch.tensor(self.updates)}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.weights.restore(tensors)
        self.updates = int(tensors["updates"])
