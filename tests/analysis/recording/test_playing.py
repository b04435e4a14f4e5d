import os
import tempfile
from dataclasses import replace

import numpy as np
import pytest
from toys import random_agent

import analysis
from analysis.recording.bookmarks import bookmarks
from analysis.recording.player import Player, episodes_together
from analysis.recording.storage import Clip, Recording, Viewer
from repro import UserError


def test_a_recording_holds_the_played_action_and_not_the_chosen_one():
    agent = random_agent("breakout", fire_at_start=True)
    agent.network.advantage.output.bias.data[3] += 1000
    with analysis.record(agent, 3, method=None) as recording:
        assert recording["actions"].tolist() == [1, 3, 3]


def test_a_watching_agent_sees_the_screens_through_its_own_preprocessing(agent):
    other = replace(agent, game=replace(agent.game, preprocessing="kaixhin"))
    with analysis.record([agent, other], 4, start=20, method=None) as recording:
        pairs = [recording.emulator(step).screens.colour for step in range(20, 24)]
        expected = other.streams(analysis.to_observation(other, pairs)[None]).q[0]
        np.testing.assert_allclose(recording["q_2"][-1], expected, atol=1e-4)
        assert abs(recording["q_2"][-1] - recording["q"][-1]).max() > 1e-3


def test_any_step_of_a_saved_recording_can_be_returned_to(tmp_path):
    agent = random_agent(kind="a2c", sticky_actions=0.25, max_episode_frames=120)
    numbers = {"steps": np.int64(40), "start": np.int64(25), "seed": np.int64(3)}
    with analysis.record(agent, method=None, **numbers) as recording:
        recording.save(tmp_path / "a.npz")
    with analysis.load_recording(tmp_path / "a.npz") as recording:
        for step in (25, 64):  # the second lies in the third episode
            emulator = recording.emulator(step)
            assert np.array_equal(emulator.observation, recording["observations"][step - 25])
            assert np.array_equal(emulator.screen, recording["screens"][step - 25])
        with recording.part(50, 10) as part:
            assert np.array_equal(part.emulator(55).ram, recording["ram"][30])
        with pytest.raises(UserError, match="steps 25 to 64, not 3"):
            recording.emulator(3)
        recording.clip = replace(recording.clip, earlier_actions=[])
        with pytest.raises(UserError, match="Record it again"):
            recording.emulator(50)


def test_a_recording_has_no_file_that_a_kill_could_leave(agent, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with analysis.record(agent, 2) as recording:
        assert recording["screens"].any()
        assert os.name == "nt" or not list(tmp_path.iterdir())  # Windows deletes it on exit
    with pytest.raises(UserError, match="closed"):
        recording["screens"]


def test_episodes_played_together_are_those_played_alone():
    agent = random_agent(kind="a2c", max_episode_frames=80)

    def actions(seeds):
        played = [[] for _ in seeds]
        players = [Player(agent, np.random.default_rng(seed)) for seed in seeds]
        for index, moment in episodes_together(players):
            played[index].append(moment.action)
        return played

    first, second = actions([0, 1])
    assert [first, second] == [*actions([0]), *actions([1])]
    assert len(first) == 20 and first != second


def test_bookmarks_by_hand():
    clip = Clip("pong", ["a", "b", "c"], [Viewer("x", "dueling")], 60, [1, 1, 3], 0, 0, [])
    values, advantages, stakes = np.zeros(60), np.zeros((60, 3)), np.full(60, np.nan)
    values[20:], values[41:] = -1, -9  # the second fall is a new episode
    advantages[[5, 6, 30], 1] = [2, 3, 1]
    stakes[[8, 48, 52]] = [0, 1, 2]
    arrays = {"value_stream": values, "advantage_stream": advantages, "stakes": stakes}
    arrays |= {"lives": np.repeat([3, 2, 1], [10, 31, 19]), "ended": np.arange(60) == 40}
    with Recording(replace(clip, stakes_every=4)) as recording:
        for name, array in arrays.items():
            recording.spool.write(name, 0, array)
        assert bookmarks(recording) == [
            (6, "Large gap"),
            (10, "Life lost"),
            (20, "V drops"),
            (30, "Large gap"),
            (40, "Episode ends"),
            (52, "High stakes"),
        ]
