"""A model whose encoder is trained: the columns that it supplies, and how it came to be."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.inference.coordinates import Point
from pixeldrift.inference.mode import Mode, find_mode
from pixeldrift.model.hierarchy import Hierarchy
from pixeldrift.model.likelihood import Likelihood
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.regression import Regression
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.training.descent.loop import History
from pixeldrift.training.descent.recipes import Recipe
from pixeldrift.training.leakage import Leakage
from pixeldrift.training.network import Network


@final
class Problem:
    """A model's two halves, on the CPU."""

    def __init__(self, spec: Spec) -> None:
        self.regression, self.hierarchy = Regression(spec), Hierarchy(spec)

    def mode(
        self, trials: TrialTensors, evidence: Tensor | None, weight: Tensor | None = None, start: Point | None = None
    ) -> Mode:
        likelihood = Likelihood.of(self.regression, trials, evidence, weight)
        return find_mode(self.hierarchy, likelihood, start or Point(*self.hierarchy.start(trials)))

    def extend(self, simpler: "Problem", point: Point) -> Point:
        """A point of a model that lacks some of this one's fixed effects, with 0 for those."""
        known, wanted = (
            [own.name for own in problem.regression.spec.coefficients if own.free] for problem in (simpler, self)
        )
        fixed = point.group.new_zeros(1, len(wanted))
        fixed[:, torch.tensor(np.isin(wanted, known))] = point.group[:, : len(known)]
        return Point(torch.cat([fixed, point.group[:, len(known) :]], 1), point.people)

    def predict(self, point: Point, table: TrialTensors, evidence: Tensor | None) -> Prediction:
        """Every row of a table that describes a trial. `evidence` has a row for each of those."""
        rows = table.described()
        return Prediction(self.regression, self.hierarchy.draws(*point), rows, table[rows], evidence)

    def slopes(self, point: Point, trials: TrialTensors, evidence: Tensor) -> Tensor:
        """The derivative of each trial's log-likelihood by its evidence."""
        probe = evidence.clone().requires_grad_()
        return torch.autograd.grad(self.regression.log_lik(self._own(point, trials), trials, probe).sum(), probe)[0]

    def slopes_by_predictor(self, trials: TrialTensors, evidence: Tensor) -> dict[str, Tensor]:
        """The same derivative (trials, 1 or K) by each kind of linear predictor, at these trials' mode."""
        regression, point = self.regression, self.mode(trials, evidence).point
        probe = regression.predictors(self._own(point, trials), regression.entries(trials, evidence)).requires_grad_()
        slopes = torch.autograd.grad(regression.log_lik_at(probe, trials).sum(), probe)[0][:, 0]
        return {name: slopes[places].T for name, places in regression.places.items()}

    def _own(self, point: Point, trials: TrialTensors) -> Tensor:
        return self.hierarchy.coefficients(*point)[:, trials.person].permute(2, 0, 1)


@final
@dataclass(frozen=True)
class Training:
    """How an encoder was trained. One that learned from behaviour has a recipe and a history.

    Attributes:
        method, description: In a word, and in a few sentences.
        start, tries: The restart from whose weights it began, and how many tries it is the best of.
        earlier: The histories of the tries that it carried on from.
    """

    method: str | None = None
    description: str = ""
    recipe: Recipe | None = None
    history: History | None = None
    leakage: Leakage | None = None
    start: int = 0
    tries: int = 1
    earlier: Sequence[History] = ()

    def record(self) -> dict[str, Any]:
        """Its entries in run.json."""
        fields = asdict(self)
        return {
            "route": fields.pop("method"),
            "story": fields.pop("description"),
            "attempts": fields.pop("tries"),
            **fields,
        }


@final
@dataclass(frozen=True)
class Encoded:
    """A model with its columns, ready to sample.

    Attributes:
        held_out: The table as predicted at `mode`, to which no test trial has contributed.
        fitting: For the same rows, the evidence to fit with, in which no trial's own response has a part.
        weight: How much each of them counts.
        samples: The same as `fitting`, for an encoder that gives samples.
    """

    problem: Problem
    mode: Point
    held_out: Prediction
    fitting: Tensor | None = None
    weight: Tensor | None = None
    network: Network | None = None
    training: Training = Training()
    samples: Tensor | None = None

    @staticmethod
    def with_fixed_columns(
        spec: Spec, table: TrialTensors, fitted: NDArray[np.int64], evidence: Tensor | None = None
    ) -> "Encoded":
        """For columns that owe nothing to behaviour. The mode is that of the `fitted` rows of the table."""
        problem = Problem(spec)
        own = None if evidence is None else evidence[np.searchsorted(table.described(), fitted)]
        mode = problem.mode(table[fitted], own).point
        return Encoded(problem, mode, problem.predict(mode, table, evidence), evidence)

    def unbiased(self) -> Prediction:
        """`held_out`, with the evidence to fit with."""
        trials = self.held_out.trials if self.samples is None else replace(self.held_out.trials, samples=self.samples)
        return replace(self.held_out, trials=trials, evidence=self.fitting)

    def likelihood(self, rows: NDArray[np.int64]) -> Likelihood:
        own = self.unbiased().within(rows)
        weight = None if self.weight is None else self.weight[torch.tensor(np.isin(self.held_out.rows, rows))]
        return Likelihood.of(self.problem.regression, own.trials, own.evidence, weight)
