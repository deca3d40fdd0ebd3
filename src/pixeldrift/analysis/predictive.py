"""Sets summaries of the data beside those of many data sets that a model simulated on the same trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.analysis.behaviour import QUANTILES, congruency
from pixeldrift.model.spec import POPULATION

Floats = NDArray[np.float64]

ALL = "all trials"
LEVELS = (*QUANTILES, 0.99)
RT_QUANTILES = [f"rt_{level:g}" for level in LEVELS]
ACCURACY_BY_RT = [f"accuracy_in_rt_fifth_{place}" for place in range(1, 6)]
_REACH = 1.645  # SDs either side, in a 90% interval


class _Outcomes(NamedTuple):
    """Each is (data sets, trials), with NaN where a trial has none. `choice` is the response's place."""

    rt: Floats
    choice: Floats
    correct: Floats

    def at(self, trials: NDArray[np.intp]) -> "_Outcomes":
        return _Outcomes(*(own[:, trials] for own in self))


@final
@dataclass(frozen=True)
class Replicates:
    """Some trials, and whole simulated repeats of them.

    Attributes:
        data: As in `pixeldrift.analysis.behaviour`, with a categorical `condition`.
        simulated: The `rt` and `response` of one repeat after another.
        omits: Whether trials with no response are modelled.
    """

    data: pd.DataFrame
    simulated: pd.DataFrame
    labels: Sequence[str]
    omits: bool

    @property
    def count(self) -> int:
        return len(self.simulated) // len(self.data)

    @cached_property
    def table(self) -> pd.DataFrame:
        """By `participant`, `condition` and `measure`: the `data` with its `data_se`, and the `model`.

        That is the mean over the repeats, whose SD is `model_sd`. About 90% of them lie from `lower` to `upper`.
        With several people, the participant `population` is the mean over them.
        """
        found, counts = {}, {}
        for person, condition, trials in self._cells():
            for name, values in self._measures(trials, whole=condition == ALL):
                found[person, condition, name], counts[person, condition, name] = values, len(trials)
        sets = pd.DataFrame(list(found.values()), pd.MultiIndex.from_tuples(found))
        sets, trials_in = sets[sets[0].notna()], pd.Series(counts)
        if len(sets.index.unique(0)) > 1:
            means = pd.concat({POPULATION: sets.groupby(level=[1, 2], sort=False).mean()})
            trials_in = pd.concat([trials_in, pd.concat({POPULATION: trials_in.groupby(level=[1, 2]).sum()})])
            brief = (sets.index.get_level_values(1) == ALL) | sets.index.isin(["accuracy", "mean_rt"], level=2)
            sets = pd.concat([means, sets[brief]])
        model, resampled = sets.iloc[:, 1 : 1 + self.count], sets.iloc[:, 1 + self.count :]
        table = pd.DataFrame(
            {"trials": trials_in.reindex(sets.index), "data": sets[0], "data_se": resampled.std(axis=1)}
        )
        table = table.assign(model=model.mean(axis=1), model_sd=model.std(axis=1))
        table = table.rename_axis(["participant", "condition", "measure"]).reset_index()
        is_share = ~table["measure"].str.contains("^rt_|^mean_rt|^error_rt|_effect$")
        for name, side in [("lower", -1), ("upper", 1)]:
            end = table["model"] + side * _REACH * table["model_sd"]
            table[name] = end.mask(is_share, end.clip(0, 1))
        return table.round(6)

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The rows of the population or of the only person, by condition and measure."""
        rows: pd.DataFrame = self.table[self.table["participant"] == self.table["participant"].iloc[0]]
        return rows.set_index(["condition", "measure"])

    def of(self, measures: Sequence[str], condition: str = ALL) -> pd.DataFrame:
        """Those of the `overall` rows in one condition, by measure, that the data and the model both have."""
        rows = self.overall.reindex(pd.MultiIndex.from_product([[condition], measures])).droplevel(0)
        return rows.dropna(subset=["data", "model"])

    def by_person(self, measure: str) -> pd.DataFrame:
        """Each person's row for a measure over all of their trials."""
        table = self.table
        rows = table[(table["measure"] == measure) & (table["condition"] == ALL) & (table["participant"] != POPULATION)]
        return rows.set_index("participant")

    def misses(self, measure: str) -> Floats:
        """For a measure that is a mean over trials, each trial's value less the model's."""
        values = self._by_trial(measure, _Outcomes(*(own[: 1 + self.count] for own in self._outcomes)))
        return np.asarray(values[0] - _mean(values[1:].T))

    def densities(self, by: str, bins: int) -> pd.DataFrame:
        """By `participant` or `condition`, `outcome` and `rt`: the density per second in the `data` and the `model`."""
        rows, groups = [], self.data.groupby(by, observed=True, sort=by == "condition").indices
        for name, trials in groups.items():
            rt, _, correct = (own[: 1 + self.count] for own in self._outcomes.at(np.asarray(trials)))
            if np.isnan(seen := rt[0] if by == "participant" else self._outcomes.rt[0]).all():
                continue
            low, high = np.nanquantile(seen, [0.001, 0.995])
            margin = 0.06 * (high - low) + 0.001
            edges = np.linspace(max(0, low - margin), high + margin, bins + 1)
            for outcome, own in [("not an error", correct != 0), ("error", correct == 0)]:
                heights = [
                    np.histogram(rt[part][own[part]], edges)[0] / (rt[part].size * (edges[1] - edges[0]))
                    for part in (slice(1), slice(1, None))
                ]
                rows += [(name, outcome, *row) for row in zip((edges[1:] + edges[:-1]) / 2, *heights, strict=True)]
        return pd.DataFrame(rows, columns=[by, "outcome", "rt", "data", "model"]).round(5)

    @cached_property
    def _congruency(self) -> NDArray[np.object_]:
        return congruency(self.data).to_numpy(object)

    @cached_property
    def _outcomes(self) -> _Outcomes:
        """The data, the repeats, and as many resamplings of the data within each person's conditions."""
        data, labels = self.data, pd.Index(self.labels)

        def places(values: pd.Series) -> Floats:
            found = labels.get_indexer(pd.Index(values))
            return np.where(found < 0, np.nan, found).reshape(-1, len(data))

        rt = np.concatenate([own["rt"].to_numpy(float) for own in (data, self.simulated)]).reshape(-1, len(data))
        choice, target = (
            np.vstack([places(data["response"]), places(self.simulated["response"])]),
            places(data["target"]),
        )
        correct = np.where(np.isnan(choice) | (data["target"] == "").to_numpy(), np.nan, choice == target)
        keys = [data["participant"].to_numpy(), data["condition"].cat.codes.to_numpy(), self._congruency]
        cell = data.groupby(keys).ngroup().to_numpy()
        sizes = np.bincount(cell)
        picks = (sizes.cumsum() - sizes)[cell] + np.random.default_rng(0).integers(sizes[cell], size=rt[1:].shape)
        again = cell.argsort(kind="stable")[picks]
        return _Outcomes(*(np.vstack([own, own[0][again]]) for own in (rt, choice, correct)))

    def _cells(self) -> Iterator[tuple[str, str, NDArray[np.intp]]]:
        codes, names = self.data["condition"].cat.codes.to_numpy(), self.data["condition"].cat.categories
        apart = self.data["condition"].nunique() > 1
        for person, trials in self.data.groupby("participant", sort=False).indices.items():
            yield str(person), ALL, (own := np.asarray(trials))
            for code in np.unique(codes[own][codes[own] >= 0]) if apart else ():
                yield str(person), str(names[code]), own[codes[own] == code]

    def _by_trial(self, measure: str, own: _Outcomes) -> Floats:
        if measure == "accuracy":
            return own.correct
        if measure == "mean_rt":
            return np.where(own.correct == 0, np.nan, own.rt)
        if measure == "omissions":
            return np.isnan(own.choice).astype(float)
        return np.where(np.isnan(own.choice), np.nan, own.choice == self.labels.index(measure.removeprefix("share_")))

    def _measures(self, trials: NDArray[np.intp], whole: bool) -> Iterator[tuple[str, Floats]]:
        """Each measure of one person's trials, in every data set."""
        own = self._outcomes.at(trials)
        for name in ["accuracy", "mean_rt", *["omissions"] * self.omits, *(f"share_{label}" for label in self.labels)]:
            yield name, _mean(self._by_trial(name, own))
        order = own.rt.argsort(1)
        rt, correct = (np.take_along_axis(values, order, 1) for values in (own.rt, own.correct))
        yield from zip(RT_QUANTILES, _quantiles(rt, LEVELS), strict=True)
        yield "error_rt", _quantiles(np.sort(np.where(correct == 0, rt, np.nan)), [0.5])[0]
        fifth = (5 * (np.arange(len(trials)) + 0.5) / np.isfinite(rt).sum(1, keepdims=True).clip(0.01)).astype(int)
        yield from ((name, _mean(np.where(fifth == k, correct, np.nan))) for k, name in enumerate(ACCURACY_BY_RT))
        kinds = [self._congruency[trials] == kind for kind in ("congruent", "incongruent")]
        for name, measure, sign in [("rt_effect", "mean_rt", 1), ("accuracy_effect", "accuracy", -1)] if whole else ():
            agreeing, conflicting = (_mean(self._by_trial(measure, own)[:, kind]) for kind in kinds)
            yield name, sign * (conflicting - agreeing)


def _mean(values: Floats) -> Floats:
    """Of the numbers in each row, or NaN if it has none."""
    counts = np.isfinite(values).sum(1)
    return np.where(counts, np.nansum(values, 1) / counts.clip(1), np.nan)


def _quantiles(ordered: Floats, levels: Sequence[float]) -> Floats:
    """(levels, rows), from rows that are sorted with NaN last. NumPy's nanquantile would loop over the rows."""
    places = (np.isfinite(ordered).sum(1, keepdims=True) - 1).clip(0) * np.array(levels)
    below, above = (np.take_along_axis(ordered, own(places).astype(int), 1) for own in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (places % 1)).T
