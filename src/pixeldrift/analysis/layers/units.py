"""What single units say about a feature: mutual information and selectivity."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.special import entr

from pixeldrift.analysis.layers.activity import Activity, Codes, as_activity, as_classes, class_means
from pixeldrift.errors import InputError, checks_keywords

KINDS = ("selective (+)", "selective (-)", "complex", "unmodulated")
_MODULATED, _DIFFERENT = 0.001, 0.05  # p


@checks_keywords
def mutual_information(activations: ArrayLike, labels: ArrayLike, *, bins: int = 10) -> NDArray[np.float64]:
    """Each unit's information about the labels, as a share of their entropy, from 0 to 1.

    `activations` is (trials, units). Each unit's range is cut into `bins` of equal width.
    """
    if bins < 2:
        raise InputError("Mutual information needs 2 or more bins.")
    values = as_activity(activations)
    codes, classes = as_classes(labels, len(values))
    reach, units = np.ptp(values, axis=0), values.shape[1]
    cell = ((values - values.min(0)) * (bins / np.where(reach > 0, reach, 1))).astype(np.intp).clip(max=bins - 1)
    cell += bins * (codes[:, None] + len(classes) * np.arange(units))
    joint = np.bincount(cell.ravel(), minlength=units * len(classes) * bins).reshape(units, -1, bins) / len(values)
    entropy = entr(joint[0].sum(1)).sum()
    shared: NDArray[np.float64] = entropy + entr(joint.sum(1)).sum(1) - entr(joint).sum((1, 2))
    return np.asarray(shared.clip(min=0) / entropy)


@cache
def _critical_range(classes: int, freedom: int) -> float:
    """Tukey's test needs only this one quantile, where a p-value for each unit would take an integral each."""
    return float(stats.studentized_range.ppf(1 - _DIFFERENT, classes, freedom))


@checks_keywords
def selectivity(activations: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    """One row per unit of (trials, units) activations: its `kind`, its `preferred` class, and the ANOVA's `F`, `p`.

    A unit is `unmodulated` unless p < 0.001. It is `selective (+)` or `selective (-)` if one class is above, or
    below, all of the others by Tukey's test, and otherwise `complex`. If one class is above and another below,
    a rank-sum test on absolute z-scores decides. With two classes, every modulated unit is `selective (+)`.
    """
    values = as_activity(activations)
    codes, classes = as_classes(labels, len(values))
    counts, freedom = np.bincount(codes), len(values) - len(classes)
    if freedom < 1:
        raise InputError("Selectivity needs more trials than classes.")
    scores = (values - values.mean(0)) / np.where(np.ptp(values, axis=0) > 0, values.std(0), np.inf)
    means = class_means(scores, codes)
    within = np.square(scores - means[codes]).sum(0) / freedom + 1e-20  # so that rounding is never a difference
    ratio = counts @ np.square(means) / (len(classes) - 1) / within
    p = stats.f.sf(ratio, len(classes) - 1, freedom)

    error = np.sqrt(np.add.outer(1 / counts, 1 / counts)[..., None] * within / 2)
    above = means[:, None] - means > _critical_range(len(classes), freedom) * error  # (class, other class, unit)
    high, low = ((above.sum(axis) == len(classes) - 1).any(0) for axis in (1, 0))
    top, bottom = means.argmax(0), means.argmin(0)
    sign = high.astype(int) - low
    if len(classes) == 2:
        sign[:] = 1
    else:
        torn = high & low & (p < _MODULATED)
        sign[torn] = _larger_side(np.abs(scores[:, torn]), codes, top[torn], bottom[torn])
    kind = np.select([p >= _MODULATED, sign > 0, sign < 0], [3, 0, 1], 2)
    preferred = pd.Series(classes[np.where(sign > 0, top, bottom)], dtype=object).where(kind < 2, None)
    table = pd.DataFrame({"kind": np.array(KINDS)[kind], "preferred": preferred, "F": ratio, "p": p})
    return table.rename_axis("unit")


def _larger_side(sizes: Activity, codes: Codes, top: Codes, bottom: Codes) -> NDArray[np.int64]:
    """For each unit, 1 if the sizes in its top class outrank those in its bottom class, -1 for the reverse, or 0."""
    sign = np.zeros(len(top), np.int64)
    for first, second in set(zip(top, bottom, strict=True)):
        units = (top == first) & (bottom == second)
        test = stats.ranksums(sizes[codes == first][:, units], sizes[codes == second][:, units])
        sign[units] = np.sign(test.statistic) * (test.pvalue < _DIFFERENT)
    return sign
