import platform

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

from repro.atari.emulator import Emulator, Screens, action_names, observed_frame
from repro.atari.games import Game
from repro.atari.vector import VectorEmulator
from repro.system.errors import UserError


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.skipif(platform.machine() == "arm64", reason="OpenCV rounds differently on ARM Macs")
@pytest.mark.parametrize("name", ["pong", "enduro"])
def test_observations_equal_gymnasiums(name):
    plain = gymnasium.make(f"ALE/{name.title()}-v5", frameskip=1, repeat_action_probability=0)
    reference = FrameStackObservation(AtariPreprocessing(plain, noop_max=0), 4, padding_type="zero")
    game = Game(name, max_noops=0)
    many, one = VectorEmulator(game, 1, rng()), Emulator(game, rng())
    expected, _ = reference.reset(seed=0)
    for action in rng().integers(6, size=150):
        assert np.array_equal(many.observations[0], expected)
        assert np.array_equal(one.observation, expected)
        expected, reward, *_ = reference.step(action)
        assert many.step(np.array([action])).rewards[0] == one.step(action) == reward
    assert np.array_equal(one.screens.colour[1], plain.unwrapped.ale.getScreenRGB())
    assert np.array_equal(one.ram, plain.unwrapped.ale.getRAM())
    assert plain.unwrapped.ale.getEpisodeFrameNumber() == 150 * 4


def test_a_lost_life_is_told_and_the_game_goes_on():
    games, fire = VectorEmulator(Game("breakout"), 1, rng()), np.array([1])
    steps = []
    while not (steps and steps[-1].game_over[0]):
        steps.append(games.step(fire))
    assert sum(step.life_lost[0] for step in steps) == 4  # the fifth ends the game
    assert not games.observations[0, :3].any()
    assert not games.step(fire).life_lost[0]


def test_scores_are_raw_and_start_anew_after_a_time_limit():
    games = VectorEmulator(Game("ms_pacman", max_episode_frames=600), 1, rng())
    for _ in range(2):
        steps = [games.step(np.array([3])) for _ in range(150)]
        assert [step.timed_out[0] for step in steps] == [False] * 149 + [True]
        assert not steps[-1].game_over[0]
        assert max(step.rewards[0] for step in steps) == 10
        assert steps[-1].scores.tolist() == [sum(step.rewards[0] for step in steps)]


def test_fire_is_not_pressed_for_the_agent():
    games = VectorEmulator(Game("breakout"), 1, rng())
    assert not any(games.step(np.array([0])).life_lost[0] for _ in range(100))


def play(game, seed, count=2):
    games = VectorEmulator(game, count, rng(seed))
    for action in rng().integers(6, size=60):
        games.step(np.full(count, action))
    return [stack.tobytes() for stack in games.observations]


def test_actions_are_sticky_only_on_request():
    assert len(set(play(Game("pong", max_noops=0), 0))) == 1
    assert len(set(play(Game("pong", max_noops=0, sticky_actions=0.25), 0))) == 2


def test_neighbouring_seeds_share_no_game():
    game = Game("pong", sticky_actions=0.25)
    first = play(game, 0)
    assert first == play(game, 0)
    assert not set(first) & set(play(game, 1))


@pytest.mark.parametrize("action", [-1, 6])
def test_an_unknown_action_is_an_error_and_no_hang(action):
    with pytest.raises(ValueError, match="from 0 to 5"):
        VectorEmulator(Game("pong"), 1, rng()).step(np.array([action]))


def test_action_names():
    assert action_names(Game("breakout")) == ("NOOP", "FIRE", "RIGHT", "LEFT")
    assert len(action_names(Game("breakout", full_action_space=True))) == 18


def test_other_libraries_wrappers_are_alike_in_both_emulators():
    game = Game("breakout", max_noops=0, fire_at_start=True, repeat_first_frame=True)
    many, one, lost = VectorEmulator(game, 1, rng()), Emulator(game, rng()), 0
    assert all(np.array_equal(frame, one.observation[-1]) for frame in one.observation)
    for _ in range(80):
        assert np.array_equal(many.observations[0], one.observation)
        lost += many.step(np.array([0])).life_lost[0]
        one.step(0)
    assert lost == 5 - one.lives > 1


def test_a_saved_position_plays_on_the_same_in_another_emulator():
    first, second = (Emulator(Game("enduro"), rng(seed)) for seed in (0, 1))
    for _ in range(50):
        first.step(1)
    second.restore(first.save())
    for action in rng().integers(9, size=20):
        assert first.step(action) == second.step(action)
        assert np.array_equal(first.observation, second.observation)


@pytest.mark.parametrize("name", ["asteroids", "yars_revenge", "phoenix", "ms_pacman"])
def test_the_picture_holds_everything_that_the_network_saw(name):
    emulator, flickered = Emulator(Game(name), rng()), False
    for action in rng().integers(emulator.action_count, size=80):
        emulator.step(action)
        picture = Screens.from_colour(np.array([emulator.screen] * 2))
        assert np.array_equal(observed_frame(emulator.game, picture), emulator.observation[-1])
        flickered |= not np.array_equal(emulator.screen, emulator.screens.colour[1])
    assert flickered


def test_sticky_actions_do_not_leak_between_branches():
    emulator = Emulator(Game("pong", sticky_actions=0.25), rng())
    for _ in range(30):
        emulator.step(0)
    start, pressed = emulator.save(), set()
    emulator.step(0)
    still = emulator.ram
    for seed in range(40):
        emulator.restore(start._replace(sticky_seed=seed))
        emulator.step(2)
        pressed.add(emulator.ram.tobytes())
        emulator.restore(start._replace(sticky_seed=seed))
        emulator.step(0)
        assert np.array_equal(emulator.ram, still)
    assert len(pressed) > 1  # the press was sometimes delayed


def test_an_episode_at_its_frame_cap_ends_on_its_own_last_frame():
    capped, free = (Emulator(Game("enduro", max_episode_frames=n), rng()) for n in (200, 999))
    for _ in range(49):
        free.step(1)
    capped.restore(free.save())
    assert np.array_equal(capped.screen, free.screen)
    assert capped.step(7) == free.step(7)
    assert capped.ended
    assert np.array_equal(capped.observation, free.observation)


def test_the_played_action_is_told():
    emulator = Emulator(Game("breakout", fire_at_start=True), rng())
    played = []
    for _ in range(2):
        emulator.step(3)
        played.append(emulator.played_action)
    assert played == [1, 3]


def test_ram_can_be_set():
    emulator = Emulator(Game("pong"), rng())
    for _ in range(20):
        emulator.step(0)
    scores = emulator.screen[:24]
    emulator.step(0, lambda playing: playing.set_ram({14: 7}))
    assert emulator.ram[14] == 7
    assert not np.array_equal(emulator.screen[:24], scores)
    for bad in ({128: 0}, {-1: 0}, {0: 256}, {0: 1.5}):
        with pytest.raises(UserError, match="from 0 to 127"):
            emulator.set_ram(bad)


def test_a_score_that_rolls_over_is_no_penalty():
    emulator = Emulator(Game("asterix"), rng())
    emulator.step(0, lambda playing: playing.set_ram({94: 0x99, 95: 0x99, 96: 0x50}))
    actions = iter(rng().integers(emulator.action_count, size=500))
    while not (reward := emulator.step(next(actions))):
        pass
    assert reward == 50
    assert not emulator.ram[94:97].any()
