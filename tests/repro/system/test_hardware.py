import pytest

from repro.system import hardware

SYSTEMD = (
    "0::/user.slice/job.scope",
    {
        "user.slice/cpu.max": "300000 100000",
        "user.slice/memory.max": "5000",
        "user.slice/job.scope/cpu.max": "max 100000",
        "user.slice/job.scope/memory.max": "max",
    },
)
SLURM_ON_V1 = (
    "4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/slurm/job_7",
    {
        "memory/slurm/job_7/memory.limit_in_bytes": "5000",
        "memory/slurm/job_7/step_0/memory.limit_in_bytes": "9223372036854771712",
        "cpu,cpuacct/cpu.cfs_quota_us": "-1",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
        "cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us": "150000",
        "cpu,cpuacct/slurm/job_7/cpu.cfs_period_us": "50000",
    },
)
CONTAINER = "0::/", {"cpu.max": "250000 100000", "memory.max": "5000"}


@pytest.fixture
def large_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "_CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(hardware.joblib, "cpu_count", lambda only_physical_cores: 64)


@pytest.mark.parametrize(("membership", "files"), [SYSTEMD, SLURM_ON_V1, CONTAINER])
def test_a_control_groups_limits_are_seen(large_machine, tmp_path, membership, files):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert (hardware.usable_cores(), hardware.usable_memory()) == (3, 5000)


def test_a_system_without_control_groups_offers_the_whole_machine(large_machine):
    assert hardware.usable_cores() == 64
    assert hardware.usable_memory() == hardware.psutil.virtual_memory().total
