"""People's trials in order, with the decision model in which nothing changes."""

from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd

from pixeldrift.learning.fitting.replay import typical_level
from pixeldrift.learning.fitting.terms import Term
from pixeldrift.model.building import build_spec
from pixeldrift.model.settings import Settings
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors, tensors_of
from pixeldrift.reading.read import read_trials
from pixeldrift.trials.splits import SPLITS

CHANGE = {"drift": 1.0, "gain": 0.25, "caution": 0.25, "t0": 0.25}
"""The size of a large change in each parameter, on its link's scale. The priors on terms in time follow from it."""

POOLS = ["positive_pool", "negative_pool"]

_LEVEL_STEP = 0.04  # in log level. Trials of one level share their work, and a staircase makes hundreds of levels


@final
@dataclass(frozen=True)
class Learners:
    """`frame` and `trials` have the modelled trials, person by person.

    Attributes:
        spec: The model with only intercepts.
        frame: `participant`, `trial` (from 1), `sitting` (from 0), `level` and `POOLS`.
        typical: The size of level that is 1 in `frame`.
        watched: Whether the pools are responses to movies, and not the level's two sides.
    """

    spec: Spec
    trials: TrialTensors
    frame: pd.DataFrame
    typical: float
    watched: bool

    @staticmethod
    def of(table: pd.DataFrame, decision: str, rt_range: tuple[float, float] | None = None) -> "Learners":
        """From `participant`, `trial`, `sitting`, `level`, `choice`, and perhaps `rt` and `POOLS`."""
        table = table.iloc[np.argsort(pd.factorize(table["participant"])[0], kind="stable")]
        # With no target in the table, a change in the drifts can favour one response.
        read = table.filter(["participant", "trial", "rt"]).assign(response=table["choice"] * 1)
        trials = read_trials(read, rt_range=rt_range)
        spec, rows = build_spec(trials, Settings("none", decision, fix={"sv": 0}), strict=False), trials.rows(*SPLITS)
        frame, watched = table.iloc[rows].reset_index(drop=True), POOLS[0] in table
        level = frame["level"].to_numpy() / (typical := typical_level(frame["level"].to_numpy()))
        if len(np.unique(level)) > 50:
            level = np.sign(level) * np.exp(_LEVEL_STEP * np.round(np.log(abs(level).clip(1e-6)) / _LEVEL_STEP))
        pools = frame[POOLS].to_numpy(float) if watched else np.maximum([level, -level], 0).T
        frame["level"], frame[POOLS] = level, pools / (typical_level(pools) if watched else 1)
        return Learners(spec, tensors_of(trials, spec)[rows], frame, typical, watched)

    def stimulus_terms(self, pools: bool = False) -> list[Term]:
        """The drift's response to the level, and with `pools` to the movies. `level` is its slope between ±1.

        Without the bend, a curved response to the level would pass for a change as a staircase falls.
        """
        level = self.frame["level"].to_numpy()
        columns, sizes = {"level": level}, len(np.unique(abs(level)))
        columns |= {"size": abs(level)} if sizes > 1 else {}
        columns |= {"bend": np.sign(level) * abs(level) ** 0.5 - level} if sizes > 2 else {}
        columns |= {name: self.frame[name].to_numpy() for name in POOLS if pools and self.watched}
        return [Term("drift", name, values, 4.0, 1.0 if name == "level" else 0.5) for name, values in columns.items()]
