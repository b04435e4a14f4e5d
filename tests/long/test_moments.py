"""The lecture notes' picture, on seeds that played no part in designing its rule."""

import numpy as np

import analysis
import repro

SEEDS = [*range(1, 10), 11]  # seed 10 starts like seed 4, and repeats its play


def test_the_pressing_moments_advantage_map_is_the_stronger():
    agent, stronger = repro.load_agent("enduro-dueling", "cpu"), 0
    for seed in SEEDS:
        steps = list(analysis.choose_moments(agent, seed))
        with analysis.record(agent, max(steps) + 1, seed=seed, method=None) as recording:
            maps = analysis.saliency(agent, recording["observations"][steps])
        calm, pressing = np.sum(maps.advantage, axis=(1, 2))
        stronger += pressing > calm
    assert stronger >= 9
