"""Posterior predictive checks: does the model, simulated on the same trials, behave as the people did?"""

import math
from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd
import torch

from pixeldrift.analysis.predictive import ACCURACY_BY_RT, ALL, LEVELS, RT_QUANTILES, Replicates
from pixeldrift.analysis.verdict import Check, graded, name_people
from pixeldrift.inference.scores import standard_error
from pixeldrift.io.calls import Options
from pixeldrift.model.coding import decisions
from pixeldrift.model.prediction import Prediction
from pixeldrift.runs.checking import remedies
from pixeldrift.runs.checking.conditions import choose_conditions
from pixeldrift.trials.trials import Trials

_SIMULATED_TRIALS, _FEWEST_REPEATS, _MOST_REPEATS = 200_000, 12, 100
_FEWEST_FOR_SHAPE = 10  # trials a person, for quantiles and for accuracy by RT
# The SEs that a miss must pass. They grow with the number of comparisons, so that false alarms stay rare.
_ONE, _MANY, _VERY_MANY = 3.0, 3.5, 4.5
_MS, _PERCENT = (1000, "{:.0f} ms"), (100, "{:.1f}%")

Unit = tuple[float, str]


@final
@dataclass(frozen=True)
class Predictive:
    """A model's simulations of some trials, each repeat from one draw of its posterior.

    Attributes:
        which, split_by: In words, which trials they are, and what their conditions are.
        units: By row, the images or groups that were sampled besides trials, if any.
        scored: Whether there are targets. If not, the response with the highest drift stands in for each.
    """

    trials: Trials
    prediction: Prediction
    replicates: Replicates
    which: str
    split_by: str
    units: pd.Series | None
    scored: bool

    @staticmethod
    def of(trials: Trials, prediction: Prediction, which: str, units: pd.Series | None) -> "Predictive":
        spec, count = prediction.spec, len(prediction.rows)
        split_by, conditions = choose_conditions(trials, prediction)
        data = trials.frame.iloc[prediction.rows].assign(condition=conditions.array)
        repeats = int(np.clip(_SIMULATED_TRIALS / count, _FEWEST_REPEATS, _MOST_REPEATS))
        simulated = prediction.simulate(repeats, torch.Generator().manual_seed(0))
        if spec.withheld:
            data, simulated = decisions(data, spec), decisions(simulated.assign(target=""), spec)
        if not (scored := bool((data["target"] != "").any())) and not spec.withheld:
            favoured = prediction.distribution().offered_drift(-math.inf).argmax(1).numpy()
            data = data.assign(target=np.array(spec.labels, dtype=object)[favoured], flanker="")
        data = data if spec.timed else data.assign(rt=np.nan)
        replicates = Replicates(data, simulated, list(spec.labels), spec.deadline and not spec.withheld)
        return Predictive(trials, prediction, replicates, which, split_by, units, scored)

    def row(self, measure: str, condition: str = ALL) -> pd.Series | None:
        """That of the population, or of the only person."""
        rows = self.replicates.of([measure], condition)
        return rows.iloc[0] if len(rows) else None


def _errors(rows: pd.DataFrame) -> pd.Series:
    return rows[["data_se", "model_sd"]].max(axis=1)


def _missed(rows: pd.DataFrame, tolerance: float | pd.Series, limit: float) -> pd.Series:
    """Which rows miss by enough to matter, and by more than `limit` SEs."""
    return (rows["model"] - rows["data"]).abs() > np.maximum(tolerance, limit * _errors(rows))


def _figures(row: pd.Series, unit: Unit) -> str:
    scale, form = unit
    return f"model {form.format(scale * row['model'])}, data {form.format(scale * row['data'])}"


def _check_mean(
    found: Predictive, name: str, measure: str, tolerance: float, unit: Unit, what: str, retry: Options
) -> Check:
    """A miss is a caution past `tolerance` and 3 SE, and a failure 2 SE past twice `tolerance`."""
    row, people = found.row(measure), found.replicates.by_person(measure)
    assert row is not None
    gap, error = abs(row["model"] - row["data"]), float(np.fmax(row["data_se"], row["model_sd"]))
    if found.units is not None:  # what the model misses about an image, it misses on all of that image's trials
        misses = pd.Series(found.replicates.misses(measure), found.prediction.rows).dropna()
        error = float(np.fmax(error, standard_error(misses, found.units[misses.index]))) if len(misses) else error
    off = [str(person) for person in people.index[_missed(people, 2 * tolerance, _MANY)]] * (len(people) > 1)
    text = what + _figures(row, unit) + (f". It is far off for {name_people(off)}" if off else "")
    failed = gap - 2 * error > 2 * tolerance or len(off) > max(1, len(people) / 2)
    retry = remedies.NO_ENCODER if failed and found.prediction.spec.canvas else retry  # the encoder has not learned
    return graded(name, failed, gap > max(tolerance, _ONE * error), text, off, retry, unclear=gap > tolerance)


