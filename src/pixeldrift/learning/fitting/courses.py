"""Smooth time courses of the sensitivity, the criterion, caution and t0, for each person and for the group.

A course is a sum of cosines in time, of which the k-th has a prior SD in proportion to 1 / k. That is a random walk
with its fastest wiggles left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from pixeldrift.learning.fitting.learners import CHANGE, Learners
from pixeldrift.learning.fitting.quadratic import Quadratic, is_nearly_quadratic
from pixeldrift.learning.fitting.terms import INTERVAL, Fitted, Term, draw, fit_mode, people_and_group, with_terms
from pixeldrift.model.spec import POPULATION, Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.progress import Progress
from pixeldrift.psychometrics.scoring import Floats
from pixeldrift.runs.summary import estimates

COURSES = {"sensitivity": "drift", "criterion": "drift", "caution": "caution", "t0": "t0"}
"""The parameter that each is a part of."""

_MOST_ALONE, _MOST_IN_A_GROUP = 240, 20  # cosines, over all courses
_TRIALS_A_COSINE = 75
_EARLY = 0.6  # a power of time, which spends more of a group's few cosines on the start, where most is learned
_ADAPTATIONS = 2  # of a lone person's roughness
_MOST_PERIODS, _MOST_DRAWS = 12, 1000


@final
@dataclass(frozen=True)
class Courses:
    """Time is the share of everyone's trials that have a lower number, so it is not set by the longest learner."""

    learners: Learners

    @cached_property
    def names(self) -> list[str]:
        return list(COURSES)[: 4 if self.learners.spec.timed else 2]

    @cached_property
    def cosines(self) -> Floats:
        """(blocks, 1 + cosines): in each block of time, 1 and then each cosine."""
        counts = self.learners.frame["participant"].value_counts()
        most = _MOST_ALONE if len(counts) == 1 else _MOST_IN_A_GROUP
        count = max(2, int(min(counts.median() // _TRIALS_A_COSINE, most) // len(self.names)))
        blocks = max(24, 3 * count)
        return np.asarray(np.cos(np.pi * np.outer((np.arange(blocks) + 0.5) / blocks, np.arange(1 + count))))

    @cached_property
    def block(self) -> NDArray[np.intp]:
        """Each trial's."""
        rank = self.learners.frame["trial"].rank().to_numpy()
        time = ((rank - 0.5) / len(rank)) ** (_EARLY if len(self.learners.spec.windows) > 1 else 1)
        return np.asarray(time * len(self.cosines), np.intp)

    def model(self, rows: NDArray[np.intp], roughness: Mapping[str, float] | None = None) -> tuple[Spec, TrialTensors]:
        """For some rows. `roughness` is the prior SD of each course's first cosine, if not the usual one."""
        terms = [term._replace(values=term.values[rows]) for term in self.learners.stimulus_terms()]
        cosines = self.cosines[self.block[rows]]
        for name in self.names:
            factor = terms[0].values if name == "sensitivity" else 1
            sd = roughness[name] if roughness else CHANGE[COURSES[name]]
            terms += [
                Term(COURSES[name], f"{name}[{k}]", cosines[:, k] * factor, sd / k, sd / k / 3)
                for k in range(1, cosines.shape[1])
            ]
        return with_terms(self.learners.spec, self.learners.trials[rows], terms)

    def fit(self, rows: NDArray[np.intp] | None = None, start: Fitted | None = None) -> Fitted:
        """To some rows, or to all. A group learns how people differ in each cosine; a lone person, their roughness."""
        trials, frame = self.learners.trials, self.learners.frame
        seen = {name: getattr(trials, name).numpy() for name in ("person", "rt", "response")}
        same = frame[["level"]].assign(block=self.block, **seen)
        same = same if rows is None else same.iloc[rows]
        _, first, counts = np.unique(same.groupby(list(same)).ngroup(), return_index=True, return_counts=True)
        distinct, weight = same.index.to_numpy()[first], torch.tensor(counts, dtype=torch.float64)
        fit = fit_mode(*self.model(distinct), weight, start)
        for _ in range(_ADAPTATIONS * (fit.hierarchy.people == 1)):
            fit = fit_mode(*self.model(distinct, self._roughness(fit)), weight, fit)
        return fit

    def _roughness(self, fit: Fitted) -> dict[str, float]:
        """MacKay's step towards the most probable, with the usual roughness counted as one more cosine."""
        free, found = [own for own in fit.spec.coefficients if own.free], {}
        determined = 1 - fit.mode.coordinates.group_precision().inverse().diagonal() / fit.hierarchy.width**2
        for name in self.names:
            places = [place for place, own in enumerate(free) if own.term.startswith(f"{name}[")]
            k = torch.tensor([int(free[place].term[len(name) + 1 : -1]) for place in places])
            squares = (k * fit.mode.point.group[0, places]).square().sum() + CHANGE[COURSES[name]] ** 2
            found[name] = float((squares / (determined[places].sum() + 1)).sqrt())
        return found

    def draws(self, fit: Fitted, progress: Progress) -> tuple[dict[str, Floats], bool]:
        """Each course (draws, people and then any group, blocks), and whether the sampler converged."""
        quick = is_nearly_quadratic(fit.hierarchy, fit.likelihood)
        likelihood = Quadratic.at_mode(fit.likelihood, fit.mode) if quick else fit.likelihood
        found = draw(fit.hierarchy, likelihood, fit.mode.point, progress)
        coefficients = people_and_group(fit.hierarchy, found.draws)
        return self.values(fit.spec, coefficients[:: -(-len(coefficients) // _MOST_DRAWS)]), found.diagnostics.converged

    def values(self, spec: Spec, coefficients: Floats) -> dict[str, Floats]:
        """Each course (..., blocks) in its own units. Of two drifts, it is the positive response's lead."""
        found = {}
        for name in self.names:
            predictor = spec.model.aliases.get(COURSES[name], COURSES[name])
            terms = ["level" if name == "sensitivity" else "Intercept"]
            terms += [f"{name}[{k}]" for k in range(1, self.cosines.shape[1])]
            signs = [
                [(own.predictor == predictor and own.term == term) * (-1 if own.role == 0 else 1) for term in terms]
                for own in spec.coefficients
            ]
            course = coefficients @ (np.array(signs) @ self.cosines.T)
            found[name] = course if predictor == "drift" else np.exp(course)
        return found | {"sensitivity": found["sensitivity"] / self.learners.typical}

    def by_trial(self, draws: Mapping[str, Floats]) -> pd.DataFrame:
        """`participant`, `parameter`, `trial`, `estimate`, `lower` and `upper`, in each block that a person has."""
        frame, people = self.learners.frame, [*self.learners.spec.windows, POPULATION]
        cells = frame["trial"].groupby([self.learners.trials.person.numpy(), self.block]).mean()
        if len(people) > 2:
            cells = pd.concat([cells, pd.concat({len(people) - 1: frame["trial"].groupby(self.block).mean()})])
        person, block = (cells.index.get_level_values(level) for level in (0, 1))
        names = pd.DataFrame({"participant": np.array(people, object)[person], "trial": cells.to_numpy().round(1)})
        return _table(names, {name: own[:, person, block] for name, own in draws.items()})

    def by_period(self, draws: Mapping[str, Floats]) -> pd.DataFrame:
        """People's means in each `period`. `gain` is the sensitivity, as a share of the person's mean size of it."""
        frame, person = self.learners.frame, self.learners.trials.person.numpy()
        count = frame["sitting"].groupby(person).transform("max") + 1
        period = 1 + frame["sitting"] * np.minimum(count, _MOST_PERIODS) // count
        shares = pd.Series(self.block).groupby([person, period]).value_counts(normalize=True).unstack(fill_value=0)
        owner, labels = shares.index.get_level_values(0), frame["label"].groupby([person, period]).first()
        blocks, weights = shares.columns.to_numpy(int), shares.to_numpy()
        draws = {**draws, "gain": draws["sensitivity"] / abs(draws["sensitivity"]).mean(2, keepdims=True)}
        means = {
            name: np.hstack([own[:, who, blocks] @ weights[owner == who].T for who in owner.unique()])
            for name, own in draws.items()
        }
        names = {"participant": np.array(list(self.learners.spec.windows), object)[owner]}
        return _table(pd.DataFrame(names).assign(period=shares.index.get_level_values(1), label=labels.array), means)


def _table(names: pd.DataFrame, draws: Mapping[str, Floats]) -> pd.DataFrame:
    """From each parameter's draws (draws, rows of `names`), person by person."""
    table = pd.concat(names.join(estimates(own.T, INTERVAL)).assign(parameter=name) for name, own in draws.items())
    table.insert(1, "parameter", table.pop("parameter"))
    return table.iloc[np.argsort(pd.factorize(table["participant"])[0], kind="stable")]
