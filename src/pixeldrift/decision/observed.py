"""The distribution of the trials that are kept: a decision model inside an RT window, mixed with lapses.

The decision model is conditioned on a response between `low` and `high`, which accounts both for the
RT cut-offs and for trials that never end. With probability `lapse` a trial is instead uniform over the
window and over the responses. The density, the choice probabilities and the sampler all describe this
one distribution.
"""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from pixeldrift.decision.base import DecisionModel, Parameters
from pixeldrift.decision.normal import log_difference
from pixeldrift.decision.overlap import overlapped

_REJECTION_ROUNDS = 20


@final
@dataclass(frozen=True)
class Observed:
    """One distribution per trial. `drift` is (..., K); the other tensors broadcast against (...)."""

    model: DecisionModel
    drift: Tensor
    parameters: Parameters
    lapse: Tensor
    low: Tensor
    high: Tensor

    def _log_survival_at_edges(self) -> tuple[Tensor, Tensor]:
        shape = self.drift.shape[:-1]
        edges = torch.stack([self.low.expand(shape), self.high.expand(shape)])
        at_low, at_high = self.model.log_survival(edges, self.drift, self.parameters)
        return at_low, at_high

    def log_mass(self) -> Tensor:
        """Log probability that the decision model responds inside the window."""
        return log_difference(*self._log_survival_at_edges())

    def log_density(self, rt: Tensor, response: Tensor) -> Tensor:
        """Log density per second of trials that lie inside the window."""
        mass, joint = overlapped(
            self.log_mass, lambda: self.model.log_density(rt, response, self.drift, self.parameters)
        )
        guessed = self.lapse / ((self.high - self.low) * self.drift.shape[-1])
        return torch.logaddexp(torch.log1p(-self.lapse) + joint - mass, guessed.log())

    def choice_probabilities(self) -> Tensor:
        """Probability (..., K) of each response."""
        decided = self.model.choice_probabilities(self.low, self.high, self.drift, self.parameters)
        lapse = self.lapse[..., None]
        return (1 - lapse) * decided + lapse / self.drift.shape[-1]

    def select(self, rows: Tensor | slice) -> "Observed":
        """The distributions of some trials. `drift` must be (trials, K)."""

        def pick(values: Tensor) -> Tensor:
            return values.expand(len(self.drift))[rows]

        parameters = {name: pick(values) for name, values in self.parameters.items()}
        return Observed(self.model, self.drift[rows], parameters, *map(pick, (self.lapse, self.low, self.high)))

    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw (rt, response) once per trial. `drift` must be (trials, K)."""
        count, choices = self.drift.shape
        chance, position = torch.rand(2, count, generator=generator, dtype=self.drift.dtype)
        rt = self.low + position * (self.high - self.low)
        response = torch.randint(choices, (count,), generator=generator)
        waiting = (chance >= self.lapse).nonzero()[:, 0]
        for _ in range(_REJECTION_ROUNDS):
            part = self.select(waiting)
            rt[waiting], response[waiting] = self.model.sample(part.drift, part.parameters, generator)
            waiting = waiting[(rt[waiting] < part.low) | (rt[waiting] > part.high)]
            if not len(waiting):
                return rt, response
        rt[waiting], response[waiting] = self.select(waiting)._sample_by_inversion(generator)
        return rt, response

    def _sample_by_inversion(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Slower than rejection, but it ends however little of the model's mass is in the window."""
        at_low, at_high = self._log_survival_at_edges()
        share = torch.empty_like(at_low).uniform_(generator=generator)
        goal = at_low + torch.log1p(share * torch.expm1(at_high - at_low))
        early, late = self.low, self.high
        for _ in range(24):
            rt = (early + late) / 2
            later = self.model.log_survival(rt, self.drift, self.parameters) > goal
            early, late = torch.where(later, rt, early), torch.where(later, late, rt)
        responses = torch.arange(self.drift.shape[-1])[:, None]
        density = self.model.log_density(rt, responses, self.drift, self.parameters)
        return rt, torch.multinomial(density.softmax(0).T, 1, generator=generator)[:, 0]
