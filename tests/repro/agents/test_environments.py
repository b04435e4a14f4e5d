import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from toys import random_agent

from repro import UserError, load_agent
from repro.agents.environments import make_env
from repro.atari.emulator import Emulator


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker():
    agent = random_agent("breakout", sticky_actions=0.25, preprocessing="cleanrl")
    check_env(make_env(agent, render_mode="rgb_array"))


def test_a_shipped_agent_wins_points_in_an_ordinary_loop():
    agent = load_agent("pong-dueling", "cpu")
    env = make_env(agent)
    (observation, _), score = env.reset(seed=0), 0
    for _ in range(300):
        observation, reward, *_ = env.step(agent.act(observation))
        score += reward
    assert score > 0  # random play is at about -6 by now


def test_it_has_the_agents_rules_and_tells_a_time_limit_from_the_end():
    agent = random_agent("breakout", preprocessing="pfrl", max_episode_frames=40)
    env = gymnasium.make(make_env(agent).spec)
    emulator = Emulator(agent.game, np.random.default_rng(3))
    assert np.array_equal(env.reset(seed=3)[0], emulator.observation)
    assert [env.step(1)[2:4] for _ in range(10)] == [(False, False)] * 9 + [(False, True)]
    env = make_env(random_agent("breakout"))
    env.reset()
    while not any((step := env.step(1))[2:4]):
        pass
    assert step[2:] == (True, False, {"lives": 0})
    for action in (-1, 4, 1.5):
        with pytest.raises(UserError, match="from 0 to 3"):
            env.step(action)
