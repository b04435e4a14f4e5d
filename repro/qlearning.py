"""The Q-learner behind `dueling`, `ddqn` and `dqn`."""

import copy
import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from repro import schedules
from repro.emulators import Step
from repro.exploration import Explorer
from repro.hardware import choose_device, choose_dtype
from repro.kernels import stack_channels_last
from repro.networks import Architecture, Network, build_network, initialise
from repro.replay import Batch, Replay
from repro.returns import double_q_target, of_action, q_target
from repro.settings import Settings
from repro.weights import Weights, prefixed, under

_CENTRING_FRAMES = 2048
_AVERAGE_PERIOD_FRAMES = 2048


class Prepared(NamedTuple):
    """A batch with what can be worked out ahead of its update."""

    batch: Batch
    q_target_t: Tensor
    q_online_t: Tensor | None


class QLearner:
    """In each round one thread calls `learn`, while another calls `act`, `prepare` and `observe`.

    The first has the online network to itself. The second has the replay, the target network and
    the actor, a copy of the online network as the round began. They meet only in `end_round`, so
    timing cannot change the result.
    """

    def __init__(self, settings: Settings, action_count: int, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng
        self.device = choose_device(settings.device)
        network = build_network(
            Architecture(
                action_count,
                dueling=settings.agent == "dueling",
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
        self.target = copy.deepcopy(self.weights.online).requires_grad_(False)
        self.actor = copy.deepcopy(self.target)
        self.average = copy.deepcopy(network) if settings.average_frames else network
        self.replay = Replay(settings.replay_capacity, settings.envs)
        self._explorer = Explorer(settings.envs, action_count, settings.longest_random_steps)
        self.updates = 0
        self._learning_rate = settings.learning_rate
        self._ready: list[Prepared] = []
        self._next: list[Prepared] = []
        self._batches_drawn = 0
        self._sums = torch.zeros(2, device=self.device)  # on the device: logging makes no wait
        self._updates_summed = 0

    @property
    def frames(self) -> int:
        return self.replay.rows_added * self.settings.frames_per_round

    @property
    def network(self) -> Network:
        """The weights that checkpoints hold."""
        return self.average

    def act(self, observations: np.ndarray) -> np.ndarray:
        random = self._explorer.actions(schedules.epsilon(self.settings, self.frames), self.rng)
        if random.min() >= 0:
            return random
        q = self.actor(stack_channels_last(observations, self.device)).q
        return np.where(random >= 0, random, q.argmax(dim=-1).cpu().numpy())

    def learn(self) -> None:
        for prepared in self._ready:
            self.weights.descend(self.loss(prepared), self._learning_rate)
            self.updates += 1

    def loss(self, prepared: Prepared) -> Tensor:
        """The TD loss, summed over the batch."""
        batch, q_target_t, q_online_t = prepared
        settings, online = self.settings, self.weights.online
        with torch.no_grad():
            if settings.agent == "dqn":
                y = q_target(batch.r_t, batch.discount_t, q_target_t)
            else:
                q_online_t = online(batch.s_t).q if q_online_t is None else q_online_t
                y = double_q_target(batch.r_t, batch.discount_t, q_target_t, q_online_t)
        features = online.encoder(batch.s_tm1)
        if settings.rescale_gradient and settings.agent == "dueling":
            features.register_hook(lambda gradient: gradient / math.sqrt(2))
        q = of_action(online.heads(features).q, batch.a_tm1)
        if settings.loss == "huber":
            loss = F.huber_loss(q, y, reduction="sum", delta=1.0)
        else:
            loss = F.mse_loss(q, y, reduction="sum") / 2
        self._sums += torch.stack([loss.detach(), q.detach().sum()])
        self._updates_summed += 1
        return loss

    def observe(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> None:
        settings = self.settings
        rewards = step.rewards.clip(-1, 1) if settings.clip_rewards else step.rewards
        terminal = step.game_over | (step.life_lost & settings.life_loss_terminal)
        self.replay.add(observations, actions, rewards, terminal, step.game_over | step.timed_out)

    def prepare(self) -> None:
        """Draw the batches that the next round will learn from."""
        settings = self.settings
        n_step = schedules.n_step(settings, self.frames)
        while self._batches_drawn < schedules.updates_due(settings, self.frames):
            ids = self.replay.draw(settings.batch_size, n_step, self.rng, settings.recency)
            if ids is None:
                break
            batch = self.replay.batch(ids, n_step, settings.discount, self.device)
            self._next.append(self._look_ahead(batch))
            self._batches_drawn += 1

    def _look_ahead(self, batch: Batch) -> Prepared:
        early = self.settings.early_argmax and self.settings.agent != "dqn"
        return Prepared(batch, self.target(batch.s_t).q, self.actor(batch.s_t).q if early else None)

    def end_round(self) -> None:
        settings = self.settings
        self._ready, self._next = self._next, []
        this_round = (self.frames - settings.frames_per_round, self.frames)
        if self._ready and not self.updates and settings.centre_inputs:
            self._centre_inputs()
        if schedules.crossed(settings.target_period_frames, *this_round):
            self.weights.copy_to(self.target)
        self.weights.copy_to(self.actor)
        self._learning_rate = schedules.learning_rate(settings, self.frames)
        if settings.average_frames:
            self._update_average(*this_round)

    def _centre_inputs(self) -> None:
        frames = torch.from_numpy(self.replay.random_frames(_CENTRING_FRAMES, self.rng))
        self.weights.master.encoder.conv1.centre_on(frames)
        for network in (self.weights.online, self.target, self.actor, self.average):
            network.load_state_dict(self.weights.master.state_dict())
        self._ready = [self._look_ahead(prepared.batch) for prepared in self._ready]

    @torch.no_grad()
    def _update_average(self, before: int, now: int) -> None:
        # Early on, learning outruns the noise, so the average reaches back less far.
        span = min(self.settings.average_frames, now / 20)
        share = min(1.0, max(_AVERAGE_PERIOD_FRAMES, now - before) / span)
        if share == 1 or schedules.crossed(_AVERAGE_PERIOD_FRAMES, before, now):
            pairs = zip(self.average.parameters(), self.weights.master.parameters(), strict=True)
            for average, weight in pairs:
                average.lerp_(weight, share)

    def take_metrics(self) -> dict[str, float]:
        """Means since the last call, under the tags that CleanRL's users know."""
        metrics = {"charts/epsilon": schedules.epsilon(self.settings, self.frames)}
        if self._updates_summed:
            loss, q = (self._sums / (self._updates_summed * self.settings.batch_size)).tolist()
            metrics |= {"losses/td_loss": loss, "losses/q_values": q}
        self._sums.zero_()
        self._updates_summed = 0
        return metrics

    def state(self) -> dict[str, Tensor]:
        """All but the replay and the random state."""
        return {
            **self.weights.state(),
            **prefixed("target", self.target.state_dict()),
            **prefixed("average", self.average.state_dict()),
            "updates": torch.tensor(self.updates),
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.weights.restore(tensors)
        self.actor.load_state_dict(under("master", tensors))
        self.target.load_state_dict(under("target", tensors))
        self.average.load_state_dict(under("average", tensors))
        self.updates = self._batches_drawn = int(tensors["updates"])
