"""The learner behind `a2c` and `ppo`: a policy gradient with generalized advantage estimation."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from repro import schedules
from repro.agents.agent import sample
from repro.atari.vector import Step
from repro.config.settings import Settings
from repro.learners import CENTRING_FRAMES, Learner, State
from repro.networks import Streams
from repro.returns import gae, of_action
from repro.speed.mixed_precision import prefixed, under
from repro.speed.transfers import stack_channels_last, to_device


def policy_gradient_loss(log_pi: Tensor, advantages: Tensor) -> Tensor:
    """A2C: its gradient is -Â ∇ log π(a|s). Shapes: [B], [B] -> [B]."""
    return -advantages * log_pi


def clipped_loss(log_pi: Tensor, old_log_pi: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO (Schulman et al., 2017, eq. 7): -min(ρ Â, clip(ρ) Â), where ρ = π / π_old."""
    ratio = (log_pi - old_log_pi).exp()
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


class _Seen(NamedTuple):
    """One step of every env, as the policy saw it."""

    frames: Tensor
    inputs: Tensor  # PPO: the frames. A2C: their features, with the graph that made them
    values: Tensor
    logits: Tensor


class _Outcome(NamedTuple):
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Rollout(NamedTuple):
    """A rollout's transitions in a row."""

    inputs: Tensor
    actions: Tensor
    old_log_pi: Tensor
    advantages: Tensor
    returns: Tensor


