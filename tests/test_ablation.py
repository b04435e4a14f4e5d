from pathlib import Path

import numpy as np
import pytest

from benchmarks import ablation
from repro.training.ownership import read_config

STORED = Path(__file__).parents[1] / "results" / "ablation"


def test_the_design_tells_each_choices_effect_from_the_others():
    true = np.array([5.0, -3, 0.5, 0, 1, -40, 2])
    assert ablation.effects(7 + ablation.CHANGED @ true) == pytest.approx(true)


def test_a_large_effect_does_not_count_as_noise():
    # The median size is 2, so 40 lies beyond 7.5 and is left out. The rest have a median of 1.5.
    assert ablation.standard_error(np.array([5.0, -3, 0.5, 0, 1, -40, 2])) == 1.5 * 1.5


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_run_has_the_settings_of_its_place_in_the_design(folder):
    run = int(folder.name.rpartition("-run")[2])
    assert ablation.choices_of(run).items() <= read_config(folder).items()
