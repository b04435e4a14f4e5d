"""Timing contenders in turn, so that a machine's changing pace falls on all alike."""

import time
from collections.abc import Callable, Mapping
from statistics import median

# Does a little work, and returns how many units (steps, maps) that was.
Work = Callable[[], float]


def rate(work: Work, seconds: float) -> float:
    units, started = 0.0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        units += work()
    return units / elapsed


def fastest(options: Mapping[str, Work], seconds: float) -> str:
    """The name of the best of a peer's settings."""
    rates = race(options, seconds, turns=2)
    return max(rates, key=lambda name: max(rates[name]))


def race(contenders: Mapping[str, Work], seconds: float, turns: int = 5) -> dict[str, list[float]]:
    """Each contender's rate in each turn, after one unmeasured call."""
    for work in contenders.values():
        work()
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(turns):
        for name, work in contenders.items():
            rates[name].append(rate(work, seconds))
    return rates


def ratio(ours: list[float], theirs: list[float]) -> str:
    """The median over turns, and the range."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def report(name: str, rates: list[float], unit: str, note: str = "") -> None:
    print(f"  {name:<52}{median(rates):>9,.1f} {unit:<9}{note}", flush=True)
