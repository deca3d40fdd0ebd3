"""Which images a model finds easy, hard or misleading."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def describe_images(
    frame: pd.DataFrame, chances: pd.DataFrame, mean_rt: pd.Series | None, image: NDArray[np.int64]
) -> pd.DataFrame:
    """A row for each image, easiest first and indexed by its number, from a `Trials.frame` and its predictions.

    `margin` is the chance of the target less that of the likeliest other response. For an image without a target,
    the likeliest response stands in for it.
    """
    labels: Sequence[str] = list(chances.columns)
    values, target = chances.to_numpy(float), pd.Index(labels).get_indexer(pd.Index(frame["target"]))
    own = np.arange(len(labels)) == np.where(target < 0, values.argmax(1), target)[:, None]
    correct = (frame["response"] == frame["target"]).astype(float)
    by_trial = pd.DataFrame(
        {
            "margin": values[own] - np.where(own, 0, values).max(1),
            "predicted_accuracy": np.where(target < 0, np.nan, values[own]),
            "observed_accuracy": correct.where((target >= 0) & (frame["response"] != "")).to_numpy(),
            "predicted_rt": np.nan if mean_rt is None else mean_rt.to_numpy(float),
            "observed_rt": frame["rt"].to_numpy(float),
        }
    )
    groups = by_trial.groupby(image)
    first = pd.DataFrame({"trials": groups.size(), "likeliest": chances.groupby(image).mean().idxmax(axis=1)})
    return first.join(groups.mean()).dropna(axis=1, how="all").sort_values("margin", ascending=False, kind="stable")


def extremes(images: pd.DataFrame, count: int) -> dict[str, list[int]]:
    """Up to `count` images of each sort, the most extreme first. No image is of two sorts."""
    margin = images["margin"].sort_values(kind="stable")
    count = max(1, min(count, len(margin) // 2))
    misleading = margin[margin < 0].index[:count]
    easiest = margin[margin >= 0].index[::-1][:count]
    hardest = margin.drop([*misleading, *easiest]).abs().sort_values(kind="stable").index[:count]
    found = {"easiest": easiest, "hardest": hardest, "most misleading": misleading}
    return {name: own.tolist() for name, own in found.items() if len(own)}
