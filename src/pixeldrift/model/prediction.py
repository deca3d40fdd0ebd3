"""What a fitted model says about a table: drifts, likelihoods, choice probabilities and simulated trials."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import final

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.decision.base import KNOTS, OFFERED, PULSE, Parameters, only_offered
from pixeldrift.decision.observed import Observed
from pixeldrift.model.draws import Draws, mirrored_noise
from pixeldrift.model.likelihood import Likelihood
from pixeldrift.model.regression import Regression
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors

_CHUNK = 50_000  # trials
_AVERAGED_DRAWS, _NEW_PEOPLE = 200, 64


@final
@dataclass(frozen=True)
class Prediction:
    """A model's view of some trials, which are on the CPU and came from `rows` of a table.

    A trial is predicted by the posterior means of its parameters. For the `population` it is instead the average of
    the predictions for many new people, and `trials.person` only tells those people apart.
    """

    regression: Regression
    draws: Draws
    rows: NDArray[np.int64]
    trials: TrialTensors
    evidence: Tensor | None
    population: bool = False

    @property
    def spec(self) -> Spec:
        return self.regression.spec

    def images(self) -> pd.Series:
        """Which image each row shows."""
        return pd.Series(self.trials.image.numpy(), self.rows)

    def at(self, places: NDArray[np.int64]) -> "Prediction":
        evidence = None if self.evidence is None else self.evidence[places]
        return replace(self, rows=self.rows[places], trials=self.trials[places], evidence=evidence)

    def within(self, rows: NDArray[np.int64]) -> "Prediction":
        """The part that covers some rows of the table."""
        return self.at(np.flatnonzero(np.isin(self.rows, rows)))

    @cached_property
    def _conditions(self) -> Likelihood:
        trials = replace(self.trials, person=0 * self.trials.person) if self.population else self.trials
        return Likelihood.of(self.regression, trials, self.evidence)

    def _parameters(self, people: Tensor) -> Iterator[Parameters]:
        """Each condition's (draws, conditions, 1 or K), a few of the draws (draws, people, coefficients) at a time."""
        conditions = self._conditions
        for part in people.split(max(1, _CHUNK // max(1, len(conditions.owner)))):
            own = part[:, conditions.owner].permute(2, 0, 1)
            yield self.regression.parameters_of(self.regression.predictors(own, conditions.entries), conditions.offered)

    @cached_property
    def _people(self) -> Tensor:
        if not self.population:
            return self.draws.thinned(_AVERAGED_DRAWS).people()
        draws = self.draws[torch.linspace(0, len(self.draws) - 1, _NEW_PEOPLE).long()]
        return draws.new_people(mirrored_noise(_NEW_PEOPLE // 2, len(draws.varying))[:, None])

    @cached_property
    def _mean(self) -> Observed:
        """Each condition's distribution at the means of its parameters, on their natural scales."""
        sums: Parameters = {}
        for part in self._parameters(self._people):
            sums = {name: sums.get(name, 0) + values.sum(0) for name, values in part.items()}
        means = {name: total / len(self._people) for name, total in sums.items()}
        return self.regression.distribution(
            means, self._conditions.low, self._conditions.high, self._conditions.samples
        )

    def _mixture(self) -> Iterator[Observed]:
        """The distributions of the conditions whose average is the prediction."""
        if not self.population:
            yield self._mean
            return
        for person in self._people.split(1):
            parameters = {name: values[0] for name, values in next(self._parameters(person)).items()}
            yield self.regression.distribution(
                parameters, self._conditions.low, self._conditions.high, self._conditions.samples
            )

    def distribution(self) -> Observed:
        """Each trial's, at the means of its parameters."""
        return self._mean.select(self._conditions.condition)

    def log_lik(self) -> NDArray[np.float64]:
        """Log density per second. Every trial must have a response inside its window."""
        rt, response, condition = self.trials.rt, self.trials.response, self._conditions.condition
        each = torch.stack([part.log_density(rt, response, condition) for part in self._mixture()])
        return (each.logsumexp(0) - float(np.log(len(each)))).numpy()

    def outcomes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each response's probability (trials, K), and the mean RT (trials) of a response. It is NaN without RTs."""
        parts = torch.arange(len(self._conditions.owner)).split(256)  # each expands to many quadrature nodes
        each = [torch.cat([torch.stack(own.select(part).outcomes()) for part in parts], 1) for own in self._mixture()]
        chances, rt = torch.stack(each, 1)
        mean_rt, condition = (chances * rt).sum((0, 2)) / chances.sum((0, 2)), self._conditions.condition
        return chances.mean(0)[condition].numpy(), mean_rt[condition].numpy()

    def simulate(self, repeats: int, generator: torch.Generator) -> pd.DataFrame:
        """`rt` and `response` for each trial and repeat, indexed by the table's rows. An omission has neither.

        Each repeat takes one draw from the posterior and, for the population, new people.
        """
        trials, count, draws = self.trials, len(self.rows), self.draws
        chosen = (
            torch.randint(len(draws), (repeats,), generator=generator)
            if len(draws) > 1
            else torch.zeros(repeats, dtype=torch.long)
        )
        people, person = trials.person.unique(return_inverse=True)
        entries, drawn = self.regression.entries(trials, self.evidence), []
        if self.population:
            noise = torch.randn(repeats, len(people), len(draws.varying), generator=generator, dtype=entries.dtype)
            coefficients = draws[chosen].new_people(noise)
        else:
            coefficients = replace(draws, effects=draws.effects[:, people])[chosen].people()
        for part in torch.arange(count * repeats).split(_CHUNK * 100 // max(100, trials.samples[:1].numel())):
            row = part % count
            predictors = self.regression.predictors(
                coefficients[part // count, person[row]].T[:, None], entries[:, row]
            )
            parameters = self.regression.parameters_of(predictors[:, 0], trials.offered[row])
            drawn.append(
                self.regression.distribution(parameters, trials.low[row], trials.high[row], trials.samples[row]).sample(
                    generator
                )
            )
        rt, response = map(torch.cat, zip(*drawn, strict=True))
        labels, index = np.array([*self.spec.labels, ""], dtype=object)[response.numpy()], np.tile(self.rows, repeats)
        return pd.DataFrame({"rt": rt.numpy(), "response": pd.Series(labels, index, dtype=object)}, index=index)

    def replay(self, frame: pd.DataFrame, count: int, seed: int = 0) -> pd.DataFrame:
        """At least `count` simulated trials, as whole repeats of these rows of `frame`, which `row` names."""
        drawn = self.simulate(-(-count // len(self.rows)), torch.Generator().manual_seed(seed))
        simulated = frame.loc[drawn.index].assign(
            rt=drawn["rt"].array, response=drawn["response"].array, row=drawn.index
        )
        return simulated.reset_index(drop=True)

    def columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`log_lik`, the drifts, the probabilities, any starts and `mean_rt`, for these rows of a `Trials.frame`."""
        spec, (chances, mean_rt), distribution = self.spec, self.outcomes(), self.distribution()
        known = frame["rt"].notna() | frame["omitted"] if spec.timed else frame["response"] != ""
        scored = ((frame["reason"] == "") & known).to_numpy()[self.rows]
        values = pd.DataFrame({"log_lik": np.nan}, self.rows)
        if scored.any():
            values.loc[scored, "log_lik"] = self.at(np.flatnonzero(scored)).log_lik()
        values[[f"drift_{label}" for label in spec.labels]] = distribution.offered_drift(np.nan).numpy()
        values[[f"p_{label}" for label in spec.responses]] = chances[:, spec.withheld :]
        if spec.deadline:
            values["p_omission"] = 1 - chances.sum(1)
        for name, own in distribution.parameters.items() if spec.readout and spec.readout.channels > 1 else ():
            if own.shape[1] > 1 and name not in (KNOTS, OFFERED, PULSE):
                own = only_offered(own, distribution.parameters, np.nan)
                values[[f"{name}_{label}" for label in spec.labels]] = own.numpy()
            elif name == "z":
                values[name] = own[:, 0].numpy()
        return values.assign(mean_rt=mean_rt) if spec.timed else values
