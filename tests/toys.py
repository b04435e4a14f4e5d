"""Small agents, runs and games that the tests share."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import repro
from repro.agents.agent import Agent
from repro.agents.checkpoints import read_tensors
from repro.atari.emulator import action_names
from repro.atari.games import Game
from repro.atari.vector import Step
from repro.importing.modules import agent_from_module
from repro.networks import Architecture, build_network, initialise

# A run that learns within its first few hundred frames.
TINY = {
    "envs": 2,
    "stream_width": 16,
    "batch_size": 4,
    "update_period_frames": 16,
    "target_period_frames": 64,
    "learning_starts_frames": 160,
    "epsilon_decay_frames": 400,
    "replay_capacity": 2000,
    "max_episode_frames": 200,
    "eval_episodes": 0,
    "threads": 1,
    "device": "cpu",
    "compile": False,
}


def flags(settings):
    words = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        switch = f"--{flag}" if value else f"--no-{flag}"
        words += [switch] if isinstance(value, bool) else [f"--{flag}", str(value)]
    return words


# The same for an actor-critic.
TINY_POLICY = {
    name: TINY[name]
    for name in ("envs", "stream_width", "learning_starts_frames", "max_episode_frames")
} | {"eval_episodes": 0, "threads": 1, "device": "cpu", "rollout_steps": 4}


class HomeMade(nn.Module):
    """A Q-network as users write them: F.relu, pooling, dropout and `view`."""

    def __init__(self, actions=6):
        super().__init__()
        self.first, self.second = nn.Conv2d(4, 8, 5, 3, padding=2), nn.Conv2d(8, 8, 3)
        self.dropout, self.last = nn.Dropout(), nn.Linear(8 * 12 * 12, actions)

    def forward(self, x):
        x = F.relu(self.second(F.max_pool2d(F.relu(self.first(x), inplace=True), 2)))
        return self.last(self.dropout(x.view(len(x), -1)))


def random_agent(game="pong", kind="dueling", seed=0, aggregator="mean", **rules):
    if kind == "module":
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            module = HomeMade()
        module.last.weight.data += (
            0.002 * torch.arange(6)[:, None]
        )  # Grad-CAM needs some of it positive
        return agent_from_module(module, game, **rules)
    played = Game(game, **rules)
    heads = {"dueling": "dueling", "a2c": "actor-critic"}.get(kind, "single")
    count = len(action_names(played))
    architecture = Architecture(count, heads, aggregator, 32, zero_sum_filters=True)
    network = build_network(architecture)
    generator = torch.Generator().manual_seed(seed)
    initialise(network, "he", generator)
    with torch.no_grad():
        for name, weight in network.named_parameters():
            if name.endswith("bias") or "output" in name:
                weight.normal_(std=0.2, generator=generator)
    network.encoder.conv1.mean.fill_(60)
    network.encoder.conv1.scale.fill_(1 / 64)
    return Agent(network, played, kind)


def same_weights(first, second):
    a, b = first.state_dict(), second.state_dict()
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


class CueGames:
    """A square shows on the left or the right, and action 1 or 2 must match it.

    The reward comes one step later, in a state that shows only whether the answer was right. So
    the answer can be learned only through the return, and its true Q is exactly γ or 0.
    """

    action_count = 3

    def __init__(self, count, rng):
        self._rng = rng
        self._states = rng.integers(2, size=count)  # 0, 1: a cue. 2: right. 3: wrong
        self.observations = self.cues(self._states)

    @staticmethod
    def cues(states):
        stacks = np.zeros((len(states), 4, 84, 84), np.uint8)
        for stack, state in zip(stacks, states, strict=True):
            y, x = divmod(state, 2)
            stack[-1, 42 * y : 42 * y + 42, 42 * x : 42 * x + 42] = 255
        return stacks

    def send(self, actions):
        self._actions = actions

    def receive(self):
        return self.step(self._actions)

    def step(self, actions):
        states, before = self._states, self.observations
        over = states >= 2
        rewards = (states == 2).astype(np.int32)
        answered = np.where(actions == states + 1, 2, 3)
        self._states = np.where(over, self._rng.integers(2, size=len(states)), answered)
        self.observations = self.cues(self._states)
        self.observations[~over, -2] = before[~over, -1]
        never = np.zeros_like(over)
        return Step(rewards, never, over, never, rewards[over].astype(float))


def tiny_run(out, frames, game="pong", **choices):
    tiny = TINY_POLICY if choices.get("agent") in ("a2c", "ppo") else TINY
    return repro.train(game, out, frames=frames, **{**tiny, **choices})


def saved_state(run):
    return read_tensors(run / "resume" / "state.safetensors")
