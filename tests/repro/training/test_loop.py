import shlex
import signal
import subprocess
import sys
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import TINY, TINY_POLICY, flags, same_weights

import dueling
import repro
from repro import UserError
from repro.agents import run_files
from repro.agents.checkpoints import read_tensors
from repro.config.presets import make_settings
from repro.training import resuming
from repro.training.ownership import claim


def train(out, frames, **choices):
    tiny = TINY_POLICY if choices.get("agent") in ("a2c", "ppo") else TINY
    return repro.train("pong", out, frames=frames, **{**tiny, **choices})


def state(folder):
    return read_tensors(folder / "resume" / "state.safetensors")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_folder_holds_what_the_docs_say(tmp_path):
    train(tmp_path, 1200, eval_episodes=2, eval_period_frames=800, first_snapshot_frames=200)
    games = run_files.read_scores(tmp_path / "episodes.csv")
    assert [game.frames for game in games] == [400, 400, 800, 800, 1200, 1200]
    evaluations = run_files.read_scores(tmp_path / "evaluations.csv")
    assert [game.frames for game in evaluations] == [800, 800, 1200, 1200]
    assert repro.load_agent(tmp_path).frames == 1200
    assert repro.load_agent(tmp_path / "best.safetensors").frames in (800, 1200)
    snapshots = sorted((tmp_path / "snapshots").iterdir())
    assert [repro.load_agent(path).frames for path in snapshots] == [200, 400, 800]
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert {"charts/SPS", "losses/td_loss"} < set(events.Tags()["scalars"])
    assert [e.value for e in events.Scalars("charts/episodic_return")] == [g.score for g in games]


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_the_seed_alone_fixes_the_weights(tmp_path, preset):
    def weights(name, **choices):
        return repro.load_agent(train(tmp_path / name, 400, preset=preset, **choices)).network

    first = weights("a")
    assert same_weights(first, weights("b", save_period_seconds=0.01, threads=2))
    assert not same_weights(first, weights("c", seed=1))


def test_a_resume_takes_up_everything_and_more_frames_extend_the_run(tmp_path, monkeypatch):
    train(tmp_path, 480)
    saved, facts = state(tmp_path)
    with monkeypatch.context() as patch:
        # Load and save again with no round in between.
        patch.setattr("repro.training.loop._Run.finish", lambda run: run._save())
        train(tmp_path, 960)
    again, facts_again = state(tmp_path)
    assert saved.keys() == again.keys()
    assert all(torch.equal(saved[name], again[name]) for name in saved)
    assert facts_again["rng"] == facts["rng"]
    assert facts_again["seconds"] > facts["seconds"]
    train(tmp_path, 960)
    extended, facts = state(tmp_path)
    assert facts["segments"] == [[0, 60], [60, 120]]
    assert extended["updates"] == extended["optimizer.0.step"] == (960 - 8 - 160) // 16
    games = run_files.read_scores(tmp_path / "episodes.csv")
    assert [game.frames for game in games] == [400, 400, 880, 880]


@pytest.mark.parametrize(
    "choices", [{"agent": "a2c"}, {"agent": "ppo"}, {"prioritized": True}], ids=str
)
def test_the_other_learners_repeat_and_resume(tmp_path, choices):
    train(tmp_path / "a", 400, **choices), train(tmp_path / "b", 400, **choices)
    before = state(tmp_path / "a")[0]
    again = state(tmp_path / "b")[0]
    assert all(torch.equal(before[name], again[name]) for name in before if name != "episodes")
    agent = repro.load_agent(train(tmp_path / "a", 560, eval_episodes=1, **choices))
    after = state(tmp_path / "a")[0]
    assert agent.frames == 560
    assert after["updates"] == after["optimizer.0.step"] > before["updates"] > 0
    assert torch.equal(after["master.encoder.conv1.mean"], before["master.encoder.conv1.mean"])
    assert (run_files.read_card(tmp_path / "a")["action_gap"] is None) == ("agent" in choices)


def test_a_save_that_fails_leaves_the_last_one(tmp_path, monkeypatch):
    train(tmp_path, 240)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(resuming, "write_tensors", full_disk)
        train(tmp_path, 480)
    assert repro.load_agent(tmp_path).frames == 240
    train(tmp_path, 400)
    assert state(tmp_path)[1]["segments"] == [[0, 30], [30, 50]]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=str)
def test_a_signal_saves_and_the_same_settings_resume(tmp_path, number):
    command = ["train", "pong", "--out", tmp_path, "--first-snapshot-frames", "400", *flags(TINY)]
    with subprocess.Popen(
        [sys.executable, dueling.__file__, *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(tmp_path.glob("snapshots/0*")):
            time.sleep(0.05)
        process.send_signal(number)
        told = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert "The same command resumes" in told and "Traceback" not in told
    frames = repro.load_agent(tmp_path).frames
    assert frames >= 400
    assert repro.load_agent(train(tmp_path, frames + 80)).frames == frames + 80


def test_minutes_are_a_total(tmp_path):
    frames = repro.load_agent(train(tmp_path, None, minutes=0.02)).frames
    assert repro.load_agent(train(tmp_path, None, minutes=0.02)).frames == frames > 0


def test_a_diverged_run_keeps_its_last_good_checkpoint(tmp_path):
    train(tmp_path, 160, learning_rate=1e30)
    with pytest.raises(UserError, match="diverged"):
        train(tmp_path, 800, learning_rate=1e30)
    assert repro.load_agent(tmp_path).frames == 160


def test_refusals_touch_nothing(tmp_path):
    run = train(tmp_path / "run", 80)
    (tmp_path / "thesis.tex").write_text("mine")
    with claim(run, make_settings(TINY)):
        before = contents(tmp_path)
        with pytest.raises(UserError, match="Another process"):
            train(run, 160)
        with pytest.raises(UserError, match=r"batch_size 4 \(now 8\)"):
            train(run, 160, batch_size=8)
        with pytest.raises(UserError, match="something other than a run"):
            train(tmp_path, 160)
        with pytest.raises(UserError, match=r"needs about .* GB, and there are"):
            train(tmp_path / "new", 10**13, replay_capacity=10**12)
        assert contents(tmp_path) == before


def test_a_config_and_a_cards_command_each_train_the_same_run(tmp_path):
    first = train(tmp_path / "a", 320, agent="ddqn", centre_inputs=False, seed=4)
    weights = repro.load_agent(first).network
    second = repro.train(config=first / "config.json", out=tmp_path / "b")
    assert same_weights(weights, repro.load_agent(second).network)
    packed = repro.pack(first, tmp_path / "packed")
    card = run_files.read_json(packed / "card.json")
    assert len(card["evaluation"]["scores"]) == 30
    command = shlex.split(card["command"])[1:]
    dueling.main([*command, "--threads", "1", "--device", "cpu", "--out", str(tmp_path / "c")])
    assert same_weights(weights, repro.load_agent(tmp_path / "c").network)
    with pytest.raises(UserError, match="no resume state"):
        repro.train(config=packed, out=packed)
