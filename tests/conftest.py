import numpy as np
import pytest
import torch
from hypothesis import settings
from toys import random_agent

from repro.atari.games import Game
from repro.atari.vector import VectorEmulator

# Small networks gain nothing from threads, and lose much when the cores are busy.
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def observations():
    """Six real Pong observations with the ball in play."""
    rng = np.random.default_rng(0)
    games = VectorEmulator(Game("pong"), 1, rng)
    seen = []
    for _ in range(42):
        games.step(rng.integers(6, size=1))
        seen.append(games.observations[0])
    return np.stack(seen[24::3])


@pytest.fixture
def agent():
    return random_agent()
