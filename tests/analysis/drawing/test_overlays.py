import numpy as np
import pytest

from analysis.drawing.overlays import PALETTES, Scale, overlay

ZERO = np.zeros((84, 84), np.float32)


def screen(level):
    return np.full((210, 160, 3), level, np.uint8)


def test_an_all_zero_map_gives_the_plain_frame():
    strength = Scale.fit([ZERO[None]], 1.0).strength(ZERO)
    assert np.array_equal(overlay(screen(90), strength, PALETTES["red"], 1), screen(90))


@pytest.mark.parametrize(
    ("palette", "expected"),
    [("red", [255, 0, 0]), ("paper", [255, 250, 250]), ("colourblind", [255, 225, 25])],
)
def test_overlays_saturate(palette, expected):
    strength = Scale(0, 1, 0).strength(ZERO + 1e6)
    assert (overlay(screen(250), strength, PALETTES[palette], 2) == expected).all()


def test_one_scale_keeps_a_quiet_moment_quiet():
    loud = np.random.default_rng(0).exponential(1e-3, (20, 84, 84)).astype(np.float32)
    scale = Scale.fit([loud, loud / 10], 0.0)
    expected = np.quantile([loud, loud / 10], [0.9, 0.999])
    assert scale[:2] == pytest.approx(expected, rel=0.01)
    assert scale.strength(loud[0]).max() == 1
    assert not scale.strength(loud[0] / 10).any()


def test_a_lone_hot_pixel_is_seen():
    maps = ZERO[None].copy()
    maps[0, 5, 5] = 0.25
    assert Scale.fit([maps], 0.0).strength(maps[0]).sum() == 1
