"""The likelihood of some trials, laid out so that inference can evaluate it thousands of times."""

from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pixeldrift.model.regression import Regression
from pixeldrift.model.tensors import TrialTensors


def distinct_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The first of each distinct row, in their order, and which of those each row equals."""
    flat = np.ascontiguousarray(rows.numpy() + 0.0)  # which makes -0.0 into 0.0
    which = pd.factorize(flat.view(f"V{flat.shape[1] * flat.itemsize}").ravel().astype(object))[0]
    return torch.tensor(np.unique(which, return_index=True)[1]), torch.tensor(which)


@final
@dataclass(frozen=True)
class Likelihood:
    """Trials that share a person and a row of the design are one *condition*, whose parameters are worked out once.

    A trial with samples is a condition of its own.

    Attributes:
        entries: (entries, conditions): see `Regression`.
        owner, low, high, offered, samples: Each condition's person, RT window, responses on offer and samples.
        condition, rt, response, weight: Each trial's. A trial counts `weight` times.
    """

    regression: Regression
    entries: Tensor
    owner: Tensor
    low: Tensor
    high: Tensor
    offered: Tensor
    samples: Tensor
    condition: Tensor
    rt: Tensor
    response: Tensor
    weight: Tensor

    @staticmethod
    def of(
        regression: Regression, trials: TrialTensors, evidence: Tensor | None, weight: Tensor | None = None
    ) -> "Likelihood":
        entries = regression.entries(trials, evidence)
        offers = [trials.offered.T] if regression.spec.offered else []
        alone = [torch.arange(len(trials))[None]] if regression.spec.samples else []
        first, condition = distinct_rows(torch.cat([trials.person[None], entries, *offers, *alone]).T)
        conditions = (
            entries[:, first],
            trials.person[first],
            trials.low[first],
            trials.high[first],
            trials.offered[first],
            trials.samples[first],
        )
        weight = torch.ones_like(trials.rt) if weight is None else weight
        return Likelihood(regression, *conditions, condition, trials.rt, trials.response, weight)

    @cached_property
    def person(self) -> Tensor:
        return self.owner[self.condition]

    @property
    def cost(self) -> float:
        """Roughly, the time and the memory that a trial takes, if one with two responses takes 1."""
        each, shared = self.regression.spec.model.cost
        return each * len(self.regression.spec.labels) / 2 + shared * len(self.owner) / max(1, len(self.rt))

    def _settings(self, conditions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.low[conditions], self.high[conditions], self.offered[conditions], self.samples[conditions]

    def subset(self, rows: Tensor, weight: Tensor) -> "Likelihood":
        kept, condition = self.condition[rows].unique(return_inverse=True)
        conditions = self.entries[:, kept], self.owner[kept], *self._settings(kept)
        return Likelihood(self.regression, *conditions, condition, self.rt[rows], self.response[rows], weight)

    def copies(self, people: Tensor) -> "Likelihood":
        """The trials of some people, who are numbered in this order. Each may come more than once."""
        own = self.person.argsort(stable=True).split(self.person.bincount().tolist())
        rows = torch.cat([people[:0], *(own[person] for person in people.tolist())])
        copy, count = torch.repeat_interleave(self.person.bincount()[people]), len(self.owner)
        pairs, condition = (copy * count + self.condition[rows]).unique(return_inverse=True)
        kept = pairs % count
        conditions = self.entries[:, kept], pairs // count, *self._settings(kept)
        return Likelihood(
            self.regression, *conditions, condition, self.rt[rows], self.response[rows], self.weight[rows]
        )

    def log_lik(self, coefficients: Tensor) -> Tensor:
        """(draws, trials), from each person's coefficients (draws, people, coefficients)."""
        own = coefficients.permute(2, 0, 1)
        return self._log_lik(own.gather(2, self.owner.expand(*own.shape[:2], -1)), slice(None), self.condition)

    def log_lik_by_trial(self, coefficients: Tensor) -> Tensor:
        """(trials), from coefficients (trials, coefficients) of each trial's own."""
        return self._log_lik(coefficients.T[:, None], self.condition, None)[0]

    def _log_lik(self, coefficients: Tensor, columns: Tensor | slice, condition: Tensor | None) -> Tensor:
        predictors = self.regression.predictors(coefficients, self.entries[:, columns])
        parameters = self.regression.parameters_of(predictors, self.offered[columns])
        distribution = self.regression.distribution(
            parameters, self.low[columns], self.high[columns], self.samples[columns]
        )
        return distribution.log_density(self.rt, self.response, condition)
