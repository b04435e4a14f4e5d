"""The Q-learner behind `dueling`, `ddqn` and `dqn`."""

import copy
import math
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from repro import schedules
from repro.atari.vector import Step
from repro.config.settings import Settings
from repro.exploration import EpsilonGreedy
from repro.learners import CENTRING_FRAMES, Learner
from repro.networks import Network, centre
from repro.priorities import Priorities
from repro.replay import Batch, Replay
from repro.returns import double_q_target, of_action, q_target
from repro.speed.cuda_graphs import Graphed, Inputs, Outputs
from repro.speed.mixed_precision import prefixed, under
from repro.speed.tuned_layers import stack_channels_last, to_device

_AVERAGE_PERIOD_FRAMES = 2048


class Prepared(NamedTuple):
    """A batch with what can be worked out ahead of its update."""

    batch: Batch
    q_target_t: Tensor
    q_online_t: Tensor | None
    importance: Tensor | None  # under priorities


class Fit(NamedTuple):
    """How each transition of a batch stood against its target."""

    q: Tensor
    errors: Tensor
    losses: Tensor


def stress_advantages(output: nn.Module, gain: float) -> None:
    """Have `output` pass back `gain` times the part of its gradient that differs between actions.

    Advantages are far smaller than values, so the layers below would learn little but the value.
    """

    def pass_back(layer: Any, _: Any, of_outputs: Any) -> tuple[Tensor]:
        (gradient,) = of_outputs
        return ((gradient + (gain - 1) * centre(gradient)) @ layer.weight,)

    output.register_full_backward_hook(pass_back)


