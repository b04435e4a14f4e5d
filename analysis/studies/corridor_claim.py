"""The set-ups under which the paper's corridor claim is tried, and the rule that judges it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from analysis.reporting.intervals import Estimate, mean_estimate
from repro.corridors import Rules, build_corridor
from repro.policy_evaluation import (
    BATCH_SIZE,
    Drawing,
    Encoding,
    History,
    SmallNetworks,
    evaluate_policy,
)

ACTION_COUNTS = (5, 10, 20)


class Setup(NamedTuple):
    """The choices that the paper leaves open, but for the optimiser."""

    rules: Rules = Rules()
    encoding: Encoding = "one-hot"
    drawing: Drawing = "pairs"
    batch_size: int = BATCH_SIZE


# Each departs from the baseline in what its description says, and is tried with both optimisers.
CHOICES = {
    "baseline": ("Baseline", Setup()),
    "large-rewards": ("Rewards ten times as large", Setup(Rules(goal_rewards=(2.5, 10)))),
    "step-cost": ("A cost of 0.01 for each step", Setup(Rules(step_reward=-0.01))),
    "long-discount": ("γ = 0.99", Setup(Rules(discount=0.99))),
    "coordinates": ("States given as (x, y)", Setup(encoding="coordinates")),
    "small-batch": ("Batches of 8", Setup(batch_size=8)),
    "policy-actions": ("Actions drawn from the policy", Setup(drawing="policy")),
    "episodes": (
        "The policy's own episodes, with γ = 0.99",
        Setup(Rules(discount=0.99), drawing="episodes"),
    ),
}


class Trial(NamedTuple):
    choice: str
    optimizer: str
    network: str  # "single", or a dueling network's aggregator
    actions: int


def run_trial(trial: Trial, seeds: int, iterations: int, seed: int) -> History:
    rules, encoding, drawing, batch_size = CHOICES[trial.choice][1]
    corridor = build_corridor(trial.actions, rules=rules)
    networks = SmallNetworks(trial.network, corridor, seeds, seed, encoding)
    return evaluate_policy(
        corridor,
        networks,
        iterations,
        seed,
        trial.optimizer,
        drawing=drawing,
        batch_size=batch_size,
    )


class Claim(NamedTuple):
    """One set-up's answer. A lead is the regular network's error over the dueling one's."""

    choice: str
    optimizer: str
    leads: list[Estimate]  # for each of ACTION_COUNTS
    growth: Estimate  # the last lead over the first
    diverged: int  # networks whose Q became infinite

    @property
    def description(self) -> str:
        return CHOICES[self.choice][0]

    @property
    def name(self) -> str:
        return f"{self.description}, {self.optimizer}"

    @property
    def holds(self) -> bool:
        """Dueling is clearly ahead with the most actions, and clearly further than with fewest."""
        few, some, many = self.leads
        rising = few.value < some.value < many.value
        return not self.diverged and rising and many.low > 1 and self.growth.low > 1

    @property
    def verdict(self) -> str:
        if self.diverged:
            return f"no verdict: {self.diverged} of the networks diverged"
        if self.holds:
            return "the lead grows"
        if self.leads[-1].low > 1:
            growth = "uneven" if self.growth.low > 1 else "no clear"
            return f"dueling is ahead, with {growth} growth"
        return "dueling is behind" if self.leads[-1].high < 1 else "no clear difference"


def geometric_estimate(logs: np.ndarray) -> Estimate:
    """The geometric mean and its interval, which cannot go below zero, from logarithms [seeds]."""
    return Estimate(*map(float, np.exp(mean_estimate(logs))))


def log_error(history: History) -> np.ndarray:
    """The mean height of each seed's error curve on a logarithmic axis. [seeds]"""
    return np.log(history.squared_errors).mean(axis=0)


def judge(choice: str, optimizer: str, histories: Mapping[Trial, History]) -> Claim:
    """A seed's networks start from the same first layer, so leads are taken seed by seed."""
    regular, dueling = (
        np.array([log_error(histories[Trial(choice, optimizer, kind, n)]) for n in ACTION_COUNTS])
        for kind in ("single", "mean")
    )
    diverged = int((~np.isfinite(np.stack([regular, dueling]))).sum())
    logs = np.full_like(regular, np.nan) if diverged else regular - dueling
    growth = geometric_estimate(logs[-1] - logs[0])
    return Claim(choice, optimizer, [*map(geometric_estimate, logs)], growth, diverged)
