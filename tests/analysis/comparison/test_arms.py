"""Which runs are one agent, and what it is called."""

import shutil
from functools import partial

import numpy as np
import pytest
from safetensors.numpy import save_file
from toys import random_agent

import repro
from analysis.comparison.recipes import count_weights
from repro import UserError
from repro.config.presets import make_settings
from repro.training.loop import make_learner


def test_an_arm_is_one_recipe_in_every_game(make_seeds, compare):
    make_seeds("dueling", [1, 2], game="pong")
    make_seeds("dueling", [1, 2], preset="paper")
    make_seeds("dqn", [3, 4], game="pong")
    make_seeds("dqn", [3, 4])
    make_seeds("dqn", [5], discount=0.9)
    report = compare()
    assert set(report.table("summary", "game", "agent", "seeds")) == {
        ("pong", "dueling (preset fast)", "2"),
        ("seaquest", "dueling (preset paper)", "2"),
        ("pong", "dqn (discount 0.99)", "2"),
        ("seaquest", "dqn (discount 0.99)", "2"),
        ("seaquest", "dqn (discount 0.9)", "1"),
    }
    assert {games for (games,) in report.table("pairs", "games")} == {"1"}
    assert "2 games" not in report.finding and "Pong and Seaquest" not in report.finding


def test_a_plug_ins_run_has_its_own_label_without_the_plug_in(make_run, compare):
    make_run("a", [(9, 1)])
    folder = make_run("b", [(9, 2)], encoder="not-loaded")
    save_file({"encoder.a.weight": np.ones((40, 100), "f4")}, folder / "latest.safetensors")
    assert compare().table("summary", "agent", "weights") == [
        ("dueling", "3293863"),
        ("dueling (encoder not-loaded)", "4000"),
    ]


def test_a_seed_never_counts_twice(make_run, compare, tmp_path):
    first = make_run("a", [(9, 1)])
    make_run("b", [(9, 2)])
    shutil.copytree(first, tmp_path / "runs/c")
    report = compare()
    assert report.table("summary", "agent", "seeds") == [
        ("dueling", "1"),
        ("dueling (runs/b)", "1"),
    ]
    assert "runs/c: It is a copy of runs/a." in report.left_out


def test_other_rules_are_named(make_seeds, compare):
    make_seeds("dueling", [1])
    make_seeds("dqn", [1], sticky_actions=0.25)
    text = compare().text
    assert "play by different rules (sticky_actions)" in text and "0.25 for dqn" in text
    assert text.count("plays by other rules than the paper's") == 1


def test_labels_by_name_and_by_path(make_run, compare):
    make_run("a", [(9, 1)])
    mine = make_run("b", [(9, 2)], agent="dqn")
    report = compare(labels={"dueling": "Two streams", mine: "Mine"})
    assert report.table("pairs", "agent", "baseline") == [("Two streams", "Mine")]
    with pytest.raises(UserError, match=r"Nothing here is called 'duelling'.*dueling; dqn"):
        compare(labels={"duelling": "x"})


def test_one_label_does_not_pool_two_recipes(make_run, compare, tmp_path):
    make_run("a", [(9, 1)])
    make_run("b", [(9, 2)], agent="dqn", seed=1)
    agents = compare(labels={tmp_path / "runs": "Mine"}).table("summary", "agent")
    assert agents == [("Mine (agent dueling)",), ("Mine (agent dqn)",)]


def test_imported_seeds_are_one_agent(compare, monkeypatch):
    monkeypatch.setattr(repro, "evaluate", partial(repro.evaluate, episodes=1))
    agents = [random_agent(kind="dqn", seed=s, max_episode_frames=40) for s in range(3)]
    for agent in agents:
        agent.origin = "CleanRL DQN"
    report = compare(*agents)
    assert report.table("summary", "agent", "seeds") == [("CleanRL DQN", "3")]
    assert report.table("runs", "seed") == [("",)] * 3


@pytest.mark.parametrize(
    "choices",
    [{}, {"agent": "ddqn", "shared_bias": True}, {"agent": "a2c", "full_action_space": True}],
)
def test_weights_are_counted_as_the_network_has_them(choices):
    settings = make_settings({"game": "pong", "stream_width": 24, "device": "cpu", **choices})
    network = make_learner(settings, np.random.default_rng(0)).network
    assert count_weights("pong", settings.recipe()) == sum(w.numel() for w in network.parameters())
