"""The standard error of a difference between two models' log-likelihoods on the same trials."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

FEWEST_IMAGES = 20
"""With fewer different images than this, they are the conditions of a design, and not a sample."""


def sampled_units(held_out: NDArray[np.int64] | None, images: pd.Series, rows: NDArray[np.int64]) -> pd.Series | None:
    """What was sampled besides trials, for some rows of a table. None if nothing was.

    That is the units that are `held_out` whole, or else the `images` (indexed by row), if there are many of them.
    """
    if held_out is None and images.nunique() < FEWEST_IMAGES:
        return None
    units: pd.Series = (images if held_out is None else pd.Series(held_out))[rows]
    return units if units.nunique() > 1 else None


def standard_error(differences: ArrayLike, *samples: ArrayLike) -> float:
    """That of the mean difference per trial.

    With no `samples`, trials are independent. Each of up to two, such as every trial's person and image, labels the
    units that were sampled: trials that share one are not independent. Two are combined by the method of Cameron,
    Gelbach and Miller (2011), and never give less than either does alone.
    """
    residuals = pd.Series(np.asarray(differences, float))
    residuals = residuals - residuals.mean()  # not in place: under pandas 2 these are the caller's own values

    def variance(*labels: ArrayLike) -> float:
        totals = residuals.groupby([np.asarray(own) for own in labels]).sum() if labels else residuals
        return float(totals.pow(2).sum() * len(totals) / (len(totals) - 1)) if len(totals) > 1 else np.nan

    each = [variance(own) for own in samples] or [variance()]
    both = sum(each) - variance(*samples) if len(samples) > 1 else 0.0
    return float(np.sqrt(max(*each, both)) / len(residuals))
