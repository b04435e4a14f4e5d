import csv
import socket

import numpy as np
import pytest
from toys import TINY, TINY_POLICY, flags

import dueling
import repro
from repro import UserError
from repro.agents import run_files
from repro.system.progress import Progress

SMALL = TINY | {"eval_episodes": 2}


def test_a_failed_run_stops_no_other_and_a_second_go_does_only_what_is_missing(tmp_path):
    command = ["sweep", "--games", "Pong", "--agents", "dueling", "dqn", "--seeds", "3"]
    command += ["--frames", "400", "--aggregator", "max", *flags(SMALL), "--out", str(tmp_path)]
    obstacle = tmp_path / "pong-dueling-seed3" / ".lock"
    obstacle.mkdir(parents=True)
    with pytest.raises(SystemExit, match="1 of 2 runs failed: pong-dueling-seed3"):
        dueling.main(command)
    finished = tmp_path / "pong-dqn-seed3" / run_files.CONFIG
    written = finished.stat().st_mtime_ns
    obstacle.rmdir()
    dueling.main(command)
    assert finished.stat().st_mtime_ns == written
    with (tmp_path / "comparison/summary.csv").open() as file:
        rows = [
            (r["agent"], r["evaluated_frames"], r["evaluation_games"]) for r in csv.DictReader(file)
        ]
    assert rows == [("dueling", "400", "2"), ("dqn", "400", "2")]
    assert repro.load_agent(tmp_path / "pong-dueling-seed3").settings["aggregator"] == "max"
    longer = repro.plan_sweep(["pong"], ["dqn"], [3], tmp_path, frames=800, **SMALL)
    assert len(longer.missing) == 1


@pytest.mark.parametrize(
    ("budget", "saved"), [({"frames": 4000}, "1000,60.0,-21"), ({"minutes": 2}, "10,30.0,-21")]
)
def test_progress_counts_what_unfinished_runs_have_saved(tmp_path, monkeypatch, budget, saved):
    def run_here(jobs, _workers):
        for job, row in zip(jobs, [saved, "damaged"], strict=True):
            job.folder.mkdir()
            (job.folder / run_files.EPISODES).write_text(f"frames,seconds,score\n{row}\n")
        yield from [None, (jobs[1], None), (jobs[0], None)]

    shown = []
    monkeypatch.setattr("repro.sweeps.plans.run_here", run_here)
    monkeypatch.setattr(Progress, "update", lambda _, share, status: shown.append(share))
    repro.sweep(["pong"], ["dqn"], [0, 1], tmp_path, progress=True, **budget, **SMALL)
    assert shown == [1 / 8, 5 / 8, 1]


def test_a_dry_run_writes_nothing(tmp_path, capsys):
    sizes = ["--frames", "1M", "--workers", "2", "--out", str(tmp_path / "out")]
    command = [
        "sweep",
        "--games",
        "pong",
        "--agents",
        "a2c",
        *flags(TINY_POLICY | {"eval_episodes": 1}),
    ]
    dueling.main([*command, *sizes, "--dry-run"])
    told = capsys.readouterr().out
    assert "3 runs" in told and "pong-a2c-seed2" in told and "memory  about 1.4 GB" in told
    assert not list(tmp_path.iterdir())


def test_atari57_and_the_workers_that_memory_allows(tmp_path, monkeypatch):
    monkeypatch.setattr("repro.sweeps.plans.usable_cores", lambda: 12)
    monkeypatch.setattr("repro.sweeps.plans.usable_memory", lambda: 35 * 10**8)
    plan = repro.plan_sweep(["atari57", "Pong"], ["a2c"], [0, 1], tmp_path)
    assert (len(plan.jobs), plan.workers, plan.missing[0].settings.threads) == (114, 4, 3)


@pytest.mark.parametrize(
    ("games", "agents", "cause"),
    [
        (["pong", "pnog"], ["dqn"], "Did you mean"),
        (["pong"], ["dqn", "c51"], "one of"),
        ([], ["dqn"], "at least one"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(tmp_path, games, agents, cause):
    with pytest.raises(UserError, match=cause):
        repro.sweep(games, agents, [0], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_dead_address_is_refused(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="No Ray cluster answers"):
            repro.sweep(
                ["pong"], ["dqn"], [0], tmp_path, ray=f"127.0.0.1:{unheard.getsockname()[1]}"
            )


def planned(out, *words):
    dueling.main(["sweep", "--games", "pong", "--seeds", "0", "--out", str(out), *words])


def test_varied_settings_and_those_of_one_agent(tmp_path, monkeypatch):
    plans = []

    def plan_only(*axes, ray, keep_resume, progress, **choices):
        plans.append(repro.plan_sweep(*axes, **choices))
        return {}

    monkeypatch.setattr(repro, "sweep", plan_only)
    words = ["--agents", "dueling", "ddqn", "--per-agent", "ddqn:stream-width=1024"]
    planned(tmp_path, *words, "--vary", "aggregator=mean,max", "--vary", "discount=0.9,99e-2")
    found = {job.folder.name: job.settings for job in plans[0].jobs}
    assert {name: (s.stream_width, s.discount) for name, s in found.items()} == {
        "pong-dueling-aggregator-mean-discount-0.9-seed0": (512, 0.9),
        "pong-dueling-aggregator-mean-discount-0.99-seed0": (512, 0.99),
        "pong-dueling-aggregator-max-discount-0.9-seed0": (512, 0.9),
        "pong-dueling-aggregator-max-discount-0.99-seed0": (512, 0.99),
        "pong-ddqn-discount-0.9-stream_width-1024-seed0": (1024, 0.9),
        "pong-ddqn-discount-0.99-stream_width-1024-seed0": (1024, 0.99),
    }
    assert found["pong-dueling-aggregator-max-discount-0.9-seed0"].aggregator == "max"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--vary n-step", "Write it like"),
        ("--vary n-stpe=1,3", "Did you mean n_step"),
        ("--vary n-step=1,x", "a whole number"),
        ("--vary n-step=1,1", "each value once"),
        ("--vary n-step=1 --vary n_step=3", "varied twice"),
        ("--vary n-step=1,3 --n-step 5", "both given and varied"),
        ("--vary frames=1M,2M", "no part of an agent's recipe"),
        ("--vary seed=1,2", "--seeds"),
        ("--vary clip-rewards=maybe", "true or false"),
        ("--vary gae-lambda=0,1", "no effect"),
        ("--per-agent stream-width=4", "must name its agent"),
        ("--per-agent ppo:stream-width=4", "but the agents are"),
        ("--per-agent dqn:aggregator=max", "no effect"),
    ],
)
def test_a_bad_variation_is_refused(tmp_path, words, cause):
    with pytest.raises(SystemExit, match=cause):
        planned(tmp_path, *words.split())
    assert not list(tmp_path.iterdir())


def test_numpys_numbers_are_accepted(tmp_path):
    vary = {"discount": np.array([0.5, 0.9]), "clip_rewards": np.array([False])}
    plan = repro.plan_sweep(np.array(["pong"]), ["dqn"], np.arange(3), tmp_path, vary=vary)
    assert [job.settings.seed for job in plan.jobs] == [0, 1, 2] * 2
    assert plan.jobs[-1].folder.name == "pong-dqn-clip_rewards-False-discount-0.9-seed2"
