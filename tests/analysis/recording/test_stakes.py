from itertools import islice

import numpy as np
import pytest
from toys import random_agent

import analysis
import repro
from analysis.recording import enduro
from analysis.recording.moments import pick, search
from analysis.recording.player import Branches, Player
from analysis.recording.stakes import stakes, stakes_of


def test_stakes_by_hand():
    rewards, lost = np.zeros((2, 1, 3, 1)), np.zeros((2, 1, 3, 1), bool)
    rewards[:, 0, 0, 0], rewards[0, 0, 1, 0], lost[1, 0, 2, 0] = [50, 1], 1, True
    # The outcomes are 2, 1 and -1. The values, which would reverse that order, must not count.
    values = np.broadcast_to(np.array([[0.0], [50], [99]]), (3, 1, 3, 1))
    assert stakes_of(Branches(rewards, lost, lost, lost, values)) == pytest.approx([2 - 2 / 3])


def test_stakes_equal_those_of_branches_played_one_by_one():
    agent = repro.load_agent("pong-dueling", "cpu")
    player = Player(agent, np.random.default_rng(0))
    positions = [moment.position for moment in islice(player.play(), 200, 220, 4)]
    found, emulator, outcomes = stakes(player, positions), player.emulator, []
    for action in range(6):
        emulator.restore(positions[found.argmax()])
        total = sum(emulator.step(action) for _ in range(4))
        for _ in range(12):
            total += emulator.step(int(agent.streams(emulator.observation[None]).q.argmax()))
        outcomes.append(total)
    assert found.max() == pytest.approx(max(outcomes) - np.mean(outcomes))
    assert found.min() == 0 < found.max()


def test_measuring_the_stakes_does_not_disturb_the_play():
    agent = random_agent(kind="a2c", sticky_actions=0.25, max_episode_frames=120)
    with (
        analysis.record(agent, 70, method=None, stakes_every=23) as measured,
        analysis.record(agent, 70, method=None) as plain,
    ):
        assert np.array_equal(measured["observations"], plain["observations"])
        assert np.flatnonzero(np.isfinite(measured["stakes"])).tolist() == [0, 23, 46, 69]


def test_the_calm_moment_is_the_lowest_that_lies_nearest_a_second_before():
    levels = {0: 0.0, 20: 0.0, 24: 0.5, 36: 0.0, 40: 2.0, 80: 2.0}
    calm, pressing = pick(levels, levels, "calm", "pressing")
    assert (calm, pressing) == ((20, "calm", 0), (40, "pressing", 2))
    level = {0: 1.0, 4: 1.0}
    assert [choice.step for choice in pick(level, level, "", "")] == [4, 0]


def test_a_play_without_stakes_says_so(agent):
    calm, pressing, rule = search(agent, 0, 0, 9, False)
    assert (calm.step, pressing.step) == (4, 8) and "No action changed" in rule


def test_enduro_moments_show_far_cars_and_a_collision_course():
    agent = repro.load_agent("enduro-dueling", "cpu")
    calm, pressing = analysis.choose_moments(agent, steps=160)
    options = {"method": None, "centre_on_stakes": True, "search_steps": 160}
    with analysis.record(agent, 10, **options) as clip:
        assert clip.clip.start == pressing - 5
        emulator = clip.emulator(pressing)
    start, speeds = emulator.save(), {}
    for action in ("FIRE", "LEFTFIRE", "RIGHTFIRE"):
        emulator.restore(start)
        for _ in range(4):
            emulator.step(agent.action_names.index(action))
        speeds[action] = emulator.ram[enduro.SPEED]
    assert speeds["FIRE"] == 6 < max(speeds.values())
    with analysis.record(agent, 1, start=calm, method=None) as clip:
        assert 4 <= enduro.nearest_car(clip["ram"])[0] <= 6
