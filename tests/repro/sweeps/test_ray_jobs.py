import pytest

from repro.config.presets import make_settings
from repro.sweeps.ray_jobs import _needs, _order


@pytest.mark.parametrize(("asked", "used", "gpus"), [("auto", "cpu", 0), ("cuda", "cuda", 1)])
def test_a_job_uses_a_gpu_only_if_it_reserves_one(asked, used, gpus):
    settings = make_settings({"device": asked})
    assert (_order(settings)[0]["device"], _needs(settings).gpus) == (used, gpus)
