"""The paper's decisive test as a prediction: the bias in the second test, from fits that have not seen it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pixeldrift.learning.fitting.pooled import pool
from pixeldrift.learning.fitting.replay import Replay
from pixeldrift.learning.fitting.search import Expansion
from pixeldrift.learning.fitting.terms import INTERVAL
from pixeldrift.learning.rules import RULES
from pixeldrift.learning.study.bias import detection
from pixeldrift.runs.summary import estimates

MEASURES = ("bias", "hit_difference", "criterion", "accuracy")

_REPEATS = 400


def predict_second_test(replay: Replay, before: Expansion, test: pd.DataFrame) -> pd.DataFrame:
    """For each rule, group and measure: the group's mean as `predicted` with an interval, and as `observed`.

    `before` is a search of the earlier trials. `test` has `group`, `person`, `trial` (from 0), `side` and `choice`.
    `log_lik` is the mean log probability that the rule gave to the group's choices in the test.
    """
    cells = test.groupby(["group", "person"], observed=True)
    groups = cells.size().index.get_level_values("group")
    stimulus = 2 * cells.ngroup().to_numpy() + (test["side"].to_numpy() < 0)
    sums = sparse.eye_array(2 * len(groups), dtype=np.float32, format="csc")[:, stimulus]
    trials, choice = np.bincount(stimulus, minlength=2 * len(groups))[:, None], test["choice"].to_numpy()

    def means(choices: NDArray[np.bool_]) -> pd.DataFrame:
        """A row for each measure and group, and a column for each repeat of the choices (trials, repeats)."""
        yes, total = np.broadcast_arrays(sums @ choices.astype(np.float32), trials)
        found = detection(yes[::2], total[::2], (total - yes)[1::2], total[1::2])
        found["hit_difference"] = found["hit_positive"] - found["hit_negative"]
        by_group = {name: pd.DataFrame(found[name], groups).groupby(level=0, observed=True).mean() for name in MEASURES}
        return pd.concat(by_group, names=["measure"])

    observed, rng, tables = means(choice[:, None])[0], np.random.default_rng(0), {}
    for rule in RULES:
        fit = pool(replay, before, rule, rounds=2)
        cases = fit.expansion.cases.copy()
        cases["trials"] = replay.lengths
        p = replay.probability(fit.expansion.parameters, cases)[test["person"], test["trial"]]
        table = estimates(means(rng.random((len(p), _REPEATS), np.float32) < p[:, None]).to_numpy(), INTERVAL)
        table = table.rename(columns={"estimate": "predicted"}).set_index(observed.index).assign(observed=observed)
        log_lik = pd.Series(np.log(np.where(choice, p, 1 - p)), test.index, name="log_lik")
        tables[rule] = table.join(log_lik.groupby(test["group"], observed=True).mean(), on="group")
    return pd.concat(tables, names=["rule"]).reset_index()
