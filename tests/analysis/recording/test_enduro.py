import numpy as np
import pytest

from analysis.recording import enduro


def test_the_nearest_car_is_read_from_ram():
    ram = np.zeros((3, 128), np.uint8)
    ram[:, [26, 34]] = 9  # the bytes on either side of the slots
    ram[0, [27, 30]] = ram[1, 33] = 150
    assert enduro.nearest_car(ram).tolist() == [0, 6, enduro.NO_CAR]
    assert enduro.cars(ram[0]) == [0, 3]


def test_regions_keep_their_areas():
    areas = [20 * 152, 93 * 152, 30 * 64]
    assert enduro.region_masks().mean(axis=(1, 2)) * 210 * 160 == pytest.approx(areas)


@pytest.mark.parametrize(
    ("phases", "expected"),
    [([65, 17, 97, 49, 1, 81], [33, 33, 32, 32, 32]), ([97, 113, 1, 17], [30, 30, 31])],
    ids=["approaching", "drawing away"],
)
def test_a_removed_car_is_followed_back_through_the_slots(phases, expected):
    ram = np.zeros((len(phases), 128), np.uint8)
    ram[:, 59] = phases
    assert enduro.without_cars(ram, [4]) == [{index: 0} for index in expected]


def test_the_panel_holds_two_decimal_digits_in_a_byte():
    assert enduro.showing(158, 213) == {43: 0x58, 44: 1, 40: 0x13, 41: 2, 42: 0}
