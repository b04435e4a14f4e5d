import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import TINY, flags, same_weights
from toys import saved_state as state
from toys import tiny_run as train

import dueling
import repro
from repro import UserError
from repro.agents import run_files
from repro.config import presets
from repro.training import evaluations, monitor, resuming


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
@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_and_the_same_settings_resume(tmp_path, number):
    number = getattr(signal, number)
    command = ["train", "pong", "--out", tmp_path, "--first-snapshot-frames", "400", *flags(TINY)]
    with subprocess.Popen(
        [sys.executable, dueling.__file__, *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(tmp_path.glob("snapshots/0*")):
            time.sleep(0.05)
        process.send_signal(number)
        told = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert "The same command resumes" in told and "Traceback" not in told
    frames = repro.load_agent(tmp_path).frames
    assert frames >= 400
    resumed = repro.load_agent(train(tmp_path, frames + 80))
    unbroken = repro.load_agent(train(tmp_path / "unbroken", frames + 80))
    assert same_weights(resumed.network, unbroken.network)


def test_minutes_are_a_total_that_evaluations_do_not_count_towards(tmp_path, monkeypatch):
    now, play = [1.0], evaluations.play_episodes

    def tick():
        now[0] += 0.01
        return now[0]

    def an_hour_of_play(*arguments):
        now[0] += 3600
        return play(*arguments)

    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=tick))
    monkeypatch.setattr(evaluations, "play_episodes", an_hour_of_play)
    reached = [
        repro.load_agent(train(tmp_path, None, minutes=minutes, eval_episodes=1)).frames
        for minutes in (0.01, 0.01, 0.02)
    ]
    assert 0 < reached[0] == reached[1] < reached[2] / 2
    assert run_files.read_scores(tmp_path / "evaluations.csv")[-1].seconds < 2


def test_a_run_has_ten_evaluations_on_a_budget_and_a_full_one_at_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluations, "_START_UP_STEPS", 0)
    monkeypatch.setattr(evaluations, "_FIRST_GUESS_STEPS", 14)
    idle = {"learning_starts_frames": 10**6, "max_episode_frames": 56}
    train(tmp_path, 8000, eval_episodes=3, **idle)
    counts = Counter(row.frames for row in run_files.read_scores(tmp_path / "evaluations.csv"))
    assert list(counts) == list(range(800, 8001, 800))
    assert counts.pop(8000) == 3
    assert counts.total() * 56 < 8000 / 10


def test_torchs_own_state_is_neither_used_nor_changed(tmp_path):
    before = torch.get_rng_state()
    plain = repro.load_agent(train(tmp_path / "plain", 320)).network
    assert torch.equal(torch.get_rng_state(), before)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            train(tmp_path / mode.__name__, 320)
        assert same_weights(plain, repro.load_agent(tmp_path / mode.__name__).network)


def test_a_locked_file_does_not_end_the_run(tmp_path, monkeypatch, caplog):
    train(tmp_path, 400)
    replace = Path.replace

    def as_on_windows(source, target):
        if target.name == "episodes.csv":
            raise PermissionError(13, "The file is being used by another process")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        assert repro.load_agent(train(tmp_path, 800)).frames == 800
    assert "episodes.csv is locked" in caplog.text
    assert len(run_files.read_scores(train(tmp_path, 800) / "episodes.csv")) == 4


def test_a_run_can_start_from_a_checkpoints_weights(tmp_path):
    first = train(tmp_path / "first", 320, stream_width=8)
    tiny = {name: value for name, value in TINY.items() if name != "stream_width"}
    second = repro.train("pong", tmp_path / "second", start_from=first, frames=160, **tiny)
    assert same_weights(repro.load_agent(first).network, repro.load_agent(second).network)
    later = repro.load_agent(repro.train(out=second, frames=320)).network
    assert later.encoder.conv1.mean.equal(repro.load_agent(first).network.encoder.conv1.mean)
    assert not same_weights(later, repro.load_agent(first).network)
    with pytest.raises(UserError, match=r"action_count 6 \(this run has 4\)"):
        repro.train("breakout", tmp_path / "third", start_from=first, frames=160, **tiny)
    assert not (tmp_path / "third").exists()


def test_prioritised_replay_learns_from_short_episodes(tmp_path):
    train(tmp_path, 1600, prioritized=True, max_episode_frames=80, batch_size=64)
    assert state(tmp_path)[0]["updates"] == (1600 - 8 - 160) // 16


def test_a_diverged_run_keeps_its_last_good_checkpoint(tmp_path):
    train(tmp_path, 160, learning_rate=1e30)
    with pytest.raises(UserError, match="diverged"):
        train(tmp_path, 800, learning_rate=1e30)
    assert repro.load_agent(tmp_path).frames == 160


def test_a_config_and_a_cards_command_each_train_the_same_run(tmp_path, monkeypatch):
    first = train(tmp_path / "a", 320, agent="ddqn", centre_inputs=False, seed=4)
    weights = repro.load_agent(first).network
    monkeypatch.setitem(presets._FAST, "discount", 0.5)
    monkeypatch.setitem(presets._FAST, "mode", 1)  # as a setting that a later preset turns on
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
