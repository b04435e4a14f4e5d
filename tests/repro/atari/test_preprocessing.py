"""Each library's own training wrappers, in lockstep with the emulator.

A reference is a generator. It is sent actions, and yields what the agent would act on next.
"""

from collections import deque

import cv2
import gym
import gymnasium
import numpy as np
import pytest
from pfrl.wrappers import atari_wrappers as pfrl_wrappers
from stable_baselines3.common import atari_wrappers as sb3_wrappers
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

from repro import UserError
from repro.atari.emulator import Emulator
from repro.atari.games import Game, make_game


def plain(name):
    env = gymnasium.make(f"{name}NoFrameskip-v4")
    env.unwrapped.np_random = np.random.default_rng(0)
    env.unwrapped.np_random.integers(2**31 - 1)  # as the emulator does before it draws no-ops
    return env


def trained_on(env):
    """A training loop, which resets whenever the wrappers say that an episode has ended."""
    while True:
        (observation, _), ended = env.reset(), False
        while not ended:
            observation, _, terminated, truncated, _ = env.step((yield np.asarray(observation)))
            ended = terminated or truncated


def stable_baselines3(name, **options):
    env = VecFrameStack(DummyVecEnv([lambda: sb3_wrappers.AtariWrapper(plain(name), **options)]), 4)
    observations = env.reset()
    while True:
        observations, *_ = env.step([(yield observations[0].transpose(2, 0, 1))])


class AsGym(gym.Env):
    def __init__(self, env):
        self.inner, self.ale, self.np_random = env, env.unwrapped.ale, env.unwrapped.np_random
        self.get_action_meanings = env.unwrapped.get_action_meanings
        self.observation_space = gym.spaces.Box(0, 255, env.observation_space.shape, np.uint8)
        self.reset, self.step = env.reset, env.step


def cleanrl(name):
    """The wrappers that its scripts list. The last three are gym's, which Gymnasium 0.29 kept."""
    env = sb3_wrappers.NoopResetEnv(plain(name), 30)
    env = sb3_wrappers.EpisodicLifeEnv(sb3_wrappers.MaxAndSkipEnv(env, 4))
    if "FIRE" in env.unwrapped.get_action_meanings():
        env = sb3_wrappers.FireResetEnv(env)
    env = gym.wrappers.GrayScaleObservation(gym.wrappers.ResizeObservation(AsGym(env), (84, 84)))
    return trained_on(gym.wrappers.FrameStack(env, 4))


def pfrl(name):
    """Its wrappers speak gym's older interface, in which nothing is said to be truncated."""

    class Older(gym.Wrapper):
        def reset(self):
            return self.env.reset()[0]

        def step(self, action):
            observation, reward, over, _, info = self.env.step(action)
            return observation, reward, over, info

    class Warped(pfrl_wrappers.WarpFrame):
        def reset(self):
            return self.observation(self.env.reset())

        def step(self, action):
            observation, *rest = self.env.step(action)
            return self.observation(observation), *rest

    env = pfrl_wrappers.MaxAndSkipEnv(pfrl_wrappers.NoopResetEnv(Older(AsGym(plain(name))), 30), 4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pfrl_wrappers, "WarpFrame", Warped)
        env = pfrl_wrappers.wrap_deepmind(env, clip_rewards=False)
    while True:
        observation, ended = env.reset(), False
        while not ended:
            observation, _, ended, _ = env.step((yield np.asarray(observation)))


def tianshou(name):
    wrappers = pytest.importorskip("tianshou.env.atari.atari_wrapper")
    return trained_on(wrappers.wrap_deepmind(plain(name)))


def kaixhin(name):
    """It is no package, so this follows its description of its environment."""
    env = plain(name).unwrapped
    ale, actions = env.ale, env.ale.getMinimalActionSet()

    def after(action=None):
        if action is not None:
            ale.act(actions[action])
        return cv2.resize(ale.getScreenGrayscale(), (84, 84), interpolation=cv2.INTER_LINEAR)

    while True:
        ale.reset_game()
        for _ in range(env.np_random.integers(30)):
            after(0)
        stack = deque([*np.zeros((3, 84, 84), np.uint8), after()], 4)
        while not ale.game_over():
            lives, action = ale.lives(), (yield np.array(stack))
            stack.append(np.max([after(action) for _ in range(4)][2:], axis=0))
            if 0 < ale.lives() < lives:
                stack.append(after(0))


def lockstep(game, reference, steps):
    """Returns the numbers of lives that were lost and of episodes that ended."""
    emulator, expected = Emulator(game, np.random.default_rng(0)), next(reference)
    lost = ended = 0
    for action in np.random.default_rng(1).integers(emulator.action_count, size=steps):
        assert np.array_equal(emulator.observation, expected)
        lives, expected = emulator.lives, reference.send(int(action))
        emulator.step(action)
        lost, ended = lost + (emulator.lives < lives), ended + emulator.ended
        if emulator.ended:
            emulator.reset()
    return lost, ended


@pytest.mark.parametrize("library", [stable_baselines3, cleanrl, pfrl, tianshou, kaixhin])
@pytest.mark.parametrize(
    ("name", "steps", "least"),
    [("Pong", 40, (0, 0)), ("MsPacman", 260, (1, 0)), ("Breakout", 340, (5, 1))],
)
def test_an_agent_sees_its_own_librarys_frames(library, name, steps, least):
    game = make_game(name, preprocessing=library.__name__.replace("_", "-"))
    lost, ended = lockstep(game, library(name), steps)
    assert lost >= least[0] and ended >= least[1]


def test_an_agent_that_was_trained_on_whole_episodes():
    game = make_game("breakout", preprocessing="stable-baselines3", restart_each_life=False)
    assert lockstep(game, stable_baselines3("Breakout", terminal_on_life_loss=False), 80)[0]


def test_tianshou_presses_only_fire_to_begin_a_life():
    """This holds also where Tianshou is not installed."""
    ours = Emulator(
        make_game("breakout", preprocessing="tianshou", max_noops=0), np.random.default_rng()
    )
    by_hand = Emulator(
        make_game("breakout", preprocessing="pfrl", max_noops=0), np.random.default_rng()
    )
    by_hand.step(1)
    assert np.array_equal(ours.ram, by_hand.ram)
    assert (ours.observation == by_hand.observation[-1]).all()


def test_a_checkpoint_from_before_preprocessing_was_recorded_keeps_its_frames():
    rules = {"max_noops": 0, "fire_at_start": True}
    older, plain_ale = (
        Emulator(Game("ms_pacman", **r), np.random.default_rng()) for r in (rules, {"max_noops": 0})
    )
    while plain_ale.lives == 3:
        assert older.step(0) == plain_ale.step(0)
        assert np.array_equal(older.observation, plain_ale.observation)


@pytest.mark.parametrize(
    ("rules", "cause"), [({"preprocessing": "sb3"}, "stable-baselines3"), ({"fire": 1}, "fire_at")]
)
def test_an_unknown_rule_is_refused(rules, cause):
    with pytest.raises(UserError, match=cause):
        make_game("pong", **rules)
