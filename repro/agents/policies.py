"""An agent's policy, made fast for playing many steps."""

from collections.abc import Sequence

import numpy as np
import torch

from repro.agents.agent import EVALUATION_EPSILON, Agent
from repro.networks import Streams
from repro.speed.transfers import stack_channels_last
from repro.speed.tuned_layers import tuned


class Policy:
    """With `greedy`, an actor-critic takes its likeliest action instead of sampling one."""

    def __init__(
        self,
        agent: Agent,
        epsilon: float = EVALUATION_EPSILON,
        dtype: torch.dtype = torch.float32,
        greedy: bool = False,
    ) -> None:
        self.agent, self.epsilon, self.greedy = agent, epsilon, greedy
        self._network, self._device = tuned(agent.network, dtype), agent.device

    def __call__(self, stacks: np.ndarray | Sequence[np.ndarray]) -> tuple[Streams, np.ndarray]:
        """The streams for a batch of observations, and each action's probability [B, actions]."""
        streams = self._network(stack_channels_last(stacks, self._device))
        advantage = streams.advantage.cpu().numpy()
        if self.greedy:  # a softmax over these logits is the argmax
            best = np.arange(advantage.shape[1]) == advantage.argmax(axis=1, keepdims=True)
            advantage = np.where(best, 0, -np.inf)
        return streams, self.agent.policy(advantage, self.epsilon)
