"""The paper's algorithm on one page: Double DQN with a dueling network, as a sequential loop.

It is there to be read and changed. `dueling train --preset paper` takes the same updates, several
times faster. To watch it learn, run `python -m repro.reference pong`.
"""

import copy
import math
from collections.abc import Iterator

import numpy as np
import torch
import tyro

from repro import schedules
from repro.agents.agent import in_training_terms
from repro.atari.vector import VectorEmulator
from repro.config.presets import make_settings
from repro.config.settings import Settings
from repro.learners import new_network
from repro.networks import EncodedNetwork
from repro.optimizers import Moments, clipped, rmsprop_start, rmsprop_step
from repro.replay import Batch, Replay
from repro.returns import double_q_target, huber_loss, td_loss


def train(
    online: EncodedNetwork, env: VectorEmulator, settings: Settings, rng: np.random.Generator
) -> Iterator[tuple[int, float]]:
    """Train `online` in one environment. Yields the frames so far and the score of each episode."""
    target = copy.deepcopy(online)
    moments = rmsprop_start(list(online.parameters()), settings.optimizer_epsilon)
    replay = Replay(settings.replay_capacity, envs=1)

    for frames in range(4, (settings.frames or 0) + 1, 4):
        # Act, epsilon-greedily.
        state = env.observations
        if rng.random() < schedules.epsilon(settings, frames):
            action = rng.integers(env.action_count, size=1)
        else:
            action = online(torch.from_numpy(state)).q.argmax(dim=-1).numpy()
        step = env.step(action)

        # Store the transition. Its reward is clipped, and a lost life counts as terminal.
        reward, life_lost = in_training_terms(step.rewards, step.life_lost, True, True)
        episode_ended = step.game_over | step.timed_out
        replay.add(state, action, reward, step.game_over | life_lost, episode_ended)

        # Learn from a uniform sample of the replay.
        if frames > settings.learning_starts_frames and frames % settings.update_period_frames == 0:
            ids = replay.draw(settings.batch_size, 1, rng)
            assert ids is not None
            update(online, target, moments, replay.batch(ids, 1, settings.discount), settings)

        # Copy the online network to the target network.
        if frames % settings.target_period_frames == 0:
            target.load_state_dict(online.state_dict())

        if episode_ended:
            yield frames, step.scores.item()


def update(
    online: EncodedNetwork,
    target: EncodedNetwork,
    moments: Moments,
    batch: Batch,
    settings: Settings,
) -> None:
    """One gradient step on the TD loss (eq. 4) with the Double DQN target (eq. 6)."""
    with torch.no_grad():
        y = double_q_target(batch.r_t, batch.discount_t, target(batch.s_t).q, online(batch.s_t).q)

    features = online.encoder(batch.s_tm1)
    # Both streams send their gradient into the encoder, so the paper scales the sum by 1/√2.
    features.register_hook(lambda gradient: gradient / math.sqrt(2))
    loss = td_loss(online.heads(features), batch.a_tm1, y, huber_loss).sum()

    weights: list[torch.Tensor] = list(online.parameters())
    gradients = clipped(list(torch.autograd.grad(loss, weights)), settings.max_gradient_norm)
    with torch.no_grad():
        rate = torch.tensor(settings.learning_rate)
        rmsprop_step(weights, gradients, moments, rate, settings.optimizer_epsilon, 0.0)


def main(game: str, /, frames: str = "200M", seed: int = 0) -> None:
    """Train the paper's dueling agent on GAME and print each episode's score. Nothing is saved."""
    choices = {"game": game, "frames": frames, "seed": seed}
    settings = make_settings({"preset": "paper", "envs": 1, **choices})
    rng = np.random.default_rng(seed)
    env = VectorEmulator(settings.rules(), 1, rng)
    for played, score in train(new_network(settings, env.action_count, rng), env, settings, rng):
        print(f"{played:,} frames: {score:g}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
