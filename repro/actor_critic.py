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
from repro.learners import CENTRING_FRAMES, Learner
from repro.networks import Streams
from repro.returns import gae, of_action
from repro.speed.tuned_layers import stack_channels_last, to_device


def policy_gradient_loss(log_pi: Tensor, advantages: Tensor) -> Tensor:
    """A2C: its gradient is -Â ∇ log π(a|s). Shapes: [B], [B] -> [B]."""
    return -advantages * log_pi


def clipped_loss(log_pi: Tensor, old_log_pi: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO (Schulman et al., 2017, eq. 7): -min(ρ Â, clip(ρ) Â), where ρ = π / π_old."""
    ratio = (log_pi - old_log_pi).exp()
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


class _Seen(NamedTuple):
    """One step of every env, as the policy saw it."""

    inputs: Tensor  # PPO: the frames. A2C: their features, with the graph that made them
    values: Tensor
    logits: Tensor


class _Outcome(NamedTuple):
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Lesson(NamedTuple):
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
        self._action_count, self._rounds = action_count, 0
        self._first_frames: deque[np.ndarray] = deque(maxlen=CENTRING_FRAMES)
        self._seen: list[_Seen] = []
        self._outcomes: list[_Outcome] = []
        self._cut_off: dict[int, Tensor] = {}  # by step: V of the games that timed out there

    @property
    def frames(self) -> int:
        return self._rounds * self.settings.frames_per_round

    def act(self, observations: np.ndarray) -> np.ndarray:
        settings, online = self.settings, self.weights.online
        if self.frames < settings.learning_starts_frames:
            return self.rng.integers(self._action_count, size=len(observations))
        if settings.centre_inputs and not (self.updates or self._seen):
            self.weights.centre_on(np.stack([*self._first_frames, *observations[:, -1]]))
            self._first_frames.clear()
        if len(self._outcomes) == settings.rollout_steps:
            self._learn(self._lesson(self._values(observations)))
        frames = stack_channels_last(observations, self.device)
        with torch.set_grad_enabled(settings.agent == "a2c"):
            features = online.encoder(frames)
        with torch.no_grad():
            values, logits, _ = online.heads(features)
        self._seen.append(_Seen(features if settings.agent == "a2c" else frames, values, logits))
        return sample(logits.softmax(dim=-1).cpu().numpy(), self.rng)

    def observe(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> None:
        self._rounds += 1
        if not self._seen:
            self._first_frames.extend(observations[:, -1].copy())
            return
        if step.last_observations is not None:
            self._cut_off[len(self._outcomes)] = self._values(step.last_observations)
        rewards, terminated = self.lesson(step)
        self._outcomes.append(
            _Outcome(actions, rewards.astype(np.float32), terminated, step.timed_out)
        )

    @torch.no_grad()
    def _values(self, observations: np.ndarray) -> Tensor:
        return self.weights.online(stack_channels_last(observations, self.device)).value

    def _lesson(self, last_values: Tensor) -> Lesson:
        """Hand over the rollout, with its advantages, and start a new one."""
        settings = self.settings
        inputs, values, logits = zip(*self._seen, strict=True)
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
        return Lesson(torch.cat(inputs), actions.flatten(), old_log_pi, advantages, returns)

    def _learn(self, lesson: Lesson) -> None:
        settings, online = self.settings, self.weights.online
        if settings.agent == "a2c":
            self._descend(self.loss(online.heads(lesson.inputs), lesson))
            return
        for _ in range(settings.epochs):
            order = to_device(self.rng.permutation(len(lesson.actions)), self.device)
            for rows in order.tensor_split(max(1, len(order) // settings.batch_size)):
                batch = Lesson(*(part[rows] for part in lesson))
                self._descend(self.loss(online(batch.inputs), batch))

    def _descend(self, loss: Tensor) -> None:
        self.weights.descend(loss, schedules.learning_rate(self.settings, self.frames))
        self.updates += 1

    def loss(self, streams: Streams, lesson: Lesson) -> Tensor:
        """The mean over the batch of the policy's loss, the critic's, and the entropy bonus."""
        settings = self.settings
        every_log_pi = streams.advantage.log_softmax(dim=-1)
        log_pi = of_action(every_log_pi, lesson.actions)
        if settings.agent == "a2c":
            policy = policy_gradient_loss(log_pi, lesson.advantages)
        else:
            policy = clipped_loss(log_pi, lesson.old_log_pi, lesson.advantages, settings.clip_range)
        critic = (streams.value - lesson.returns) ** 2
        entropy = -(every_log_pi.exp() * every_log_pi).sum(dim=-1)
        self.note(
            {"losses/policy_loss": policy, "losses/value_loss": critic, "losses/entropy": entropy}
        )
        return (policy + settings.value_weight * critic - settings.entropy_weight * entropy).mean()

    def state(self) -> dict[str, Tensor]:
        return {**super().state(), "rounds": torch.tensor(self._rounds)}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        super().restore(tensors)
        self._rounds = int(tensors["rounds"])
