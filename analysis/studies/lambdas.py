"""Bias, variance and total error of GAE against λ, from rollouts of every action."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

from analysis.reporting.intervals import Estimate
from analysis.reporting.pages import write_table
from analysis.reporting.plots import GREY, legend_below, line_style, panel
from analysis.studies.evidence import FEWEST_STATES
from repro.returns import gae

LAMBDAS = (0.0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 1.0)
_RESAMPLES = 2000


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


class LambdaStudy(NamedTuple):
    rows: list[Errors]  # one for each of LAMBDAS
    best: Estimate | None  # the λ of least total error, with its 95% interval across states

    @property
    def least(self) -> Errors:
        return min(self.rows, key=lambda row: row.total)


def relative(per_action: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """Less the policy's mean over actions. [states, actions, rollouts], [states, actions]"""
    return per_action - np.einsum("sar,sa->sr", per_action, policy)[:, None]


def lambda_errors(
    rollouts: Rollouts, policy: np.ndarray, gamma: float, truth: np.ndarray
) -> LambdaStudy:
    """`truth` is A^π: exact [states, actions, 1], or measured by each rollout.

    The critic's error at the first state shifts all actions alike, whatever λ is, and a policy
    gradient does not feel it. It is left out of the bias, and put back in `total_with_offset`.
    """
    rows, totals = [], []
    for lam in LAMBDAS:
        estimates = rollouts.first_advantages(gamma, lam)
        by_state = (
            estimates.var(axis=-1, ddof=1).mean(axis=1),
            _squared_mean(relative(estimates - truth, policy)),
            _squared_mean(estimates - truth),
        )
        variance, bias, with_offset = (max(0.0, float(part.mean())) for part in by_state)
        rows.append(Errors(lam, bias, variance, bias + variance, with_offset + variance))
        totals.append(by_state[:2])
    return LambdaStudy(rows, _best(*np.array(totals).swapaxes(0, 1)))


def _squared_mean(samples: np.ndarray) -> np.ndarray:
    """The square of a sample's mean is too large by the variance of that mean. [states]"""
    noise = samples.var(axis=-1, ddof=1) / samples.shape[-1]
    return (samples.mean(axis=-1) ** 2 - noise).mean(axis=1)


def _best(variances: np.ndarray, biases: np.ndarray) -> Estimate | None:
    """From errors [λ, states]. Only states whose error depends on λ are evidence."""
    states = variances.shape[1]
    if (np.ptp(variances + biases, axis=0) > 1e-10).sum() < FEWEST_STATES:
        return None

    def least(counts: np.ndarray) -> np.ndarray:
        totals = counts @ variances.T + (counts @ biases.T).clip(min=0)
        return np.array(LAMBDAS)[totals.argmin(axis=-1)]

    resampled = np.random.default_rng(0).multinomial(states, [1 / states] * states, _RESAMPLES)
    ends = np.quantile(least(resampled), [0.025, 0.975], method="nearest")
    return Estimate(float(least(np.ones(states))), *map(float, ends))


def write_errors(study: LambdaStudy, path: Path) -> None:
    write_table(path, ["lambda", *Errors._fields[1:]], study.rows)


def draw_errors(study: LambdaStudy, title: str = "The error of GAE from one rollout") -> Figure:
    lambdas, bias, variance, total, _ = np.array(study.rows).T
    figure, axes = panel(title)
    for index, (label, errors) in enumerate(
        {"Total error": total, "Bias²": bias, "Variance": variance}.items()
    ):
        axes.plot(lambdas, errors, label=label, **line_style(index))
    if study.best:
        _, low, high = study.best
        label = "Best λ, 95% interval"
        axes.axvspan(low - 0.004, high + 0.004, color=GREY, alpha=0.2, linewidth=0, label=label)
    axes.set(xlabel="λ, from one-step TD (0) to Monte Carlo (1)", ylabel="Mean squared error")
    axes.set_ylim(bottom=0)
    return legend_below(figure)