def check_means(found: Predictive) -> list[Check]:
    """Accuracy, the responses' shares, mean RT and omissions. In a go/no-go task, omissions are the other response."""
    spec, checks = found.prediction.spec, []
    other = remedies.another_model(spec)
    if (row := found.row("accuracy")) is not None:
        name = "Accuracy matches" if found.scored else "Share of favoured responses matches"
        tolerance = 0.01 + 0.1 * min(0.3, 1 - row["data"])
        checks.append(_check_mean(found, name, "accuracy", tolerance, _PERCENT, "", other))
    if not spec.withheld:
        shares = found.replicates.of([f"share_{label}" for label in spec.labels])
        worst = str((shares["model"] - shares["data"]).abs().round(5).idxmax())
        biased = any(own.predictor in ("bias", "z") and own.free for own in spec.coefficients)
        retry = other if biased else {"recipe": None, "fix": None}
        what = f"for '{worst.removeprefix('share_')}', "
        checks.append(_check_mean(found, "Response shares match", worst, 0.03, _PERCENT, what, retry))
    if (row := found.row("mean_rt")) is not None:
        what = f"for {'correct' if found.scored else 'favoured'} responses, " * (found.row("accuracy") is not None)
        checks.append(_check_mean(found, "Mean RT matches", "mean_rt", 0.035 * row["data"], _MS, what, other))
    if (row := found.row("omissions")) is not None:
        checks.append(_check_mean(found, "Omissions match", "omissions", 0.01 + 0.1 * row["data"], _PERCENT, "", other))
    return checks


def _enough(found: Predictive, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["trials"] >= _FEWEST_FOR_SHAPE * len(found.prediction.spec.windows)]


def check_distributions(found: Predictive) -> Check | None:
    """The RT quantiles in each condition and for each person, and the median RT of errors."""
    words = {name: f"the {level:g} quantile" for name, level in zip(RT_QUANTILES, LEVELS, strict=True)}
    words["error_rt"] = "the median of errors" if found.scored else "the median of unfavoured responses"

    def tolerance(rows: pd.DataFrame) -> pd.Series:
        return rows["data"] * rows["measure"].map({RT_QUANTILES[-1]: 0.15, "error_rt": 0.1}).fillna(0.05)

    overall = found.replicates.overall.reset_index()
    rows = _enough(found, overall[overall["measure"].isin(words)].dropna(subset="model"))
    if rows.empty:
        return None
    people = pd.concat([found.replicates.by_person(name) for name in RT_QUANTILES]).reset_index()
    far = people[_missed(people, 2 * tolerance(people), _VERY_MANY) & (people["trials"] >= _FEWEST_FOR_SHAPE)]
    off = list(far["participant"].unique()) * (people["participant"].nunique() > 1)
    size, missed = (rows["model"] - rows["data"]).abs() / tolerance(rows), _missed(rows, tolerance(rows), _MANY)
    ranked = rows.loc[(size[missed] if missed.any() else size).sort_values(ascending=False).index]
    gaps = [
        words[row["measure"]] + f" in '{row['condition']}'" * (row["condition"] != ALL) + f" ({_figures(row, _MS)})"
        for _, row in ranked.drop_duplicates("measure").head(3 if missed.any() else 1).iterrows()
    ]
    text = f"the largest {'gaps are' if gaps[1:] else 'gap is'} at {', and at '.join(gaps)}"
    text += f". Some quantile is far off for {name_people(off)}" if off else ""
    retry = remedies.another_model(found.prediction.spec)
    return graded("RT distributions match", False, bool(missed.any()), text, off, retry, unclear=size.max() > 1)


def check_congruency(found: Predictive) -> Check | None:
    """The congruency effects on RT and on accuracy may each be missed by a fifth, or by 10 ms and 2 points."""
    effects = {"rt_effect": (0.01, "on RT", _MS), "accuracy_effect": (0.02, "on accuracy", (100, "{:.1f} points"))}
    rows = found.replicates.of(list(effects))
    if rows.empty:
        return None
    tolerance = (rows["data"].abs() / 5).clip(pd.Series({name: effects[name][0] for name in rows.index}))
    text = "; ".join(f"{effects[name][1]}, {_figures(rows.loc[name], effects[name][2])}" for name in rows.index)
    missed, unclear = (bool(_missed(rows, tolerance, limit).any()) for limit in (_ONE, 0))
    retry = remedies.with_congruency(found.trials, found.prediction.spec)
    return graded("Congruency effect matches", False, missed, text, [], retry, unclear=unclear)


def check_fast_errors(found: Predictive) -> Check | None:
    """Is the model as accurate as people are on their fastest fifth of conflict trials, or of all trials?"""
    spec, conflict = found.prediction.spec, found.row(ACCURACY_BY_RT[0], "incongruent") is not None
    row = found.row(ACCURACY_BY_RT[0], "incongruent" if conflict else ALL)
    if row is None or not found.scored or spec.withheld or (rows := _enough(found, pd.DataFrame([row]))).empty:
        return None
    text = f"accuracy on the fastest fifth of {'incongruent ' * conflict}trials: {_figures(row, _PERCENT)}"
    missed, unclear = (bool(_missed(rows, 0.05, limit).any()) for limit in (_ONE, 0))
    retry = remedies.with_congruency(found.trials, spec) if conflict else remedies.another_model(spec)
    return graded("Fast errors are matched", False, missed, text, [], retry, unclear=unclear)
