"""Bias, variance and total error of GAE against λ, from rollouts of every action."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

from analysis.reporting.pages import write_table
from analysis.reporting.plots import COLOURS, GREY, tidy
from repro.returns import gae

LAMBDAS = (0.0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 1.0)


class Rollouts(NamedTuple):
    """Each [steps, states, actions, rollouts], and the critic's values one step longer."""

    rewards: np.ndarray
    values: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray

    def first_advantages(self, gamma: float, lam: float) -> np.ndarray:
        """GAE's estimate for each rollout's first action. [states, actions, rollouts]"""
        rewards, values, terminated, truncated = map(torch.from_numpy, self)
        return gae(rewards, values[:-1], values[1:], terminated, truncated, gamma, lam)[0].numpy()


class Errors(NamedTuple):
    """Means over states and actions, for the estimate from one rollout."""

    lam: float
    squared_bias: float
    variance: float
    total: float
    total_with_offset: float


def relative(per_action: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """Less the policy's mean over actions. [states, actions, rollouts], [states, actions]"""
    return per_action - np.einsum("sar,sa->sr", per_action, policy)[:, None]


def lambda_errors(
    rollouts: Rollouts, policy: np.ndarray, gamma: float, truth: np.ndarray
) -> list[Errors]:
    """`truth` is A^π: exact [states, actions, 1], or measured by each rollout.

    The critic's error at the first state shifts all actions alike, whatever λ is, and a policy
    gradient does not feel it. It is left out of the bias, and put back in `total_with_offset`.
    """
    rows = []
    for lam in LAMBDAS:
        estimates = rollouts.first_advantages(gamma, lam)
        variance = float(estimates.var(axis=-1, ddof=1).mean())
        bias = _squared_mean(relative(estimates - truth, policy))
        with_offset = _squared_mean(estimates - truth)
        rows.append(Errors(lam, bias, variance, bias + variance, with_offset + variance))
    return rows


def _squared_mean(samples: np.ndarray) -> float:
    """The square of a sample's mean is too large by the variance of that mean."""
    noise = samples.var(axis=-1, ddof=1) / samples.shape[-1]
    return max(0.0, float((samples.mean(axis=-1) ** 2 - noise).mean()))


def write_errors(rows: list[Errors], path: Path) -> None:
    write_table(path, ["lambda", *Errors._fields[1:]], rows)


def draw_errors(rows: list[Errors]) -> Figure:
    lambdas, bias, variance, total, with_offset = np.array(rows).T
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    whole, near = figure.subplots(1, 2, width_ratios=[3, 2])
    for axes in (whole, near):
        axes.plot(lambdas, bias, "o-", color=COLOURS[1], markersize=3, label="bias²")
        axes.plot(lambdas, variance, "o-", color=COLOURS[0], markersize=3, label="variance")
        axes.plot(lambdas, total, "o-", color="black", markersize=3, label="total error")
        axes.set_xlabel("λ")
        tidy(axes)
    whole.plot(lambdas, with_offset, "--", color=GREY, label="total, with the critic's offset")
    whole.set(ylabel="Mean squared error", ylim=(0, None))
    whole.legend(frameon=False)
    near.set_ylim(0, 2.5 * total.min() or None)
    near.set_title(f"Enlarged: least error at λ = {lambdas[total.argmin()]:g}", loc="left", size=10)
    return figure
