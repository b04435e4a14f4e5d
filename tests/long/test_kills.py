import subprocess
import sys
import time

import numpy as np
import pytest
from toys import TINY, flags

import dueling
import repro
from repro.agents import run_files
from repro.agents.checkpoints import read_tensors

KILLS = 20
# It saves after nearly every round, so that some kills land in a save.
RESTLESS = TINY | {"save_period_seconds": 0.02, "replay_capacity": 400, "stream_width": 128}


def command(out, frames):
    arguments = ["train", "pong", "--out", out, "--frames", str(frames), *flags(RESTLESS)]
    return [sys.executable, dueling.__file__, *arguments]


def check_whole(run, frames):
    """Returns the frames that the run has now, which must be at least `frames`."""
    tensors, facts = read_tensors(run / "resume/state.safetensors")
    saved = facts["segments"][-1][1] * 4 * RESTLESS["envs"]
    assert frames <= repro.load_agent(run).frames <= saved
    assert tensors["updates"] == tensors["optimizer.0.step"]
    games = run_files.read_scores(run / "episodes.csv")
    assert len(games) <= len(tensors["episodes"])
    assert len(set(tensors["episodes"][:, 1].tolist())) == len(tensors["episodes"])
    return saved


def test_random_kills_lose_nothing_that_was_saved(tmp_path):
    rng, state = np.random.default_rng(0), tmp_path / "resume/state.safetensors"
    subprocess.run(command(tmp_path, 400), check=True)
    frames, torn = 400, 0
    for _ in range(KILLS):
        before = state.stat().st_mtime_ns
        with subprocess.Popen(command(tmp_path, 10**8)) as process:
            while process.poll() is None and state.stat().st_mtime_ns == before:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.7))
            assert process.poll() is None
            process.kill()
        torn += any(tmp_path.rglob(".partial-*"))
        earlier, frames = frames, check_whole(tmp_path, frames)
        assert frames > earlier
    subprocess.run(command(tmp_path, frames + 400), check=True)
    assert check_whole(tmp_path, frames + 400) == frames + 400
    assert not any(tmp_path.rglob(".partial-*"))
    print(f"{torn} of {KILLS} kills tore a file that was being written.")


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
