"""Run the benchmarks: `python -m benchmarks [PART ...]`, on an idle machine."""

import importlib
from importlib.metadata import version
from typing import Literal

import torch
import tyro

from repro.system.hardware import usable_cores

Part = Literal[
    "training", "policies", "replay", "resuming", "evaluation", "saliency", "scaling", "functions"
]


def main(
    parts: tuple[Part, ...] = ("training", "policies", "replay", "evaluation", "saliency"),
    /,
    seconds: float = 3.0,
) -> None:
    """Print rates, and their ratios as the median (and range) over turns.

    Args:
        parts: What to measure.
        seconds: The length of one turn.
    """
    packages = ("torch", "ale-py", "stable-baselines3", "captum")
    print(
        f"{torch.cpu.get_capabilities().get('cpu_name')}, {usable_cores()} cores;",
        ", ".join(f"{name} {version(name)}" for name in packages),
    )
    for part in parts:
        importlib.import_module(f"benchmarks.{part}").run(seconds)


tyro.cli(main)
