import numpy as np
import pytest

from repro import schedules
from repro.config.presets import make_settings
from repro.exploration import EpsilonGreedy


@pytest.mark.parametrize(("longest", "repeats"), [(1, (0.02, 0.03)), (100, (0.6, 0.9))])
def test_epsilon_is_the_share_of_random_steps_however_long_they_are_held(longest, repeats):
    explorer, rng = EpsilonGreedy(500, 4), np.random.default_rng(0)
    actions = np.array([explorer.actions(0.1, longest, rng) for _ in range(1000)])
    random = actions >= 0
    assert random.mean() == pytest.approx(0.1, abs=0.01)
    assert set(actions[random]) == {0, 1, 2, 3}
    assert repeats[0] < (actions[1:] == actions[:-1])[random[:-1]].mean() < repeats[1]


def test_actions_are_held_only_until_epsilon_settles():
    longest = [schedules.longest_random_steps(make_settings({}), f) for f in (0, 199_999, 200_000)]
    assert longest == [100, 100, 1]
