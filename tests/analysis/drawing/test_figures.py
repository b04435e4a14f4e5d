import csv

import numpy as np
import pytest
from PIL import Image
from toys import TINY, random_agent

import analysis
import repro
from analysis.recording import enduro
from analysis.recording.moments import action_gaps, by_action_gap, by_nearest_car
from analysis.reporting.intervals import mean_interval
from analysis.studies.attention_study import summarise
from repro import UserError


def test_the_nearest_car_is_read_from_ram():
    ram = np.zeros((3, 128), np.uint8)
    ram[:, [26, 34]] = 9  # the bytes on either side of the slots
    ram[0, [27, 30]] = ram[1, 33] = 150
    assert enduro.nearest_car(ram).tolist() == [0, 6, enduro.NO_CAR]


def test_regions_keep_their_areas():
    areas = [20 * 152, 93 * 152, 30 * 64]
    assert enduro.region_masks().mean(axis=(1, 2)) * 210 * 160 == pytest.approx(areas)


def test_enduro_moments_follow_the_cars():
    too_early = [4] * 75 + [1] * 75
    slots = np.array([*too_early, 0, 4, 4, 4, 4, 3, 2, 1, 2, 1, 1, 0])
    gaps = np.zeros(len(slots))
    gaps[157:161] = [30, 0, 9, 4]
    assert [choice.step for choice in by_nearest_car(slots, gaps)[0]] == [154, 159]
    with pytest.raises(UserError, match="--at"):
        by_nearest_car(slots[:157], gaps[:157])


def test_the_sideways_gap_ignores_the_verges():
    screen = np.full((210, 160, 3), 70, np.uint8)
    screen[:, :8] = screen[60:155, 30:32] = 0
    screen[145:154, 72:88] = 200
    assert enduro.sideways_gap(screen) == np.inf
    screen[120:128, 96:104] = 130
    assert enduro.sideways_gap(screen) == 20


def test_other_moments_follow_the_action_gap():
    assert action_gaps(np.array([[1.0, 5.0, -9.0, 3.0]])).tolist() == [2]
    assert [choice.step for choice in by_action_gap(np.arange(101)[::-1])[0]] == [90, 2]


def test_figures_are_png_or_pdf_with_red_on_them(agent, tmp_path):
    with Image.open(analysis.figure(agent, tmp_path / "a.png", steps=30)) as image:
        red, green, _ = np.asarray(image.convert("RGB"), int).T
    assert (red - green > 150).any()
    pdf = analysis.figure(agent, tmp_path / "a.pdf", steps=2, at=[3], method="sarfa")
    assert pdf.read_bytes().startswith(b"%PDF")


def test_snapshots_each_get_a_column(tmp_path):
    run = repro.train("pong", tmp_path / "run", frames=400, first_snapshot_frames=100, **TINY)
    with Image.open(analysis.figure(run, tmp_path / "a.png", steps=9, snapshots=True)) as image:
        assert image.width == 200 * (3 * 2.0 + 0.6)  # at 104, 200 and 400 frames
    with pytest.raises(UserError, match="no snapshots"):
        analysis.figure(run / "latest.safetensors", tmp_path / "a.png", snapshots=True)


def test_a_games_summary_by_hand():
    looks = summarise(
        np.array([0, 1, 1, 7]), np.array([[4.0, 6, 8, 2]]), np.array([[1.0, 2, 2, 0]])
    )
    np.testing.assert_allclose(looks.strength, [0.8, 1.4, *[np.nan] * 5, 0.4])
    assert (looks.shares.tolist(), looks.near_over_far) == ([0.25], 3)


def test_intervals_are_students():
    mean, low, high = mean_interval([[1, 5], [2, np.nan], [3, np.nan]])
    assert mean.tolist() == [2, 5]
    assert (low[0], high[0]) == pytest.approx((2 - 2.484, 2 + 2.484), abs=1e-3)
    assert np.isnan(high[1])


def test_the_attention_study_writes_its_numbers(agent, tmp_path):
    driver = random_agent("enduro", max_episode_frames=400)
    plot = analysis.attention(driver, tmp_path, games=2)
    with plot.with_suffix(".csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["measure"].startswith("share")]
    assert len(rows) == 6
    assert all(0 <= float(row["mean"]) < 1 and row["high"] != "nan" for row in rows)
    with pytest.raises(UserError, match="another game"):
        analysis.attention(agent, tmp_path)
