import numpy as np
import pytest

from analysis.drawing.overlays import PALETTES, Scale, find_palette, overlay
from repro import UserError

ZERO = np.zeros((84, 84), np.float32)


def screen(level):
    return np.full((210, 160, 3), level, np.uint8)


def test_an_all_zero_map_gives_the_plain_frame():
    strength = Scale.fit([ZERO[None]], "jacobian").strength(ZERO)
    assert np.array_equal(overlay(screen(90), strength, PALETTES["red"], 1), screen(90))


@pytest.mark.parametrize(
    ("palette", "expected"),
    [("red", [215, 0, 0]), ("paper", [255, 0, 0]), ("colourblind", [190, 160, 0])],
)
def test_overlays_saturate(palette, expected):
    strength = Scale(0, 1, 0).strength(ZERO + 1e6)
    assert (overlay(screen(0), strength, PALETTES[palette], 2) == expected).all()


@pytest.mark.parametrize("palette", PALETTES)
@pytest.mark.parametrize(("background", "thing"), [(44, 110), (87, 236), (236, 110)])
def test_an_object_stays_visible_under_the_strongest_overlay(palette, background, thing):
    picture = screen(background)
    picture[100:104, 80:82] = thing
    drawn = overlay(picture, ZERO + 1, find_palette(palette, 10), 1).astype(int)
    assert abs(drawn[101, 80] - drawn[0, 0]).max() > abs(thing - background) / 2


def test_strength_multiplies_the_overlay():
    reds = [overlay(screen(0), ZERO + 0.2, find_palette("paper", s), 1)[0, 0, 0] for s in (0, 1, 3)]
    assert reds == [0, 51, 153]
    with pytest.raises(UserError, match="from 0 to 10"):
        find_palette("red", float("nan"))


def test_one_scale_keeps_a_quiet_moment_quiet():
    loud = np.random.default_rng(0).exponential(1e-3, (20, 84, 84)).astype(np.float32)
    scale = Scale.fit([loud, loud / 10], "blur")
    expected = np.quantile([loud, loud / 10], [0.9, 0.999])
    assert scale[:2] == pytest.approx(expected, rel=0.01)
    assert scale.strength(loud[0]).max() == 1
    assert not scale.strength(loud[0] / 10).any()


def test_a_lone_hot_pixel_is_seen():
    maps = ZERO[None].copy()
    maps[0, 5, 5] = 0.25
    assert Scale.fit([maps], "blur").strength(maps[0]).sum() == 1
