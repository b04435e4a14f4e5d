"""Q-learning for `dueling`, `ddqn` and `dqn`: act, store, learn, and copy to the target network.

repro/reference.py has the same algorithm as one plain loop. Training runs this class through
repro/training/pipeline.py, which only changes when and where its steps are computed.
"""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from repro import schedules
from repro.atari.games import OBSERVATION_SHAPE
from repro.atari.vector import Step
from repro.config.plugin_contracts import ROWS, checked_loss
from repro.config.settings import Settings
from repro.exploration import EpsilonGreedy
from repro.learners import CENTRING_FRAMES, Learner, State
from repro.networks import centre
from repro.priorities import Priorities
from repro.replay import Batch, Replay
from repro.returns import LOSSES, double_q_target, of_action, q_target, td_loss
from repro.speed.mixed_precision import prefixed, under
from repro.speed.transfers import stack_channels_last, to_device


class Prepared(NamedTuple):
    """A batch, with the Q-values of its next states that can be worked out before its update."""

    batch: Batch
    q_target_t: Tensor
    q_online_t: Tensor | None  # only with `early_argmax`, and only its argmax counts
    importance: Tensor | None  # only with prioritised replay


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
    replay: Replay

    def __init__(self, settings: Settings, action_count: int, rng: np.random.Generator) -> None:
        super().__init__(settings, action_count, rng)
        online = self.weights.online
        self.target = copy.deepcopy(online).requires_grad_(False)
        self.actor = online
        if settings.advantage_gain != 1:
            stream = "advantage" if settings.kind.heads == "dueling" else "q"
            stress_advantages(online.get_submodule(f"{stream}.output"), settings.advantage_gain)
        self.replay = Replay(settings.replay_capacity, settings.envs, self.device)
        self.priorities = Priorities(self.replay, settings) if settings.prioritized else None
        self.exploration = EpsilonGreedy(settings.envs, action_count)
        self._loss = LOSSES.get(settings.loss) or checked_loss(
            settings.loss, self.target(torch.zeros(ROWS, *OBSERVATION_SHAPE, device=self.device))
        )
        self._learning_rate = torch.tensor(settings.learning_rate, device=self.device)
        self._errors: list[tuple[np.ndarray, Tensor]] = []

    @property
    def frames(self) -> int:
        return self.replay.rows_added * self.settings.frames_per_round

    # Act.

    def act(self, observations: np.ndarray) -> np.ndarray:
        epsilon = schedules.epsilon(self.settings, self.frames)
        longest = schedules.longest_random_steps(self.settings, self.frames)
        random = self.exploration.actions(epsilon, longest, self.rng)
        if random.min() >= 0:
            return random
        greedy = self.greedy(stack_channels_last(observations, self.device))
        return np.where(random >= 0, random, greedy.cpu().numpy())

    @torch.no_grad()
    def greedy(self, frames: Tensor) -> Tensor:
        return self.actor.ranking(frames).argmax(dim=-1)

    # Store.

    def observe(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> None:
        rewards, terminal = self.training_signal(step)
        self.replay.add(observations, actions, rewards, terminal, step.game_over | step.timed_out)

    # Learn.

    def learn(self) -> None:
        while self.updates < schedules.updates_due(self.settings, self.frames):
            if not self.updates:
                self.centre_inputs()
            drawn = self.draw(self.frames)
            if drawn is None:
                break
            self.learn_from(*drawn)

    def centre_inputs(self) -> None:
        """Fit the input transform to the random play in the replay, if the recipe has one."""
        if self.centres_inputs:
            self.weights.centre_on(self.replay.random_frames(CENTRING_FRAMES, self.rng))
            self.start_from(self.weights.master.state_dict())

    def draw(self, frames: int) -> tuple[np.ndarray, Prepared] | None:
        """A batch for an update at `frames`, with its ids. None while the replay has too little."""
        settings, n_step = self.settings, schedules.n_step(self.settings, frames)
        if self.priorities is None:
            ids = self.replay.draw(settings.batch_size, n_step, self.rng, settings.recency)
            weights = None
        else:
            exponent = schedules.importance_exponent(settings, frames)
            ids, weights = self.priorities.draw(settings.batch_size, exponent, self.rng)
        if ids is None:
            return None
        batch = self.replay.batch(ids, n_step, settings.discount)
        importance = None if weights is None else to_device(weights, self.device)
        return ids, Prepared(batch, *self.next_q(batch.s_t), importance)

    @torch.no_grad()
    def next_q(self, s_t: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.target(s_t).q, self.actor.ranking(s_t) if self.settings.early_argmax else None

    def learn_from(self, ids: np.ndarray, prepared: Prepared) -> None:
        fit = self.update(prepared)
        self.updates += 1
        self.note({"losses/td_loss": fit.losses, "losses/q_values": fit.q})
        if self.priorities is not None:
            self._errors.append((ids, fit.errors.abs()))

    def update(self, prepared: Prepared) -> Fit:
        loss, fit = self.loss(prepared)
        self.weights.descend(loss, self._learning_rate)
        return fit

    def loss(self, prepared: Prepared) -> tuple[Tensor, Fit]:
        """The TD loss, summed over the batch, and its parts."""
        batch, q_target_t, q_online_t, importance = prepared
        settings, online = self.settings, self.weights.online
        with torch.no_grad():
            if settings.kind.target == "double":
                q_online_t = online.ranking(batch.s_t) if q_online_t is None else q_online_t
                y = double_q_target(batch.r_t, batch.discount_t, q_target_t, q_online_t)
            else:
                y = q_target(batch.r_t, batch.discount_t, q_target_t)
        features = online.encoder(batch.s_tm1)
        if settings.rescale_gradient and settings.kind.heads == "dueling":
            features.register_hook(lambda gradient: gradient / math.sqrt(2))
        streams = online.heads(features)
        losses = td_loss(streams, batch.a_tm1, y, self._loss)
        weighted = losses if importance is None else importance * losses
        assert streams.q is not None
        q = of_action(streams.q.detach(), batch.a_tm1)
        return weighted.sum(), Fit(q, y - q, losses.detach())

    # Copy.

    def end_round(self) -> None:
        settings, frames = self.settings, self.frames
        before = frames - settings.frames_per_round
        if schedules.crossed(settings.target_period_frames, before, frames):
            self.weights.copy_to(self.target)
        self._learning_rate.fill_(schedules.learning_rate(settings, frames))
        if self.priorities is not None:
            for ids, errors in self._errors:
                self.priorities.update(ids, errors.cpu().numpy())
            self._errors = []

    # Report, save and restore.

    def take_metrics(self) -> dict[str, float]:
        epsilon = schedules.epsilon(self.settings, self.frames)
        return super().take_metrics() | {"charts/epsilon": epsilon}

    def start_from(self, weights: State) -> None:
        super().start_from(weights)
        self.target.load_state_dict(weights)

    def state(self) -> State:
        return {
            **super().state(),
            **prefixed("target", self.target.state_dict()),
            **prefixed("priorities", {} if self.priorities is None else self.priorities.state()),
        }

    def restore(self, tensors: State) -> None:
        super().restore(tensors)
        self.target.load_state_dict(under("target", tensors))
        self._learning_rate.fill_(schedules.learning_rate(self.settings, self.frames))
        if self.priorities is not None:
            self.priorities.restore(under("priorities", tensors))

    def work_in_hand(self) -> State:
        return {"exploration": torch.from_numpy(self.exploration.state())}

    def take_up(self, work: State | None) -> None:
        if work is None:
            self.replay.abandon_episodes()
        else:
            self.exploration.restore(work["exploration"].numpy())
