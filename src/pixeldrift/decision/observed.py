"""The distribution of the trials that are kept: a decision model mixed with lapses, in a window or up to a deadline.

A lapse is uniform over the responses, and over the window if there is one. In each class the density, the
choice probabilities and the sampler all describe one distribution.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor

from pixeldrift.decision.base import DecisionModel, Parameters, TimedModel
from pixeldrift.decision.normal import log_difference
from pixeldrift.decision.overlap import overlapped

OMITTED = -1
"""The response of a trial that had none by the deadline."""

_REJECTION_ROUNDS = 20


@dataclass(frozen=True)
class Observed(ABC):
    """One distribution per trial. `drift` is (..., K); `lapse` and any later tensors broadcast against (...)."""

    model: DecisionModel
    drift: Tensor
    parameters: Parameters
    lapse: Tensor

    @abstractmethod
    def log_mass(self) -> Tensor:
        """Log probability, under the decision model, of a trial that would be kept."""

    @abstractmethod
    def log_density(self, rt: Tensor, response: Tensor) -> Tensor:
        """Log density per second of kept trials, or log probability where they have no RT."""

    @abstractmethod
    def choice_probabilities(self) -> Tensor:
        """Probability (..., K) of each response. What they leave is that of an omission."""

    @abstractmethod
    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw (rt, response) once per trial. `drift` must be (trials, K)."""

    def select(self, rows: Tensor | slice) -> Self:
        """The distributions of some trials. `drift` must be (trials, K)."""
        count = len(self.drift)
        parameters = {
            name: torch.atleast_2d(values).expand(count, -1)[rows] for name, values in self.parameters.items()
        }
        others = {
            name: values.expand(count)[rows]
            for name, values in vars(self).items()
            if isinstance(values, Tensor) and name != "drift"
        }
        return replace(self, drift=self.drift[rows], parameters=parameters, **others)  # type: ignore[arg-type]

    def _with_guesses(self, decided: Tensor) -> Tensor:
        lapse = self.lapse[..., None]
        return (1 - lapse) * decided + lapse / self.drift.shape[-1]


@final
@dataclass(frozen=True)
class Untimed(Observed):
    """Responses alone."""

    def log_mass(self) -> Tensor:
        return torch.zeros_like(self.drift[..., 0])

    def log_density(self, rt: Tensor, response: Tensor) -> Tensor:
        decided = self.model.log_density(rt, response, self.drift, self.parameters)
        return torch.logaddexp(torch.log1p(-self.lapse) + decided, (self.lapse / self.drift.shape[-1]).log())

    def choice_probabilities(self) -> Tensor:
        return self._with_guesses(self.model.log_densities(self.lapse * torch.nan, self.drift, self.parameters).exp())

    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        rt, response = self.model.sample(self.drift, self.parameters, generator)
        guessed = torch.empty_like(rt).uniform_(generator=generator) < self.lapse
        return rt, torch.where(guessed, torch.randint(self.drift.shape[1], rt.shape, generator=generator), response)


@dataclass(frozen=True)
class _Timed(Observed):
    model: TimedModel
    low: Tensor
    high: Tensor

    def _log_survival_at_edges(self) -> tuple[Tensor, Tensor]:
        shape = self.drift.shape[:-1]
        edges = torch.stack([self.low.expand(shape), self.high.expand(shape)])
        at_low, at_high = self.model.log_survival(edges, self.drift, self.parameters)
        return at_low, at_high

    def _log_response(self, rt: Tensor, response: Tensor) -> Tensor:
        return self.model.log_density(rt, response, self.drift, self.parameters)

    def _log_with_guesses(self, decided: Tensor) -> Tensor:
        guessed = self.lapse / ((self.high - self.low) * self.drift.shape[-1])
        return torch.logaddexp(torch.log1p(-self.lapse) + decided, guessed.log())


@final
@dataclass(frozen=True)
class Windowed(_Timed):
    """Conditioned on a response between `low` and `high`, which covers the cut-offs and trials that never end."""

    def log_mass(self) -> Tensor:
        return log_difference(*self._log_survival_at_edges())

    def log_density(self, rt: Tensor, response: Tensor) -> Tensor:
        mass, joint = overlapped(self.log_mass, lambda: self._log_response(rt, response))
        return self._log_with_guesses(joint - mass)

    def choice_probabilities(self) -> Tensor:
        return self._with_guesses(self.model.choice_probabilities(self.low, self.high, self.drift, self.parameters))

    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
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
        density = self.model.log_densities(rt, self.drift, self.parameters)
        return rt, torch.multinomial(density.softmax(1), 1, generator=generator)[:, 0]


@final
@dataclass(frozen=True)
class Censored(_Timed):
    """`high` is a deadline. A trial is `OMITTED` if no decision comes by then or, with chance `omission`, anyway.

    Without that chance, a few trials on which the person looked away would have to be explained by a slow tail.
    """

    omission: Tensor

    def log_mass(self) -> Tensor:
        return self._log_survival_at_edges()[0]

    def log_density(self, rt: Tensor, response: Tensor) -> Tensor:
        """`rt` may be any time inside the window for an omitted trial."""
        edges, joint = overlapped(self._log_survival_at_edges, lambda: self._log_response(rt, response.clamp_min(0)))
        attends = torch.log1p(-self.omission)
        missed = torch.logaddexp(attends + torch.log1p(-self.lapse) + edges[1] - edges[0], self.omission.log())
        return torch.where(response == OMITTED, missed, attends + self._log_with_guesses(joint - edges[0]))

    def _responding(self) -> tuple[Tensor, Windowed]:
        """The chance of a response, and its distribution."""
        at_low, at_high = self._log_survival_at_edges()
        responds = self.lapse - (1 - self.lapse) * torch.expm1(at_high - at_low)
        guessed = self.lapse / responds.clamp_min(1e-300)
        return (1 - self.omission) * responds, Windowed(
            self.model, self.drift, self.parameters, guessed, self.low, self.high
        )

    def choice_probabilities(self) -> Tensor:
        chance, given = self._responding()
        return chance[..., None] * given.choice_probabilities()

    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        chance, given = self._responding()
        rt, response = given.sample(generator)
        omitted = torch.empty_like(rt).uniform_(generator=generator) >= chance
        return rt.masked_fill(omitted, torch.nan), response.masked_fill(omitted, OMITTED)
