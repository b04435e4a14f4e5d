"""Confidence intervals."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import stats

_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def mean_interval(samples: npt.ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over the first axis, with Student's 95% interval. NaNs are left out."""
    known = np.ma.masked_invalid(samples)
    mean, count = known.mean(axis=0), known.count(axis=0)
    error = known.std(axis=0, ddof=1) / np.ma.sqrt(count)
    reach = np.ma.filled(error, np.nan) * stats.t.ppf(0.975, count - 1)
    centre = np.ma.filled(mean, np.nan)
    return centre, centre - reach, centre + reach


def stratified_interval(
    statistic: Callable[..., np.ndarray], strata: Sequence[np.ndarray]
) -> Estimate:
    """A statistic of several samples, with the 95% percentile interval from resampling each.

    `statistic` takes the samples, and `axis`. A sample of one leaves the interval NaN.
    """
    return Estimate(*map(float, stratified_band(statistic, strata)))


def stratified_band(
    statistic: Callable[..., np.ndarray], strata: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same at each point of a curve, from strata of shape [points, samples]."""
    value = statistic(*strata, axis=-1)
    if min(np.shape(stratum)[-1] for stratum in strata) < 2:
        return value, value * np.nan, value * np.nan
    with warnings.catch_warnings(action="ignore"):  # equal values are no fault here
        resampled = stats.bootstrap(
            strata,
            statistic,
            n_resamples=_RESAMPLES,
            batch=500,
            axis=-1,
            method="percentile",
            rng=0,
        )
    return value, resampled.confidence_interval.low, resampled.confidence_interval.high


def mean_estimate(samples: np.ndarray) -> Estimate:
    """`mean_interval` for plain numbers."""
    return Estimate(*(float(part[0]) for part in mean_interval(samples[:, None])))
