"""What the training loop asks of a learner, and what all learners share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from repro.agents.agent import in_training_terms
from repro.atari.vector import Step
from repro.config.settings import Settings
from repro.networks import Architecture, EncodedNetwork, Network, build_network, initialise
from repro.replay import Replay
from repro.speed.mixed_precision import Weights
from repro.system.hardware import choose_device, choose_dtype

CENTRING_FRAMES = 2048

State = dict[str, Tensor]


def new_network(settings: Settings, action_count: int, rng: np.random.Generator) -> EncodedNetwork:
    """The network that `settings` describe, with its initial weights."""
    architecture = Architecture(
        action_count,
        heads=settings.kind.heads,
        aggregator=settings.aggregator,
        stream_width=settings.stream_width,
        shared_bias=settings.shared_bias,
        zero_sum_filters=settings.zero_sum_filters,
        encoder=settings.encoder,
    )
    network = build_network(architecture)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    initialise(network, settings.initialisation, generator)
    return network


class Learner(ABC):
    """In each round, every environment takes a step between `act` and `observe`.

    `learn` and `prepare` are called once a round too, and `end_round` comes last.
    """

    replay: Replay | None = None

    def __init__(self, settings: Settings, action_count: int, rng: np.random.Generator) -> None:
        self.settings, self.rng, self.action_count = settings, rng, action_count
        self.device = choose_device(settings.device)
        network = new_network(settings, action_count, rng).to(self.device)
        self.weights = Weights(network, choose_dtype(settings.precision, self.device), settings)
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
        """Take the updates that may run while the environments step."""

    def prepare(self) -> None:  # noqa: B027
        """Do the work for the next round that need not wait for `learn`."""

    def end_round(self) -> None:  # noqa: B027
        """Do the work that nothing may run beside."""

    @property
    def centres_inputs(self) -> bool:
        """A network that was trained before keeps the input transform that it learned with."""
        return self.settings.centre_inputs and not self.settings.start_from

    def start_from(self, weights: State) -> None:
        """Give every copy of the network these weights."""
        self.weights.load(weights)

    def training_signal(self, step: Step) -> tuple[np.ndarray, np.ndarray]:
        """The rewards to learn from, and the environments whose next state is terminal."""
        settings = self.settings
        rewards, life_lost = in_training_terms(
            step.rewards, step.life_lost, settings.clip_rewards, settings.life_loss_terminal
        )
        return rewards, step.game_over | life_lost

    def note(self, values: Mapping[str, Tensor]) -> None:
        """Keep each mean for `take_metrics`. They stay on the device, so a GPU need not wait."""
        for tag, value in values.items():
            self._notes.setdefault(tag, []).append(value.detach().mean())

    def take_metrics(self) -> dict[str, float]:
        """The means since the last call, under the tags that CleanRL's users know."""
        notes, self._notes = self._notes, {}
        return {tag: torch.stack(means).mean().item() for tag, means in notes.items()}

    def state(self) -> State:
        """What has been learned. The replay and the random generator are saved apart."""
        return {**self.weights.state(), "updates": torch.tensor(self.updates)}

    def restore(self, tensors: State) -> None:
        self.weights.restore(tensors)
        self.updates = int(tensors["updates"])

    @abstractmethod
    def work_in_hand(self) -> State:
        """What belongs to the episodes in progress, between two rounds."""

    @abstractmethod
    def take_up(self, work: State | None) -> None:
        """Go on from `work_in_hand`, or with None, from the start of new episodes."""
