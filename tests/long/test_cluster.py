import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from toys import TINY, same_weights

import repro

PROGRAMS = Path(sys.executable).parent
PATIENCE_SECONDS = 90
PLUGIN = Path(repro.__file__).parents[1] / "examples/l2_streams.py"
CHOICES = TINY | {"eval_episodes": 2, "frames": 2000, "loss": "l2-streams", "plugin": PLUGIN}
del CHOICES["compile"]  # a flag without a value, and idle under Adam
LOOPBACK = "127.0.0.2"  # Ray would swap 127.0.0.1 for the machine's public address
NODE = ["start", "--block", f"--node-ip-address={LOOPBACK}", "--object-store-memory=90000000"]
RAY_OPTIONS = {
    "RAY_health_check_period_ms": "500",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def start(tmp_path):
    """Starts a program with a scratch disk of its own, and kills all of them in the end."""
    started = []

    def start(name, program, *arguments, **variables):
        disk = tmp_path / name
        disk.mkdir()
        own = {"TMPDIR": str(disk), "RAY_TMPDIR": sockets}
        with (tmp_path / f"{name}.log").open("w") as log:
            process = psutil.Popen(
                [PROGRAMS / program, *arguments],
                env=os.environ | RAY_OPTIONS | own | variables,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ray signals its whole process group when a node dies
            )
        started.append(process)
        return process

    with tempfile.TemporaryDirectory() as sockets:  # their paths must be short
        yield start
        for process in started:
            kill(process)


@pytest.mark.skipif(sys.platform != "linux", reason="Ray supports clusters on Linux alone")
def test_a_job_whose_worker_is_killed_runs_again_on_another(tmp_path, start):
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    address, out = f"{LOOPBACK}:{port}", tmp_path / "out"
    head = ["--head", f"--port={port}", "--num-cpus=0", "--include-dashboard=false"]
    worker = [f"--address={address}", "--num-cpus=1"]
    start("head", "ray", *NODE, *head)
    wait_until(lambda: "Ray runtime started" in (tmp_path / "head.log").read_text())
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in CHOICES.items()]
    runs = ["--games", "pong", "--agents", "dqn", "--seeds", "0", "1", "--out", out]
    command = ["dueling", "sweep", *runs, "--ray", address, *flags]
    assert start("stranger", *command, RAY_AUTH_TOKEN="another").wait(PATIENCE_SECONDS) == 1
    refusal = (tmp_path / "stranger.log").read_text()
    assert "auth_token" in refusal and "Traceback" not in refusal
    sweep = start("sweep", *command)
    wait_until(lambda: "No node has 1 core and" in (tmp_path / "sweep.log").read_text())

    first = start("first", "ray", *NODE, *worker)
    wait_until(lambda: any(tmp_path.glob("first/dueling-*/run/config.json")))
    kill(first)
    start("second", "ray", *NODE, *worker)

    assert sweep.wait(PATIENCE_SECONDS) == 0, (tmp_path / "sweep.log").read_text()
    assert any(tmp_path.glob("first/dueling-*/run/config.json"))  # left by the job that was killed
    assert any(out.rglob("report.html"))
    for seed in (0, 1):
        here = repro.train("pong", tmp_path / f"here{seed}", agent="dqn", seed=seed, **CHOICES)
        there = out / f"pong-dqn-seed{seed}"
        assert same_weights(repro.load_agent(there).network, repro.load_agent(here).network)
    assert not repro.plan_sweep(["pong"], ["dqn"], [0, 1], out, **CHOICES).missing
