from itertools import islice

import numpy as np
import pytest

import repro
from analysis.recording.player import Player
from analysis.studies.map_audit.pointing import pointing, threat_to


def test_a_map_must_peak_on_the_car_and_a_flat_one_does_not():
    masks = np.zeros((8, 84, 84), bool)
    masks[:, :21, :21] = True  # this includes the first pixel, where an argmax of ties would fall
    on_it = pointing(masks + 1.0, masks)
    assert on_it.passed and on_it.hits.value == 1
    assert (on_it.share, on_it.chance) == pytest.approx((2 / 17, 1 / 16))
    for maps in (0.0 * masks, 1.0 * ~masks):
        assert pointing(maps, masks).hits.value == 0 and not pointing(maps, masks).passed


def test_the_mask_of_a_threat_lies_on_the_road_and_is_small():
    player = Player(repro.load_agent("enduro-dueling", "cpu"), np.random.default_rng(0))
    threat = next(filter(None, (threat_to(player) for _ in islice(player.play(), 100, 400))))
    rows = np.flatnonzero(threat.mask.any(axis=1))
    assert rows.min() >= 18 and rows.max() <= 64 and 0.005 < threat.mask.mean() < 0.08
