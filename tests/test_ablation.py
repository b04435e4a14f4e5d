import numpy as np
import pytest

from benchmarks import ablation


def test_the_design_tells_each_choices_effect_from_the_others():
    true = np.array([5.0, -3, 0.5, 0, 1, -40, 2])
    assert ablation.effects(7 + ablation.CHANGED @ true) == pytest.approx(true)


def test_a_large_effect_does_not_count_as_noise():
    # The median size is 2, so 40 lies beyond 7.5 and is left out. The rest have a median of 1.5.
    assert ablation.standard_error(np.array([5.0, -3, 0.5, 0, 1, -40, 2])) == 1.5 * 1.5
