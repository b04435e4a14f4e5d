"""What this machine offers: device, number format, cores and memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import joblib
import psutil
import torch

from repro.system.errors import UserError

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_DTYPES = {"bfloat16": torch.bfloat16, "float32": torch.float32}


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA where present, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.ones(1, device=device).item()
    except Exception as error:  # each absent backend has its own kind of error
        raise UserError(f"Device {name!r} is not available here. Try --device cpu.") from error
    return device


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 on a processor that computes it natively, else float32."""
    if precision == "auto":
        capabilities = torch.cpu.get_capabilities()
        native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        precision = "bfloat16" if device.type == "cpu" and native else "float32"
    if precision not in _DTYPES:
        raise UserError(f"precision must be auto, bfloat16 or float32, not {precision!r}.")
    return _DTYPES[precision]


def usable_cores() -> int:
    """The number of physical cores, or the limit of a container, a Slurm job or a systemd unit."""
    # joblib sees affinities and a container's quota, but not that of a group below the root.
    quotas = [numbers for numbers in _limits("cpu.max") if len(numbers) == 2]
    older = zip(_limits("cpu.cfs_quota_us"), _limits("cpu.cfs_period_us"), strict=True)
    quotas += [quota + period for quota, period in older if quota]
    cores = joblib.cpu_count(only_physical_cores=True)
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    """The machine's memory in bytes, or the limit of a container, a Slurm job or a systemd unit."""
    limits = _limits("memory.max") + _limits("memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(numbers[0] for numbers in limits if numbers)])


def _limits(name: str) -> list[list[int]]:
    """The numbers in this file of the process's control group, and of every group above it."""
    found = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.is_file() else []:
        _, controllers, group = line.split(":", 2)  # cgroup v2 names no controllers
        for level in (Path(group), *Path(group).parents):
            path = _CGROUPS / controllers / level.relative_to("/") / name
            if path.is_file():
                found.append([int(word) for word in path.read_text().split() if word.isdigit()])
    return found


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give each thread that calls torch `count` threads of its own."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
