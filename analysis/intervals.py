"""Confidence intervals."""

import numpy as np
import numpy.typing as npt
from scipy import stats


def mean_interval(samples: npt.ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over the first axis, with Student's 95% interval. NaNs are left out."""
    known = np.ma.masked_invalid(samples)
    mean, count = known.mean(axis=0), known.count(axis=0)
    error = known.std(axis=0, ddof=1) / np.ma.sqrt(count)
    reach = np.ma.filled(error, np.nan) * stats.t.ppf(0.975, count - 1)
    centre = np.ma.filled(mean, np.nan)
    return centre, centre - reach, centre + reach
