"""Checks the arrays that the measures of a representation take."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pixeldrift.errors import InputError

Activity = NDArray[np.float64]
"""(trials, units)."""

Codes = NDArray[np.intp]
"""Each trial's class, numbered from 0."""


def as_activity(activations: ArrayLike) -> Activity:
    values = np.asarray(activations, dtype=np.float64)
    if values.ndim != 2 or len(values) < 2 or values.shape[1] < 1:
        raise InputError(f"Activations must be (trials, units), with 2 or more trials; their shape is {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError("The activations hold NaN or infinite values. Drop those trials or units.")
    return values


def as_classes(labels: ArrayLike, trials: int, name: str = "labels") -> tuple[Codes, NDArray[Any]]:
    """Each trial's class, and the classes in sorted order. Numbers count as categories too."""
    values = np.asarray(labels, dtype=object)
    if values.shape != (trials,):
        raise InputError(f"There are {trials:,} trials, but the {name} have the shape {values.shape}.")
    codes, classes = pd.factorize(values, sort=True)
    if (codes < 0).any():
        raise InputError(f"The {name} are missing on {int((codes < 0).sum()):,} trials. Drop those trials.")
    if not 2 <= len(classes) <= max(2, trials // 2):
        raise InputError(
            f"The {name} have {len(classes):,} different values on {trials:,} trials. They need 2 or more, each of "
            "which repeats: put a continuous feature into bins."
        )
    return codes, np.asarray(classes)


def class_means(values: Activity, codes: Codes) -> Activity:
    """(classes, units)."""
    members = np.equal.outer(np.arange(codes.max() + 1), codes)
    means: Activity = members / members.sum(1, keepdims=True) @ values
    return means