class ActorCritic(Learner):
    """Strictly on policy: `act` first learns from a rollout that is complete.

    A2C learns from a rollout once, with the weights that played it, so the encoder's pass for
    acting serves the gradient too.
    """

    def __init__(self, settings: Settings, action_count: int, rng: np.random.Generator) -> None:
        super().__init__(settings, action_count, rng)
        self._rounds = 0
        self._first_frames: deque[np.ndarray] = deque(maxlen=CENTRING_FRAMES)
        self._seen: list[_Seen] = []
        self._unseen: list[Tensor] = []  # a resumed rollout's frames, until the next `act`
        self._outcomes: list[_Outcome] = []
        self._cut_off: dict[int, Tensor] = {}  # by step: V of the episodes that timed out there

    @property
    def frames(self) -> int:
        return self._rounds * self.settings.frames_per_round

    def act(self, observations: np.ndarray) -> np.ndarray:
        settings = self.settings
        if self.frames < settings.learning_starts_frames:
            return self.rng.integers(self.action_count, size=len(observations))
        self._seen += [self._look(frames) for frames in self._unseen]
        self._unseen = []
        if self.centres_inputs and not (self.updates or self._seen):
            self.weights.centre_on(np.stack([*self._first_frames, *observations[:, -1]]))
            self._first_frames.clear()
        if len(self._outcomes) == settings.rollout_steps:
            self._learn(self._finish_rollout(self._values(observations)))
        self._seen.append(self._look(stack_channels_last(observations, self.device)))
        return sample(self._seen[-1].logits.softmax(dim=-1).cpu().numpy(), self.rng)

    def _look(self, frames: Tensor) -> _Seen:
        online, keeps_graph = self.weights.online, self.settings.agent == "a2c"
        with torch.set_grad_enabled(keeps_graph):
            features = online.encoder(frames)
        with torch.no_grad():
            values, logits, _ = online.heads(features)
        return _Seen(frames, features if keeps_graph else frames, values, logits)

    def observe(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> None:
        self._rounds += 1
        if not self._seen:
            if self.centres_inputs:
                self._first_frames.extend(observations[:, -1].copy())
            return
        if step.last_observations is not None:
            self._cut_off[len(self._outcomes)] = self._values(step.last_observations)
        rewards, terminated = self.training_signal(step)
        self._outcomes.append(
            _Outcome(actions, rewards.astype(np.float32), terminated, step.timed_out)
        )

    @torch.no_grad()
    def _values(self, observations: np.ndarray) -> Tensor:
        return self.weights.online(stack_channels_last(observations, self.device)).value

    def _finish_rollout(self, last_values: Tensor) -> Rollout:
        """Hand over the rollout, with its advantages, and start a new one."""
        settings = self.settings
        _, inputs, values, logits = zip(*self._seen, strict=True)
        columns = zip(*self._outcomes, strict=True)
        actions, rewards, terminated, truncated = (
            to_device(np.stack(column), self.device) for column in columns
        )
        now, later = torch.stack(values), torch.stack([*values[1:], last_values])
        for step, cut_off in self._cut_off.items():
            later[step, truncated[step]] = cut_off
        self._seen, self._outcomes, self._cut_off = [], [], {}
        advantages = gae(
            rewards, now, later, terminated, truncated, settings.discount, settings.gae_lambda
        ).flatten()
        returns = advantages + now.flatten()
        if settings.normalize_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        old_log_pi = of_action(torch.cat(logits).log_softmax(dim=-1), actions.flatten())
        return Rollout(torch.cat(inputs), actions.flatten(), old_log_pi, advantages, returns)

    def _learn(self, rollout: Rollout) -> None:
        settings, online = self.settings, self.weights.online
        if settings.agent == "a2c":
            self._descend(self.loss(online.heads(rollout.inputs), rollout))
            return
        for _ in range(settings.epochs):
            order = to_device(self.rng.permutation(len(rollout.actions)), self.device)
            for rows in order.tensor_split(max(1, len(order) // settings.batch_size)):
                batch = Rollout(*(part[rows] for part in rollout))
                self._descend(self.loss(online(batch.inputs), batch))

    def _descend(self, loss: Tensor) -> None:
        self.weights.descend(loss, schedules.learning_rate(self.settings, self.frames))
        self.updates += 1

    def loss(self, streams: Streams, rollout: Rollout) -> Tensor:
        """The mean over the batch of the policy's loss, the critic's, and the entropy bonus."""
        settings = self.settings
        every_log_pi = streams.advantage.log_softmax(dim=-1)
        log_pi = of_action(every_log_pi, rollout.actions)
        if settings.agent == "a2c":
            policy = policy_gradient_loss(log_pi, rollout.advantages)
        else:
            policy = clipped_loss(
                log_pi, rollout.old_log_pi, rollout.advantages, settings.clip_range
            )
        critic = (streams.value - rollout.returns) ** 2
        entropy = -(every_log_pi.exp() * every_log_pi).sum(dim=-1)
        self.note(
            {"losses/policy_loss": policy, "losses/value_loss": critic, "losses/entropy": entropy}
        )
        return (policy + settings.value_weight * critic - settings.entropy_weight * entropy).mean()

    def state(self) -> State:
        return {**super().state(), "rounds": torch.tensor(self._rounds)}

    def restore(self, tensors: State) -> None:
        super().restore(tensors)
        self._rounds = int(tensors["rounds"])

    def work_in_hand(self) -> State:
        work = {"first_frames": torch.from_numpy(np.array(self._first_frames, np.uint8))}
        seen = [*self._unseen, *(step.frames for step in self._seen)]
        if seen:
            columns = zip(_Outcome._fields, zip(*self._outcomes, strict=True), strict=True)
            work |= {name: torch.from_numpy(np.stack(column)) for name, column in columns}
            work["frames"] = torch.stack(seen)
        return work | prefixed("cut_off", {str(step): v for step, v in self._cut_off.items()})

    def take_up(self, work: State | None) -> None:
        if work is None:
            return
        self._first_frames.extend(work["first_frames"].numpy())
        if "frames" in work:
            columns = (work[name].numpy() for name in _Outcome._fields)
            self._outcomes = [_Outcome(*row) for row in zip(*columns, strict=True)]
            self._unseen = [
                frames.to(self.device, memory_format=torch.channels_last)
                for frames in work["frames"]
            ]
        self._cut_off = {int(step): v.to(self.device) for step, v in under("cut_off", work).items()}
