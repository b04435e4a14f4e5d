"""Finding runs in folders, and reading other libraries' logs."""

import json

import numpy as np
import pytest
from torch.utils.tensorboard import SummaryWriter

from analysis.comparison.reading.folders import Finder
from repro import UserError

ZOO_ARGUMENTS = """!!python/object/apply:os.mkdir
- - - algo
    - a2c
  - - env
    - PongNoFrameskip-v4
  - - seed
    - {seed}
"""


def write_monitor(path, episodes, env_id="PongNoFrameskip-v4"):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [f"{score},{length},{n}.5" for n, (score, length) in enumerate(episodes)]
    path.write_text("\n".join(["#" + json.dumps({"t_start": 0, "env_id": env_id}), "r,l,t", *rows]))


def write_evaluations(folder, steps, results):
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "evaluations.npz", timesteps=steps, results=results)


def write_events(folder, scalars, **settings):
    with SummaryWriter(folder) as writer:
        if settings:
            rows = "\n".join(f"|{name}|{value}|" for name, value in settings.items())
            writer.add_text("hyperparameters", f"|param|value|\n|-|-|\n{rows}")
        for tag, step, value in scalars:
            writer.add_scalar(tag, value, step)


@pytest.mark.parametrize("key", ["game", "agent"])
def test_a_config_that_does_not_say_whose_it_is(make_run, compare, key):
    config = make_run("a", [(9, 1)]) / "config.json"
    config.write_text(
        json.dumps({k: v for k, v in json.loads(config.read_text()).items() if k != key})
    )
    with pytest.raises(UserError, match=f"does not name the run's {key}"):
        compare()


def test_everything_in_a_folder_is_read_or_named(make_run, compare, tmp_path):
    runs = tmp_path / "runs"
    make_run("linked", [(9, 1)]).rename(tmp_path / "elsewhere")
    (runs / "linked").symlink_to(tmp_path / "elsewhere")
    (runs / "loop").symlink_to(runs)
    (runs / "broken").symlink_to(tmp_path / "gone")
    capitals = make_run("capitals", [(9, 2)], seed=1)
    (capitals / "evaluations.csv").rename(capitals / "Evaluations.CSV")
    (capitals / "episodes.csv").rename(capitals / "episodes.CSV")
    (make_run("nameless", [(9, 3)]) / "config.json").unlink()
    make_run("unplayed", seed=2)
    write_monitor(runs / "sb3/monitor.csv", [(1, 100)])
    write_monitor(runs / "cartpole/monitor.csv", [(1, 100)], "CartPole-v1")
    write_events(runs / "classifier", [("loss", 1, 1)])
    (runs / "other").mkdir()
    (runs / "other/progress.csv").write_text("a,b\n")
    report = compare(runs, capitals)
    assert report.table("summary", "agent", "seeds") == [("dueling", "2"), ("SB3 sb3", "1")]
    for name in ("broken", "nameless", "unplayed", "cartpole", "classifier", "other"):
        assert f"runs/{name}: " in report.left_out


def test_the_zoos_folders_are_seeds_in_frames(compare, tmp_path):
    for seed in (7, 8):
        folder = tmp_path / f"runs/a2c/PongNoFrameskip-v4_{seed - 6}"
        for env in range(2):
            write_monitor(folder / f"{env}.monitor.csv", [(-20, 4000), (-10 + env, 6000)])
        write_evaluations(folder, [2500, 5000], [[-21, -19], [seed, seed + 2]])
        (folder / "PongNoFrameskip-v4").mkdir()
        (folder / "PongNoFrameskip-v4/args.yml").write_text(ZOO_ARGUMENTS.format(seed=seed))
    report = compare()
    columns = "game", "agent", "seeds", "evaluated_frames", "evaluation_score", "common_frames"
    assert report.table("summary", *columns) == [("pong", "SB3 a2c", "2", "20000", "8.5", "20000")]
    assert report.table("runs", "seed", "training_score") == [("7", "-13.0"), ("8", "-13.0")]
    assert "The protocol of SB3 a2c is unknown" in report.text


@pytest.mark.parametrize(
    ("env_id", "length", "frames"),
    [
        ("PongNoFrameskip-v4", 4000, 4000),
        ("ALE/Pong-v5", 1000, 4000),
        ("ALE/Pong-v5", 4000, 16_000),  # the env skips 4 frames, and the Atari wrapper 4 of those
        ("None", 1000, 4000),
    ],
)
def test_a_monitor_and_its_evaluations_agree_on_frames(tmp_path, env_id, length, frames):
    write_monitor(tmp_path / "monitor.csv", [(1, length)], env_id)
    write_evaluations(tmp_path / "eval", [1000], [[3]])
    (run,) = Finder("pong").read([tmp_path])
    assert run.episodes[-1, 0] == run.evaluations[-1, 0] == frames


def test_a_log_without_a_game_needs_one(compare, tmp_path):
    for name in ("dqn_seed0", "dqn_seed1", "ppo/1", "ppo/2", "lr_1/seed0", "lr_2/seed0"):
        write_evaluations(tmp_path / "runs" / name, [10], [[sum(name.encode())]])
    with pytest.raises(UserError, match=r"does not name its game\. Give it with --game"):
        compare()
    assert compare(game="Pong").table("summary", "agent", "seeds") == [
        ("SB3 dqn", "2"),
        ("SB3 lr_1", "1"),
        ("SB3 lr_2", "1"),
        ("SB3 ppo", "2"),
    ]


def test_a_pickle_in_evaluations_is_not_loaded(compare, tmp_path):
    write_evaluations(tmp_path / "runs", [10], np.array([{}], object))
    with pytest.raises(UserError, match="no plain arrays"):
        compare(game="pong")


def test_cleanrls_events(compare, tmp_path):
    for seed in (1, 2):
        scalars = [("charts/episodic_return", 100 * i, i) for i in range(1, 21)]
        scalars += [
            ("losses/td_loss", 5, 9),
            *[("eval/episodic_return", i, seed) for i in range(3)],
        ]
        settings = {"env_id": "BreakoutNoFrameskip-v4", "total_timesteps": 2000, "seed": seed}
        write_events(tmp_path / f"runs/{seed}", scalars, exp_name="dqn_atari", **settings)
    with next((tmp_path / "runs/1").iterdir()).open("ab") as events:
        events.write((99).to_bytes(8, "little") + b"cut short")
    (row,) = compare().table("summary")
    assert list(row.values())[:8] == [
        *("breakout", "CleanRL dqn_atari", "2"),
        *("8000", "15.5", "8000", "6", "1.5"),
    ]


def test_stable_baselines3s_events(compare, tmp_path):
    for number in (1, 2):
        scalars = [("rollout/ep_rew_mean", 1000 * i, i) for i in (1, 2)]
        scalars += [("eval/mean_reward", 2000, 10 * number)]
        write_events(tmp_path / f"runs/EnduroNoFrameskip-v4/DQN_{number}", scalars)
    (row,) = compare().table("summary")
    assert list(row.values())[:8] == ["enduro", "SB3 DQN", "2", "8000", "2.0", "8000", "0", "15.0"]
