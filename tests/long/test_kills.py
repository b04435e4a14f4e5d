import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from toys import TINY, TINY_POLICY, flags, same_weights, saved_state

import dueling
import repro
from repro.agents import run_files
from repro.training.ownership import saved_frames

KILLS = 20
# It saves after every few rounds, so that some kills land in a save.
RESTLESS = {"save_period_seconds": 0.05, "stream_width": 64}
EVENTFUL = {"sticky_actions": 0.25, "max_episode_frames": 1200, "stagger_frames": 800}


def command(out, frames, **choices):
    tiny = (
        TINY_POLICY if choices.get("agent") in ("a2c", "ppo") else TINY | {"replay_capacity": 400}
    )
    settings = flags(tiny | RESTLESS | EVENTFUL | {"frames": frames} | choices)
    return [sys.executable, dueling.__file__, "train", "breakout", "--out", out, *settings]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def check_whole(run, frames):
    """Returns the frames that the run has saved, which must be at least `frames`."""
    tensors, facts = saved_state(run)
    assert frames <= facts["frames"] >= repro.load_agent(run).frames
    assert tensors["updates"] == tensors["optimizer.0.step"]
    assert len(run_files.read_scores(run / "episodes.csv")) <= len(tensors["episodes"])
    return facts["frames"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("choices", "kills"),
    [
        ({"agent": "dueling", "prioritized": True}, KILLS),
        *(({"agent": agent}, 4) for agent in ("ddqn", "dqn", "a2c", "ppo")),
    ],
    ids=str,
)
def test_random_kills_end_in_the_weights_of_an_unbroken_run(tmp_path, choices, kills):
    rng, run = np.random.default_rng(0), tmp_path / "killed"
    choices = choices | {"eval_episodes": 1, "eval_period_frames": 1000}
    subprocess.run(command(run, 80, **choices | {"eval_episodes": 0}), check=True)
    frames, torn = 80, 0
    for kill in range(kills + 3):
        goal = frames + rng.integers(8, 400)
        number = [*[signal.SIGKILL] * kills, signal.SIGINT, signal.SIGTERM, signal.SIGHUP][kill]
        with subprocess.Popen(
            command(run, 10**8, **choices),
            preexec_fn=lambda: [signal.signal(n, signal.SIG_DFL) for n in (1, 2)],
        ) as process:
            wait_until(lambda goal=goal: saved_frames(run) >= goal)
            time.sleep(rng.uniform(0, 0.5))
            assert process.poll() is None
            process.send_signal(number)
        torn += any(run.rglob(".partial-*"))
        earlier, frames = frames, check_whole(run, frames)
        assert frames > earlier
    end = frames + 1600
    unbroken = tmp_path / "unbroken"
    for folder in (run, unbroken):
        subprocess.run(command(folder, end, **choices, save_period_seconds=240), check=True)
    assert not any(run.rglob(".partial-*"))
    for name in ("latest.safetensors", "best.safetensors"):
        assert same_weights(*(repro.load_agent(f / name).network for f in (run, unbroken)))
    for name in ("episodes.csv", "evaluations.csv"):
        first, second = (run_files.read_score_table(f / name)[:, ::2] for f in (run, unbroken))
        assert first.tolist() == second.tolist() != []
    print(f"{torn} of {kills} kills tore a file that was being written; {end} frames.")


def test_a_killed_sweeps_workers_save_and_end(tmp_path):
    sweep = ["sweep", "--games", "pong", "--agents", "dqn", "--seeds", "0", "--out", tmp_path]
    plugin = Path(dueling.__file__).parent / "examples/l2_streams.py"
    own = {"eval_episodes": 1, "first_snapshot_frames": 400, "loss": "l2-streams", "plugin": plugin}
    arguments = [sys.executable, dueling.__file__, *sweep, *flags(TINY | own)]
    with psutil.Popen(arguments) as parent:
        wait_until(lambda: any(tmp_path.glob("*/snapshots/0*")))
        workers = parent.children()
        parent.kill()
    wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    frames = check_whole(tmp_path / "pong-dqn-seed0", 400)
    subprocess.run([*arguments, "--frames", str(frames + 80)], check=True)
    assert "l2-streams" in (tmp_path / "comparison/summary.csv").read_text(encoding="utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
def test_closing_the_terminal_saves(tmp_path):
    import pty

    patient = {"save_period_seconds": 1000, "first_snapshot_frames": 400}
    arguments = [str(word) for word in command(tmp_path, 10**8, **patient)]
    child, terminal = pty.fork()
    if not child:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os.execv(arguments[0], arguments)
    while len(list(tmp_path.glob("snapshots/0*"))) < 2:
        os.read(terminal, 2**16)
    os.close(terminal)
    os.waitpid(child, 0)
    assert check_whole(tmp_path, 800) >= 800


@pytest.mark.parametrize("largest_file_bytes", [20, 100_000, 3_000_000])
def test_a_disk_that_takes_no_more_ends_the_run_and_keeps_its_save(tmp_path, largest_file_bytes):
    resource = pytest.importorskip("resource")
    subprocess.run(command(tmp_path, 400), check=True)
    done = subprocess.run(
        command(tmp_path, 800),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file_bytes,) * 2),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 1 and "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert check_whole(tmp_path, 400) == 400
    subprocess.run(command(tmp_path, 800), check=True)
    assert check_whole(tmp_path, 800) == 800
