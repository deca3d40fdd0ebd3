"""Chooses the conditions by which a report splits the trials."""

import numpy as np
import pandas as pd

from pixeldrift.analysis.behaviour import congruency
from pixeldrift.analysis.predictive import ALL
from pixeldrift.model.prediction import Prediction
from pixeldrift.stimuli.dot_movies import DotMovies
from pixeldrift.trials.factors import natural_order
from pixeldrift.trials.options import column_for
from pixeldrift.trials.trials import Trials

_MOST_LEVELS = 12


def choose_conditions(trials: Trials, prediction: Prediction) -> tuple[str, pd.Series]:
    """What the conditions are, and the condition of each predicted trial, indexed by its row in the table.

    The first of these with 2 to 12 levels is used: congruency, coherence, a formula's column, the image, the model's
    own idea of difficulty, and the target.
    """
    rows, spec, columns = prediction.rows, prediction.spec, trials.columns
    data = trials.frame.iloc[rows]

    def levels(column: str) -> pd.Categorical:
        values = columns.labels(column)[rows]
        distinct = set(values)
        if len(distinct) > _MOST_LEVELS:
            return pd.Categorical([None] * len(values))
        return pd.Categorical(values, sorted(distinct, key=lambda label: natural_order([label])))

    candidates = [("congruency", pd.Categorical(congruency(data)))]
    if isinstance(trials.stimuli, DotMovies):
        coherence = abs(columns.parse("coherence")[0][rows])
        candidates += [("coherence", levels("coherence")), ("coherence", pd.qcut(coherence, 4, duplicates="drop"))]
    for variable in spec.variables.values():
        candidates.append((variable.column, levels(variable.column)))
        if not variable.levels:
            candidates.append((variable.column, pd.qcut(columns.parse(variable.column)[0][rows], 4, duplicates="drop")))
    if spec.canvas:
        if column := column_for(columns, trials.options, "image"):
            candidates.append(("image", levels(column)))
        best, second = prediction.distribution().offered_drift(-np.inf).topk(2).values.T.numpy()
        rank = pd.Series(best - second).groupby(data["participant"].to_numpy()).rank(pct=True)
        thirds = pd.cut(rank.to_numpy(), [0, 1 / 3, 2 / 3, 1], labels=["hard", "medium", "easy"])
        candidates.append(("difficulty, which is the model's lead of the highest drift over the next", thirds))
    candidates.append(("target", pd.Categorical(data["target"])))
    for name, values in candidates:
        if 2 <= len(values.remove_unused_categories().categories) <= _MOST_LEVELS:
            return name, pd.Series(values.rename_categories(str), rows)
    return "nothing, as the table names no conditions", pd.Series(pd.Categorical(np.full(len(rows), ALL)), rows)
