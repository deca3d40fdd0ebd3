"""Summaries of choices and RTs, the same for real and simulated trials.

Each function takes a table with `participant`, `rt` (seconds), `response`, `target` and `flanker`, in
which a missing label is the empty text.
"""

import numpy as np
import pandas as pd

from pixeldrift.trials.accuracy import correctness

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


def scored(trials: pd.DataFrame) -> pd.DataFrame:
    """`mean_rt` is the RT of a trial that is not an error, and `accuracy` is 1 or 0."""
    correct = correctness(trials)
    return pd.DataFrame({"mean_rt": trials["rt"].where(correct != 0), "accuracy": correct})


def congruency(trials: pd.DataFrame) -> pd.Series:
    """`congruent`, `incongruent`, or `neutral` where the flanker is none of the targets and responses."""
    target, flanker = trials["target"], trials["flanker"]
    known = {*target.unique(), *(trials["response"].unique() if "response" in trials else ())} - {""}
    conflict = np.where(flanker.isin(known) & (target != ""), "incongruent", "neutral")
    return pd.Series(np.where((flanker == target) & (target != ""), "congruent", conflict), index=trials.index)


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """By participant: `mean_rt` of the trials that are not errors, `accuracy`, and both congruency effects.

    `rt_effect` is incongruent minus congruent, and `accuracy_effect` is congruent minus incongruent.
    """
    values, kind, person = scored(trials), congruency(trials), trials["participant"]

    def means(rows: pd.Series) -> pd.DataFrame:
        return values.where(rows, axis=0).groupby(person, sort=False).mean()

    effect = means(kind == "incongruent") - means(kind == "congruent")
    overall = values.groupby(person, sort=False).mean()
    return overall.assign(rt_effect=effect["mean_rt"], accuracy_effect=-effect["accuracy"])


def rt_quantiles(trials: pd.DataFrame) -> pd.DataFrame:
    """Each participant's RT quantiles, one column per entry of QUANTILES."""
    by_person = trials.groupby("participant", sort=False)["rt"]
    return pd.DataFrame({level: by_person.quantile(level) for level in QUANTILES})


def conditional_accuracy(trials: pd.DataFrame, bins: int = 5) -> pd.DataFrame:
    """Mean `rt` and `accuracy` in each participant's equal-count RT bins, averaged over participants."""
    trials = trials[trials["rt"].notna()]
    by_person = trials.groupby("participant", sort=False)["rt"]
    place = (by_person.rank(method="first") - 0.5) / by_person.transform("size")
    values = pd.DataFrame({"rt": trials["rt"], "accuracy": correctness(trials)})
    cells = values.groupby([trials["participant"], (place * bins).astype(int).rename("bin")]).mean()
    return cells.groupby("bin").mean()
