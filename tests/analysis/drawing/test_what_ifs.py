from itertools import islice, repeat

import numpy as np
import pytest
from toys import random_agent

import analysis
import dueling
import repro
from analysis.drawing import what_ifs
from analysis.recording.edits import edited, erasing, pasting
from analysis.recording.player import Player
from repro import UserError

ROAD, PANEL = np.s_[52:140], np.s_[161:191]


@pytest.fixture(autouse=True)
def short_scale(monkeypatch):
    monkeypatch.setattr(what_ifs, "SEARCH_STEPS", 2)


@pytest.mark.parametrize(
    "rules",
    [
        {"game": "pong", "sticky_actions": 0.25, "max_episode_frames": 80},
        {"game": "breakout", "fire_at_start": True, "repeat_first_frame": True},
        {"game": "breakout", "fire_at_start": True, "restart_each_life": True},
        {"game": "asteroids"},
    ],
    ids=["sticky", "repeated first frame", "restarted stack", "flicker"],
)
def test_an_empty_edit_reproduces_every_observation(rules):
    player = Player(random_agent(kind="a2c", **rules), np.random.default_rng(0))
    for moment in islice(player.play(), 45):
        again = edited(player.emulator, player.recent, repeat({}), [lambda pixels: None])
        assert again.observation.tobytes() == moment.position.observation.tobytes()


def test_rectangles_are_pasted_and_erased_in_all_four_frames(agent):
    player = Player(agent, np.random.default_rng(0))
    before = next(islice(player.play(), 30, None)).position
    shape = player.emulator.screen.shape
    paints = [pasting((0, 24, 160, 10, 0, 100), shape), erasing((1, 36, 158, 60), shape)]
    observation, screen = edited(player.emulator, player.recent, paints=paints)
    assert (screen[100:110] == 236).all() and (observation[:, 40:44] == 236).all()
    assert (screen[36:96] == [144, 72, 17]).all()
    assert np.array_equal(observation[:, 44:], before.observation[:, 44:])


def test_a_users_screens_become_the_observation_that_the_agent_saw(agent):
    player = Player(agent, np.random.default_rng(0))
    moments = list(islice(player.play(), 30, 34))
    pairs = [moment.position.screens.colour for moment in moments]
    expected = moments[-1].position.observation
    assert np.array_equal(analysis.to_observation(agent, pairs), expected)
    assert (analysis.to_observation(agent, player.emulator.screen) != 0).all(axis=0).any()
    assert not analysis.to_observation(agent, pairs[:1])[:3].any()
    with pytest.raises(UserError, match="uint8 RGB"):
        analysis.to_observation(agent, expected)


def test_enduros_edits_change_only_their_own_part_of_the_screen(tmp_path, monkeypatch):
    monkeypatch.setattr(what_ifs, "save_sheet", lambda *_: None)
    agent = repro.load_agent("enduro-dueling", "cpu")

    def changed(**edit):
        result = analysis.what_if(agent, tmp_path / "a.png", at=92, **edit)
        np.testing.assert_allclose(result.value, agent.streams(result.observations).value)
        assert (result.observations[0] != result.observations[1]).any(axis=(1, 2)).all()
        return (result.screens[0] != result.screens[1]).any(axis=(1, 2))

    car, score = changed(remove_car=4), changed(score=7, odometer=4321)
    assert 0 < car[ROAD].sum() == car.sum() < 10
    assert 10 < score[PANEL].sum() == score.sum()
    assert (changed(remove_all_cars=True) >= car).all()
    with pytest.raises(UserError, match=r"no car in slot 0\. Slots with a car at step 92: 4"):
        changed(remove_car=[0])


def test_the_command_sets_ram(tmp_path, capsys):
    out = tmp_path / "a.png"
    words = ["what-if", "pong-dueling", "--at", "20", "--out", str(out)]
    dueling.main([*words, "--ram", "0x0e=9", "13=8"])
    assert "V goes from" in capsys.readouterr().out
    assert out.read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="--erase takes X,Y,W,H in whole numbers"):
        dueling.main([*words, "--erase", "1,2,3"])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"ram": {128: 0}}, "from 0 to 127"),
        ({"erase": [(150, 0, 20, 5)]}, "does not lie on the screen"),
        ({"erase": (1, 2, 3, 4)}, "Each erase takes"),
        ({"paste": [(0, 0, 5, 5, 0, 208)]}, "does not lie on the screen"),
        ({"remove_all_cars": True}, "only in Enduro"),
        ({"score": 1000}, "from 0 to 999"),
        ({"ram": {14: 1}}, "starts an episode"),
    ],
)
def test_a_bad_edit_is_refused(agent, tmp_path, edit, cause):
    with pytest.raises(UserError, match=cause):
        analysis.what_if(agent, tmp_path / "a.png", at=0, **edit)
    assert not list(tmp_path.iterdir())
