"""How well a learned advantage agrees with the one that rollouts measure."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import stats

from analysis.reporting.intervals import Estimate, stratified_interval
from analysis.studies.evidence import FEWEST_STATES


class Agreement(NamedTuple):
    """Correlations with 95% intervals across states. None where too few states bear on one."""

    in_value: Estimate | None
    in_rank: Estimate | None


def agreement(first: np.ndarray, second: np.ndarray) -> Agreement:
    """Between two advantages [states, actions]. A state where all actions tie is no evidence."""
    telling = ~(tied(first) | tied(second))
    if telling.sum() < FEWEST_STATES:
        return Agreement(None, None)

    def in_value(states: np.ndarray, axis: int) -> np.ndarray:
        flat = (x[states.astype(int)].reshape(*states.shape[:-1], -1) for x in (first, second))
        return np.nan_to_num(correlation(*flat))

    ranks = (stats.rankdata(x[telling].round(9), axis=1) for x in (first, second))
    return Agreement(
        stratified_interval(in_value, [np.arange(len(first))]),
        stratified_interval(np.mean, [correlation(*ranks)]),
    )


def without_rounding_noise(samples: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Round away the differences that float32 `values` of that size give to equal returns."""
    grain = 1e-5 * max(1.0, np.abs(values).max())
    return (samples / grain).round() * grain + 0.0  # which also makes -0 plain 0


def tied(advantages: np.ndarray) -> np.ndarray:
    """For each state, whether all actions are worth the same."""
    return np.ptp(advantages, axis=1) < 1e-9


def correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Pearson's, along the last axis. It is NaN for a constant."""
    with warnings.catch_warnings(action="ignore"):
        return stats.pearsonr(a, b, axis=-1).statistic
