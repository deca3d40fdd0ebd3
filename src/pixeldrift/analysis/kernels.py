"""Psychophysical kernels: how the fluctuations of a stimulus differed between the two choices, moment by moment."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ALIGNMENTS = ("stimulus", "response")

_MOST_LEVELS, _MOST_BINS = 40, 24
_FEWEST = 20  # trials with each choice, at one time


def fluctuations(
    samples: NDArray[np.float64], shown: NDArray[np.int64], conditions: pd.DataFrame
) -> NDArray[np.float64]:
    """Samples (trials, frames, columns) less their condition's mean. Only the first `shown` frames of each count.

    The conditions are the first column of `conditions`, crossed with whichever other best explains the samples.
    """
    means = pd.DataFrame(samples.cumsum(1)[np.arange(len(shown)), shown - 1] / shown[:, None])
    weights, labels = pd.Series(shown, dtype=float), [own.to_numpy() for _, own in conditions.items()]

    def expected(other: NDArray[np.object_]) -> NDArray[np.float64]:
        totals = means.mul(weights, axis=0).groupby([labels[0], other]).transform("sum")
        return totals.div(weights.groupby([labels[0], other]).transform("sum"), axis=0).to_numpy()

    most = min(_MOST_LEVELS, len(shown) / (2 * _FEWEST))
    candidates = [expected(other) for other in labels if other is labels[0] or len(set(other)) <= most]
    return samples - min(candidates, key=lambda own: np.square(means.to_numpy() - own).sum())[:, None]


def kernel(
    values: NDArray[np.float64], frame: float, trials: pd.DataFrame, alignment: str, seconds: float
) -> pd.DataFrame:
    """By `time`, the mean `difference` in one column's `values` (rows, frames) between the choices, and its `se`.

    `trials` has `row`, `rt`, and whether the choice was the `second`. Only what came before a response counts.
    """
    frames = np.arange(min(values.shape[1], max(2, round(seconds / frame))))
    last = (trials["rt"].to_numpy() / frame).astype(int).clip(0, values.shape[1] - 1)[:, None]
    places = np.broadcast_to(frames, (len(last), len(frames))) if alignment == "stimulus" else last - frames
    seen = np.where(frames <= last, values[trials["row"].to_numpy()[:, None], places.clip(0)], np.nan)
    bins = frames // -(-len(frames) // _MOST_BINS)
    groups = pd.DataFrame(seen.T).groupby(bins).mean().T.groupby(trials["second"].to_numpy())
    mean, error, count = (own.reindex([False, True]) for own in (groups.mean(), groups.sem(), groups.count()))
    middle = pd.Series(frames).groupby(bins).mean() * frame
    table = pd.DataFrame(
        {
            "time": middle + frame / 2 if alignment == "stimulus" else -middle,
            "difference": mean.iloc[1] - mean.iloc[0],
            "se": np.sqrt(error.pow(2).sum()),
        }
    )
    return table[(count >= _FEWEST).all()]