class QLearner(Learner):
    """`learn` may run on one thread while another calls `prepare`, `act` and `observe`.

    The first has the online network to itself. The second has the replay, the target network and
    the actor, a copy of the online network as the round began. They meet only in `end_round`, so
    timing cannot change the result.
    """

    overlaps = True
    replay: Replay

    def __init__(self, settings: Settings, action_count: int, rng: np.random.Generator) -> None:
        super().__init__(settings, action_count, rng)
        master = self.weights.master
        self.target = copy.deepcopy(self.weights.online).requires_grad_(False)
        self.actor = copy.deepcopy(self.target)
        if settings.advantage_gain != 1:
            stream = "advantage" if settings.agent == "dueling" else "q"
            per_action = self.weights.online.get_submodule(f"{stream}.output")
            stress_advantages(per_action, settings.advantage_gain)
        self.average = copy.deepcopy(master) if settings.average_frames else master
        self.replay = Replay(settings.replay_capacity, settings.envs, self.device)
        self.priorities = Priorities(self.replay, settings) if settings.prioritized else None
        self._explorer = EpsilonGreedy(settings.envs, action_count)
        self._learning_rate = torch.tensor(settings.learning_rate, device=self.device)
        self._ready: list[tuple[np.ndarray, Prepared]] = []  # with the transitions' ids
        self._next: list[tuple[np.ndarray, Prepared]] = []
        self._errors: list[tuple[np.ndarray, Tensor]] = []
        self._batches_drawn = 0
        self._fast_greedy = self._graphed(QLearner._greedy)
        self._fast_next_q = self._graphed(QLearner._next_q)
        self._fast_update = self._graphed(QLearner._update)

    def _graphed(self, method: Callable[[Any, Inputs], Outputs]) -> Callable[[Inputs], Outputs]:
        # A bound method would make a cycle, and keep the replay in memory after the run.
        function = partial(method, weakref.proxy(self))
        wanted = self.settings.compile and self.device.type == "cuda"
        return Graphed(function, self.device) if wanted else function

    @property
    def frames(self) -> int:
        return self.replay.rows_added * self.settings.frames_per_round

    @property
    def network(self) -> Network:
        return self.average

    def act(self, observations: np.ndarray) -> np.ndarray:
        epsilon = schedules.epsilon(self.settings, self.frames)
        longest = schedules.longest_random_steps(self.settings, self.frames)
        random = self._explorer.actions(epsilon, longest, self.rng)
        if random.min() >= 0:
            return random
        greedy = self._fast_greedy(stack_channels_last(observations, self.device))
        return np.where(random >= 0, random, greedy.cpu().numpy())

    def _greedy(self, frames: Tensor) -> Tensor:
        return self.actor(frames).q.argmax(dim=-1)

    def learn(self) -> None:
        for ids, prepared in self._ready:
            fit = self._fast_update(prepared)
            self.updates += 1
            self.note({"losses/td_loss": fit.losses, "losses/q_values": fit.q})
            if self.priorities is not None:
                self._errors.append((ids, fit.errors.abs()))

    def _update(self, prepared: Prepared) -> Fit:
        loss, fit = self.loss(prepared)
        self.weights.descend(loss, self._learning_rate)
        return fit

    def loss(self, prepared: Prepared) -> tuple[Tensor, Fit]:
        """The TD loss, summed over the batch, and its parts."""
        batch, q_target_t, q_online_t, importance = prepared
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
        every_q = online.heads(features).q
        assert every_q is not None
        q = of_action(every_q, batch.a_tm1)
        if settings.loss == "huber":
            losses = F.huber_loss(q, y, reduction="none", delta=1.0)
        else:
            losses = (q - y) ** 2 / 2
        weighted = losses if importance is None else importance * losses
        return weighted.sum(), Fit(q.detach(), y - q.detach(), losses.detach())

    def observe(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> None:
        rewards, terminal = self.lesson(step)
        self.replay.add(observations, actions, rewards, terminal, step.game_over | step.timed_out)

    def prepare(self) -> None:
        """Draw the batches that the next round will learn from."""
        settings = self.settings
        frames = self.frames + settings.frames_per_round  # as this round ends
        n_step = schedules.n_step(settings, frames)
        while self._batches_drawn < schedules.updates_due(settings, frames):
            if self.priorities is None:
                ids = self.replay.draw(settings.batch_size, n_step, self.rng, settings.recency)
                weights = None
            else:
                exponent = schedules.importance_exponent(settings, frames)
                ids, weights = self.priorities.draw(settings.batch_size, n_step, exponent, self.rng)
            if ids is None:
                break
            batch = self.replay.batch(ids, n_step, settings.discount)
            importance = None if weights is None else to_device(weights, self.device)
            self._next.append((ids, self._prepared(batch, importance)))
            self._batches_drawn += 1

    def _prepared(self, batch: Batch, importance: Tensor | None) -> Prepared:
        return Prepared(batch, *self._fast_next_q(batch.s_t), importance)

    def _next_q(self, s_t: Tensor) -> tuple[Tensor, Tensor | None]:
        early = self.settings.early_argmax and self.settings.agent != "dqn"
        return self.target(s_t).q, self.actor(s_t).q if early else None

    def end_round(self) -> None:
        settings = self.settings
        self._ready, self._next = self._next, []
        this_round = (self.frames - settings.frames_per_round, self.frames)
        if self._ready and not self.updates and settings.centre_inputs:
            self._centre_inputs()
        if schedules.crossed(settings.target_period_frames, *this_round):
            self.weights.copy_to(self.target)
        self.weights.copy_to(self.actor)
        self._learning_rate.fill_(schedules.learning_rate(settings, self.frames))
        if settings.average_frames:
            self._update_average(*this_round)
        if self.priorities is not None:
            for ids, errors in self._errors:
                self.priorities.update(ids, errors.cpu().numpy())
            self._errors = []

    def _centre_inputs(self) -> None:
        self.weights.centre_on(self.replay.random_frames(CENTRING_FRAMES, self.rng))
        for network in (self.target, self.actor, self.average):
            network.load_state_dict(self.weights.master.state_dict())
        self._ready = [(ids, self._prepared(old.batch, old.importance)) for ids, old in self._ready]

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
        epsilon = schedules.epsilon(self.settings, self.frames)
        return super().take_metrics() | {"charts/epsilon": epsilon}

    def state(self) -> dict[str, Tensor]:
        return {
            **super().state(),
            **prefixed("target", self.target.state_dict()),
            **prefixed("average", self.average.state_dict()),
            **prefixed("priorities", {} if self.priorities is None else self.priorities.state()),
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        super().restore(tensors)
        self.actor.load_state_dict(under("master", tensors))
        self.target.load_state_dict(under("target", tensors))
        self.average.load_state_dict(under("average", tensors))
        if self.priorities is not None:
            self.priorities.restore(under("priorities", tensors))
        self._batches_drawn = self.updates
