"""Predicted against observed behaviour, by image or by condition, and how well any model could agree with it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.model.coding import WITHHELD, decisions
from pixeldrift.model.spec import Spec
from pixeldrift.trials.offers import offer_mask

FEWEST_TO_CORRELATE = 10  # images or conditions
MEASURES = {"accuracy": "accuracy", "share": "response shares", "mean_rt": "mean RT"}

_FEWEST_BELOW_CHANCE = 5  # trials of an image; with fewer, to be below chance is mostly luck
_RESAMPLES = 1000
_ENDS = (0.025, 0.975)


@final
@dataclass(frozen=True)
class Agreement:
    """One measure's correlation between predicted and observed means, within people.

    Attributes:
        count: The images or conditions that it is across, each of which has two or more trials.
        lower, upper: Its 95% bootstrap interval.
        ceiling: The r to expect of a model that knew every true mean: the square root of the observed means'
            reliability. In a balanced design that is Cronbach's alpha, with people as its items.
        falls_short: Whether r is clearly less than half of a ceiling that is clearly above 0.5.
    """

    count: int
    r: float
    lower: float
    upper: float
    ceiling: float
    falls_short: bool


@final
@dataclass(frozen=True)
class BelowChance:
    """The images or conditions on which people are less accurate than by guessing, and the mean accuracy on those."""

    count: int
    accuracy: float
    predicted_accuracy: float


@final
@dataclass(frozen=True)
class Evaluation:
    """`table` has a row for each image or condition. `agreements` has the `MEASURES` that can be judged."""

    table: pd.DataFrame
    agreements: Mapping[str, Agreement]
    below_chance: BelowChance | None

    def record(self) -> dict[str, Any]:
        """Its entries in run.json."""
        agreements = {name: asdict(own) for name, own in self.agreements.items()}
        return {"count": len(self.table), **agreements, "below_chance": self.below_chance and asdict(self.below_chance)}

    def describe(self, things: str) -> str:
        """The correlations and their ceilings in a sentence or two, if any can be judged."""
        parts = [
            f"r = {own.r:.2f} for {MEASURES[name]} (noise ceiling {own.ceiling:.2f})"
            for name, own in self.agreements.items()
        ]
        text = f"{' and '.join(parts)}, across {max(own.count for own in self.agreements.values()):,} {things}."
        if low := self.below_chance:
            text += f" On the {low.count:,} where people are below chance, they are {low.accuracy:.0%} correct"
            text += f" and the model predicts {low.predicted_accuracy:.0%}."
        return text


def evaluate_by(
    keys: pd.DataFrame, trials: pd.DataFrame, predicted: pd.DataFrame, spec: Spec, units: pd.Series | None = None
) -> Evaluation:
    """Each mean is set against the mean prediction for the very same trials, so a design need not be balanced.

    All arguments have the index of `trials`, which are modelled rows of a `Trials.frame`.

    Args:
        keys: The columns that name each trial's image or condition.
        predicted: The columns that `predict` adds.
        units: What was sampled as a whole, if that is not the images or conditions themselves.
    """
    trials = trials[keys.loc[trials.index].notna().all(axis=1)]
    grouped = keys.loc[trials.index].groupby(list(keys), observed=True)
    table, level = grouped.size().rename("trials").reset_index(allow_duplicates=True), grouped.ngroup()
    # Who happened to see an image says nothing about it. A condition that sets people apart does.
    within = level.groupby(trials["participant"]).nunique().max() > 1
    stratum = trials["participant"] if within else pd.Series("", trials.index)
    parts, agreements, below_chance = [], {}, None
    for name, (observed, expected) in _measures(trials, predicted, spec).items():
        rows, means = level[observed.index], observed.groupby(level)
        parts += [means.mean(), means.sem().add_suffix("_se"), expected.groupby(rows).mean().add_prefix("predicted_")]
        if name == "accuracy":
            chance = pd.Series(1 / offer_mask(trials, spec.labels).sum(1), trials.index)[observed.index]
            parts.append(chance.groupby(rows).mean().rename("chance").to_frame())
        # That a response which is not on offer is never given takes no model.
        strata = [stratum, trials["offered"]] if name == "share" and "offered" in trials else [stratum]
        own = trials.groupby(strata).ngroup()[observed.index]
        if found := _agreement(observed, expected, rows, own, rows if units is None else units[observed.index]):
            agreements[name] = found
    measured = pd.concat([table.iloc[:, -1:], *parts], axis=1)
    if len(low := measured[is_below_chance(measured)]):
        below_chance = BelowChance(len(low), float(low["accuracy"].mean()), float(low["predicted_accuracy"].mean()))
    names = [f"input_{name}" if name in measured else name for name in keys]
    return Evaluation(table.iloc[:, :-1].set_axis(names, axis=1).join(measured), agreements, below_chance)


def is_below_chance(table: pd.DataFrame) -> pd.Series:
    """For each row of an `Evaluation.table`."""
    if "chance" not in table:
        return pd.Series(False, table.index)
    return (table["accuracy"] < table["chance"] - 1e-9) & (table["trials"] >= _FEWEST_BELOW_CHANCE)


def _measures(
    trials: pd.DataFrame, predicted: pd.DataFrame, spec: Spec
) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
    """By measure, its observed and its predicted value on each trial that has one. Shares have several columns."""
    decided, labels = decisions(trials, spec), np.array(spec.labels, dtype=object)
    names = ["p_omission" if spec.withheld and label == WITHHELD else f"p_{label}" for label in labels]
    chances = predicted.loc[decided.index, names].to_numpy(float)
    given = decided["response"].to_numpy(object)[:, None] == labels
    values = [given * 1.0, chances / chances.sum(1, keepdims=True)]
    target = decided["target"].to_numpy(object)[:, None] == labels
    if target.any():
        real, model = (pd.DataFrame({"accuracy": own[target]}, decided.index[target.any(1)]) for own in values)
    else:
        real, model = (pd.DataFrame(own, decided.index, labels).add_prefix("share_") for own in values)
    measures = {"accuracy" if target.any() else "share": (real, model)}
    if "mean_rt" in predicted:
        rt = trials["rt"].dropna().to_frame("mean_rt")
        measures["mean_rt"] = rt, predicted.loc[rt.index, ["mean_rt"]].astype(float)
    return measures


def _agreement(
    observed: pd.DataFrame, expected: pd.DataFrame, level: pd.Series, stratum: pd.Series, unit: pd.Series
) -> Agreement | None:
    """None if too few levels are repeated to tell noise from signal, or if the measure never varies."""
    repeated = level.duplicated(keep=False)
    level, stratum, unit = level[repeated], stratum[repeated], unit[repeated]
    count = level.nunique()
    freedom = len(level) - count - (stratum.nunique() - 1)
    if count < FEWEST_TO_CORRELATE or repeated.mean() < 0.5 or freedom < count / 2:
        return None
    real, model = (
        (own[repeated] - own[repeated].groupby(stratum).transform("mean")).groupby(level)
        for own in (observed, expected)
    )
    y, x = real.mean().to_numpy(), model.mean().to_numpy()
    if y.var(0).sum() < 1e-20:
        return None
    noise = real.sem().pow(2).sum(axis=1).to_numpy() * (len(level) - count) / freedom
    sums = np.column_stack([np.ones(count), noise, (x * x).sum(1), (y * y).sum(1), (x * y).sum(1), x, y])
    owner = unit.groupby(level)
    if owner.nunique().max() == 1 and unit.nunique() >= FEWEST_TO_CORRELATE:  # otherwise the levels are resampled
        sums = pd.DataFrame(sums).groupby(owner.first().to_numpy()).sum().to_numpy()
    random = np.random.default_rng(0)
    resampled = [
        np.bincount(random.integers(len(sums), size=len(sums)), minlength=len(sums)) @ sums for _ in range(_RESAMPLES)
    ]
    r, ceiling = _correlations(np.array([sums.sum(0), *resampled]))
    lower, upper = np.quantile(r[1:], _ENDS)
    short = np.quantile(ceiling[1:], _ENDS[0]) > 0.5 and np.quantile(r[1:] - ceiling[1:] / 2, _ENDS[1]) < 0
    return Agreement(count, float(r[0]), float(lower), float(upper), float(ceiling[0]), bool(short))


def _correlations(sums: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The r and the ceiling for each row of sums. A model that predicts no differences has an r of 0."""
    count, noise, xx, yy, xy = sums[:, :5].T
    x, y = np.split(sums[:, 5:], 2, axis=1)
    xx, yy, xy = (total - (one * other).sum(1) / count for total, one, other in [(xx, x, x), (yy, y, y), (xy, x, y)])
    reliability = 1 - noise * (count - 1) / count / yy.clip(1e-20)
    return np.where(xx > 1e-16, xy / np.sqrt((xx * yy).clip(1e-36)), 0).clip(-1, 1), np.sqrt(reliability.clip(0))
