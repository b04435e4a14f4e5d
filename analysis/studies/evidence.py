"""When a study has enough evidence to say something."""

from analysis.reporting.intervals import Estimate

FEWEST_STATES = 8  # a figure that rests on fewer is not reported


def above_chance(estimate: Estimate, chance: float) -> bool | None:
    """None where the interval holds both answers."""
    return True if estimate.low > chance else False if estimate.high <= chance else None
