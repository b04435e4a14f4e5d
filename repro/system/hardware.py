"""What this machine offers: device, number format, cores and memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch

from repro.system.errors import UserError

_CGROUP = Path("/sys/fs/cgroup")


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
    return {"bfloat16": torch.bfloat16, "float32": torch.float32}[precision]


def usable_cores() -> int:
    """Physical cores, or fewer where the process is held to fewer."""
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    match _cgroup_numbers("cpu.max"):
        case [quota, period]:
            cores = min(cores, max(1, quota // period))
    return cores


def usable_memory() -> int:
    """Bytes in the machine, or in the container if that has fewer."""
    limits = _cgroup_numbers("memory.max") + _cgroup_numbers("memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limits])


def _cgroup_numbers(name: str) -> list[int]:
    path = _CGROUP / name
    words = path.read_text().split() if path.is_file() else []
    return [int(word) for word in words if word.isdigit()]


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give each thread that calls torch `count` threads of its own."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
