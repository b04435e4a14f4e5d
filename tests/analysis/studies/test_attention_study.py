import csv
from dataclasses import replace

import numpy as np
import pytest
from toys import random_agent

import analysis
import repro
from analysis.reporting.intervals import mean_interval
from analysis.studies import enduro_attention
from analysis.studies.attention_study import by_stakes


def measures(plot):
    with plot.with_suffix(".csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    return {(row["stream"], row["measure"]): float(row["mean"] or "nan") for row in rows}


def test_strength_by_stakes_by_hand():
    levels, strengths = np.array([0, 2, 5, 9, 10]), np.array([1.0, 2, 9, 4, 8])
    assert list(by_stakes(levels, strengths, np.arange(11)).values()) == [1.5, 9, 6, 4]
    mostly_none = np.array([0] * 19 + [9])
    assert by_stakes(levels, strengths, mostly_none)["strength, high stakes"] == 23 / 4


def test_strength_by_the_nearest_car_by_hand():
    slots, totals = np.array([0, 1, 1, 7]), np.array([4.0, 6, 8, 2])
    found = enduro_attention.by_nearest_car(
        "value", slots, totals, np.outer([1, 2, 2, 0], [1, 2, 0])
    )
    np.testing.assert_allclose(
        list(found.values()), [0.8, 1.4, *[np.nan] * 5, 0.4, 0.25, 0.5, 0, 3]
    )


def test_intervals_are_students():
    mean, low, high = mean_interval([[1, 5], [2, np.nan], [3, np.nan]])
    assert mean.tolist() == [2, 5]
    assert (low[0], high[0]) == pytest.approx((2 - 2.484, 2 + 2.484), abs=1e-3)
    assert np.isnan(high[1])


def test_any_game_is_measured_by_its_stakes(tmp_path):
    agent = random_agent(max_episode_frames=16)
    found = measures(analysis.attention(agent, tmp_path, games=2, states=4, every=1))
    assert found["both", "share of states with no stakes"] == 1
    assert found["advantage", "strength, low stakes"] == pytest.approx(1)


def test_objects_agrees_with_removing_enduros_cars_in_ram(tmp_path, monkeypatch):
    monkeypatch.setattr(enduro_attention, "TRIAL_EVERY", 13)
    agent = repro.load_agent("enduro-dueling", "cpu")
    agent.game = replace(agent.game, max_episode_frames=1000)
    found = measures(analysis.attention(agent, tmp_path, episodes=2, states=1, every=20))
    assert found["advantage", "objects against removal in RAM, correlation"] > 0.8
    assert found["both", "share of visible cars that objects finds"] > 0.8
    assert found["value", "change, score changed"] > found["advantage", "change, score changed"] > 0
