"""formats/1 was written by the first release. Never write it again: a new format gets a folder."""

import csv
import shutil
from pathlib import Path

import numpy as np
from toys import same_weights

import analysis
import repro
from repro.agents import run_files

STORED = Path(__file__).parent / "formats" / "1"


def test_a_stored_checkpoint_gives_what_its_stored_recording_holds(tmp_path):
    agent = repro.load_agent(STORED / "run/latest.safetensors", "cpu")
    assert (agent.game.name, agent.kind, agent.frames) == ("pong", "dueling", 480)
    with analysis.load_recording(STORED / "recording.npz") as recording:
        observations = recording["observations"]
        np.testing.assert_allclose(agent.streams(observations).q, recording["q"], atol=1e-5)
        maps = analysis.saliency(agent, observations)
        assert maps.value.any()
        np.testing.assert_allclose(maps.value, recording["value"], atol=1e-3 * maps.value.max())
        assert analysis.render(recording, tmp_path / "clip.mp4").stat().st_size > 1000


def test_a_stored_run_resumes_and_compares(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    games = run_files.read_scores(run / run_files.EPISODES)
    repro.train(out=run, frames=960)
    assert run_files.read_scores(run / run_files.EPISODES)[:-2] == games != []
    assert repro.load_agent(run).settings["advantage_gain"] == 1  # as it began, before that setting
    analysis.compare([STORED / "run", run, STORED / "run/latest.safetensors"], tmp_path)
    with (tmp_path / "summary.csv").open(encoding="utf-8") as file:
        frames = [row["evaluated_frames"] for row in csv.DictReader(file)]
    assert sorted(frames) == ["480", "480", "960"]


def test_a_stored_run_keeps_its_evaluations_and_goes_on_exactly_from_then_on(tmp_path):
    once, twice = (shutil.copytree(STORED / "run", tmp_path / name) for name in ("once", "twice"))
    repro.train(config=once, out=once, frames=800)
    repro.train(out=twice, frames=640), repro.train(out=twice, frames=800)
    assert same_weights(repro.load_agent(once).network, repro.load_agent(twice).network)
    stored = run_files.read_scores(STORED / "run" / run_files.EVALUATIONS)
    assert run_files.read_scores(once / run_files.EVALUATIONS)[: len(stored)] == stored != []
