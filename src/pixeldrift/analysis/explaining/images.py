"""Which images a model finds easy, hard or misleading, and whether it has learned anything from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.analysis.explaining.observer import advantage, mean_coefficients, trial_parameters
from pixeldrift.inference.scores import FEWEST_IMAGES, standard_error
from pixeldrift.model.prediction import Prediction

_SWAPS = 24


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


def gain_from_pixels(held_out: Prediction, random: np.random.Generator) -> tuple[float, float]:
    """How many nats a trial the model gains from seeing each trial's image, and the standard error.

    It is compared with itself when it does not know the image, and so averages over those of other trials.
    """
    assert held_out.evidence is not None
    swapped = [
        replace(held_out, evidence=held_out.evidence[random.permutation(len(held_out.rows))]).log_lik()
        for _ in range(_SWAPS)
    ]
    own = held_out.log_lik()
    # The trial's own image is one of those that it might have shown. Counting it keeps the gain on the safe side.
    gain = own - (np.logaddexp.reduce([own, *swapped]) - np.log(_SWAPS + 1))
    image = held_out.trials.image.numpy()
    return float(gain.mean()), standard_error(gain, *[image] * (len(np.unique(image)) >= FEWEST_IMAGES))


def evidence_spread(prediction: Prediction, random: np.random.Generator) -> float:
    """The SD by which images move the evidence for one response against the others, with all else held."""
    assert prediction.evidence is not None
    regression, trials = prediction.regression, prediction.trials
    people = mean_coefficients(prediction.draws)
    own, other = (
        advantage(trial_parameters(regression, people, trials, columns))
        for columns in (prediction.evidence, prediction.evidence[random.permutation(len(trials))])
    )
    return float(((own - other).square().mean() / 2).sqrt())
