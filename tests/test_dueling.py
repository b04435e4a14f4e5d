import json
import os
import subprocess
import sys
from importlib.metadata import distributions

import pytest
from toys import TINY, flags

import analysis
import dueling
import repro


def test_train_evaluate_film_and_compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dueling.main(["train", "ALE/Pong-v5", "--frames", "0.4k", "--no-clip-rewards", *flags(TINY)])
    run = capsys.readouterr().out.strip()
    assert repro.load_agent(run).settings["clip_rewards"] is False
    dueling.main(["evaluate", run, "--episodes", "2", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["game"], len(result["scores"])) == ("pong", 2)
    assert result["human_normalized"] == pytest.approx((result["mean"] + 20.7) / 35.3)
    dueling.main(["evaluate", run, "--episodes", "1"])
    assert "Duel Clip" in capsys.readouterr().out
    dueling.main(["saliency", run, "pong-dqn", "--steps", "3", "--out", "clip.npz"])
    dueling.main(["render", "clip.npz", "--out", "clip.mp4"])
    dueling.main(["compare", run, f"{run}/latest.safetensors", "pong-dqn", "--out", "report"])
    assert (tmp_path / "clip.mp4").stat().st_size > 1000
    # The run and its own checkpoint are one agent.
    assert len((tmp_path / "report/summary.csv").read_text().splitlines()) == 3


def test_list(capsys):
    dueling.main(["list"])
    shown = capsys.readouterr().out.split()
    assert {"pong-dueling", "pong-dqn", "enduro*", "tetris"} < set(shown)
    assert sum(word.endswith("*") and word != "(*" for word in shown) == 57


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train", "Name a game"),
        ("train pong --seed 1 --seed=2", "--seed is given 2 times"),
        ("train pong --prioritized --no-prioritized", "--prioritized is given 2 times"),
        ("train pong --aggregator men", "not one of mean, max, naive"),
        ("train pong --mode 7", "Pong has no mode 7"),
        ("list --plugin absent.py", "not a Python file that exists"),
        ("train pnog", "Did you mean pong"),
        ("train pong --frames -5", "frames must be at least 1"),
        ("train pong --device nowhere", "not available"),
        ("evaluate pong-dqn --episodes 0", "episodes must be at least 1"),
        ("render absent.npz --out a.mp4", "no file absent.npz"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=cause) as stop:
        dueling.main(arguments.split())
    assert "\n" not in stop.value.code
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["", *dueling.COMMANDS])
def test_help_needs_no_torch(command):
    arguments = [sys.executable, "-X", "importtime", dueling.__file__, *command.split(), "--help"]
    windows_pipe = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(arguments, capture_output=True, check=True, env=windows_pipe)
    assert b"usage" in done.stdout
    assert b"tyro" in done.stderr and b"torch" not in done.stderr


def test_a_reader_that_leaves_early_gets_no_complaint():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, dueling.__file__, "list"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("package", [repro, analysis])
def test_every_public_name_loads_and_hides_no_module(package):
    for name in package.__all__:
        assert not isinstance(getattr(package, name), type(sys))


def test_only_the_headless_opencv_is_pulled_in():
    names = {d.name for d in distributions() if d.name.startswith("opencv")}
    assert names == {"opencv-python-headless"}
