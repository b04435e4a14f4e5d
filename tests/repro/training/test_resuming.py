import pytest
import torch
from toys import TINY, saved_state, tiny_run

import repro
from repro import UserError
from repro.agents import run_files
from repro.atari import resumable
from repro.config import presets

# Within 1,000 frames these runs see random play, staggering, time limits, new seeds and updates.
EVENTFUL = {"game": "breakout", "sticky_actions": 0.25, "stagger_frames": 240}


def assert_same_run(first, second):
    (a, a_facts), (b, b_facts) = saved_state(first), saved_state(second)
    assert a.keys() == b.keys()
    assert [name for name in a if not torch.equal(a[name], b[name])] in ([], ["episodes"])
    assert a["updates"] > 0 and a_facts["rng"] == b_facts["rng"]
    for name in ("episodes.csv", "evaluations.csv"):
        if (first / name).exists():
            rows = [run_files.read_score_table(run / name)[:, ::2] for run in (first, second)]
            assert rows[0].tolist() == rows[1].tolist() != []


@pytest.mark.parametrize(
    "choices",
    [
        {"agent": "dueling", "replay_capacity": 100},
        {"agent": "dqn", "preset": "paper", "update_period_frames": 4},
        {"agent": "ddqn", "prioritized": True, "precision": "bfloat16", "replay_capacity": 100},
        {"agent": "a2c", "rollout_steps": 7},
        {"agent": "ppo", "rollout_steps": 7, "difficulty": 1},
    ],
    ids=str,
)
def test_a_resumed_run_is_the_unbroken_run(tmp_path, monkeypatch, choices):
    monkeypatch.setattr(resumable, "RESEED_STEPS", 40)
    tiny_run(tmp_path / "unbroken", 1000, **EVENTFUL, **choices)
    for frames in (80, 408, 720, 1000):
        tiny_run(tmp_path / "resumed", frames, **EVENTFUL, **choices)
    assert_same_run(tmp_path / "unbroken", tmp_path / "resumed")
    assert saved_state(tmp_path / "resumed")[0]["in_progress.envs.seeded_at"].min() > 30


def test_an_interrupted_evaluation_is_played_after_the_resume(tmp_path, monkeypatch):
    evaluated = {"eval_episodes": 1, "eval_period_frames": 200}
    tiny_run(tmp_path / "unbroken", 480, **evaluated)

    def power_cut(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("repro.training.evaluations.play_episodes", power_cut)
        tiny_run(tmp_path / "resumed", 480, **evaluated)
    assert_same_run(tmp_path / "unbroken", tiny_run(tmp_path / "resumed", 480, **evaluated))


def test_an_emulator_that_plays_otherwise_starts_new_episodes(tmp_path, monkeypatch, caplog):
    tiny_run(tmp_path, 240)
    monkeypatch.setattr(resumable.ResumableEmulator, "stands_at", lambda *_: False)
    tiny_run(tmp_path, 640)
    assert "episodes restart" in caplog.text
    assert [row.frames for row in run_files.read_scores(tmp_path / "episodes.csv")] == [640, 640]


def test_what_a_command_leaves_unsaid_comes_from_the_run(tmp_path, monkeypatch):
    tiny_run(tmp_path / "unbroken", 480, agent="dqn")
    run = tiny_run(tmp_path / "resumed", 240, agent="dqn")
    monkeypatch.setitem(presets._FAST, "n_step", 2)
    repro.train("pong", run, agent="dqn", frames=400, **TINY)
    repro.train(out=run, frames=480)
    assert_same_run(tmp_path / "unbroken", repro.train(out=run))


@pytest.mark.parametrize("damage", ["deleted", "cut short", "one bit"])
def test_a_damaged_replay_is_named_and_nothing_is_touched(tmp_path, damage):
    (segment,) = tiny_run(tmp_path, 80).glob("resume/replay-*")
    content, config = segment.read_bytes(), (tmp_path / "config.json").read_bytes()
    flipped = content[:-200] + bytes([content[-200] ^ 1]) + content[-199:]
    segment.write_bytes(flipped if damage == "one bit" else content[:-9])
    if damage == "deleted":
        segment.unlink()
    with pytest.raises(UserError, match=f"{segment.name} is missing or damaged"):
        tiny_run(tmp_path, 160)
    assert (tmp_path / "config.json").read_bytes() == config
