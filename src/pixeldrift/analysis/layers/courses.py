"""What the target and the distractor contribute at each step of a recurrent encoder."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def drift_course(drift: Floats, signs: pd.DataFrame, congruency: pd.Series) -> pd.DataFrame:
    """`measure, feature, step, value`, from one person's drifts (trials, steps) towards the second response.

    `signs` has a `target` and a `distractor`, which are 1 where they favour that response, -1 where they favour the
    other, and else 0. The measure `drift` is the mean towards the target, by congruency. `contribution` is each
    one's coefficient in a regression on both. Without targets, the drift is towards the response that it favours.
    """
    side = signs["target"].to_numpy() if signs["target"].any() else np.sign(drift.sum(1))
    conditions = congruency.astype(object).fillna("").replace("", "all trials").to_numpy()
    parts = {"drift": pd.DataFrame(drift * side[:, None])[side != 0].groupby(conditions[side != 0]).mean()}
    varying = signs.loc[:, signs.nunique() > 1]
    design = np.column_stack([varying, np.ones(len(signs))])
    if np.linalg.matrix_rank(design) == design.shape[1]:
        parts["contribution"] = pd.DataFrame(np.linalg.lstsq(design, drift)[0][:-1], varying.columns)
    return _long(parts)


def information_course(states: Sequence[NDArray[np.floating]], labels: pd.DataFrame) -> pd.DataFrame:
    """The same for the units (images, units) at each step, on distinct images.

    `information` is the share of their variance that a column of `labels` explains, beyond what the others do.
    """

    def unexplained(names: Sequence[str]) -> Floats:
        design = np.column_stack([np.ones(len(labels)), *(pd.get_dummies(labels[name]) for name in names)])
        return np.array([np.square(own - design @ np.linalg.lstsq(design, own)[0]).sum() for own in states])

    names, total = [name for name in labels if labels[name].nunique() > 1], unexplained([]).clip(1e-12)
    least = unexplained(list(map(str, names)))
    shares = {name: (unexplained([str(own) for own in names if own != name]) - least) / total for name in names}
    return _long({"information": pd.DataFrame(shares, range(len(states))).T})


def _long(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """From a table (features, steps) for each measure. Steps count from 1."""
    wide = pd.concat(parts, names=["measure", "feature"]).rename(columns=lambda step: step + 1)
    return wide.reset_index().melt(["measure", "feature"], var_name="step").astype({"step": int})
