"""The distribution of the trials that are kept: a decision model mixed with lapses, in a window or up to a deadline.

A lapse is uniform over the responses on offer, and over the window if there is one. In each class the density, the
choice probabilities and the sampler all describe one distribution.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, final

import torch
from torch import Tensor

from pixeldrift.decision.base import OFFERED, DecisionModel, Parameters, TimedModel, only_offered, ranked
from pixeldrift.decision.normal import log_difference
from pixeldrift.decision.overlap import overlapped

OMITTED = -1
"""The response of a trial that had none by the deadline."""

_REJECTION_ROUNDS = 20


def _each(values: Tensor, condition: Tensor | None) -> Tensor:
    """Each trial's own value (..., trials), from that of each distribution."""
    return values if condition is None else values.gather(-1, condition.expand(*values.shape[:-1], -1))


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
    def log_density(self, rt: Tensor, response: Tensor, condition: Tensor | None = None) -> Tensor:
        """Log density per second of kept trials, or log probability where they have no RT.

        With `condition` (trials), each trial comes from the distribution at that place on the last axis of (...).
        What depends only on the parameters is then worked out once for each distribution.
        """

    @abstractmethod
    def outcomes(self) -> tuple[Tensor, Tensor]:
        """Each response's probability (..., K), and its mean RT if there are RTs. What they leave is an omission."""

    @abstractmethod
    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw (rt, response) once per trial. `drift` must be (trials, K)."""

    def choice_probabilities(self) -> Tensor:
        return self.outcomes()[0]

    def offered_drift(self, otherwise: float) -> Tensor:
        """`drift`, with another value for each response that is not on offer."""
        return only_offered(self.drift, self.parameters, otherwise)

    def select(self, rows: Tensor | slice) -> Self:
        """The distributions at some places on the last axis of (...)."""
        shape = self.drift.shape[:-1]
        parameters = {
            name: torch.atleast_1d(values).expand(*shape, -1)[..., rows, :] for name, values in self.parameters.items()
        }
        others = {
            name: values.expand(shape)[..., rows]
            for name, values in vars(self).items()
            if isinstance(values, Tensor) and name != "drift"
        }
        return replace(self, drift=self.drift[..., rows, :], parameters=parameters, **others)  # type: ignore[arg-type]

    @property
    def _solved(self) -> Self:
        """The same distributions, with a model that has no closed form solved once for all that is asked of it."""
        return self._solution or self

    @cached_property
    def _solution(self) -> Self | None:
        """None for a closed form: an object that held itself would keep its tensors until a garbage collection."""
        model, parameters = self.model.solved(self.drift, self.parameters)
        return None if model is self.model else replace(self, model=model, parameters=parameters)

    def _log_response(self, rt: Tensor, response: Tensor, condition: Tensor | None) -> Tensor:
        drift, parameters = self.drift, self._solved.parameters
        if condition is not None:
            drift = _each(drift.movedim(-1, 0), condition).movedim(0, -1)
            parameters = {
                name: _each(values.movedim(-1, 0), condition).movedim(0, -1) for name, values in parameters.items()
            }
        return self._solved.model.log_density(rt, response, drift, parameters)

    @property
    def _choices(self) -> Tensor | int:
        """How many responses (...) are on offer."""
        return self.parameters[OFFERED].sum(-1) if OFFERED in self.parameters else self.drift.shape[-1]

    def _if_offered(self, density: Tensor, response: Tensor, condition: Tensor | None) -> Tensor:
        if OFFERED not in self.parameters:
            return density
        offered = _each(self.parameters[OFFERED].movedim(-1, 0), condition).movedim(0, -1)
        return torch.where(ranked(offered, response)[0][..., 0] > 0, density, -torch.inf)

    def _guessed(self) -> Tensor:
        """The probability (..., K) of each response by a lapse."""
        return only_offered((self.lapse / self._choices)[..., None], self.parameters, 0)

    def _guess(self, generator: torch.Generator) -> Tensor:
        """Draw each trial's response, were it a lapse."""
        if OFFERED in self.parameters:
            return torch.multinomial(self.parameters[OFFERED].expand_as(self.drift), 1, generator=generator)[:, 0]
        return torch.randint(self.drift.shape[1], self.drift.shape[:1], generator=generator)


@final
@dataclass(frozen=True)
class Untimed(Observed):
    """Responses alone."""

    def log_mass(self) -> Tensor:
        return torch.zeros_like(self.drift[..., 0])

    def log_density(self, rt: Tensor, response: Tensor, condition: Tensor | None = None) -> Tensor:
        decides, guessed = torch.log1p(-self.lapse), (self.lapse / self._choices).log()
        decided = self._log_response(rt, response, condition) + _each(decides, condition)
        return self._if_offered(torch.logaddexp(decided, _each(guessed, condition)), response, condition)

    def outcomes(self) -> tuple[Tensor, Tensor]:
        decided = self.model.log_densities(self.lapse * torch.nan, self.drift, self.parameters).exp()
        return (1 - self.lapse[..., None]) * decided + self._guessed(), decided * torch.nan

    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        rt, response = self.model.sample(self.drift, self.parameters, generator)
        guessed = torch.empty_like(rt).uniform_(generator=generator) < self.lapse
        return rt, torch.where(guessed, self._guess(generator), response)


@dataclass(frozen=True)
class _Timed(Observed):
    """If it is `open_ended`, the density of a response uses no evidence from after that response."""

    model: TimedModel
    low: Tensor
    high: Tensor
    open_ended: bool = field(default=False, kw_only=True)

    def _log_survival_at(self, rt: Tensor) -> Tensor:
        own = self._solved
        return own.model.log_survival(rt.expand(self.drift.shape[:-1]), self.drift, own.parameters)

    def _log_survival_at_edges(self) -> tuple[Tensor, Tensor]:
        if self.open_ended:  # each is solved only as far as it needs
            return self._log_survival_at(self.low), self._log_survival_at(self.high)
        shape = self.drift.shape[:-1]
        edges = torch.stack([self.low.expand(shape), self.high.expand(shape)])
        at_low, at_high = self._solved.model.log_survival(edges, self.drift, self._solved.parameters)
        return at_low, at_high

    def _log_with_guesses(self, joint: Tensor, mass: Tensor, response: Tensor, condition: Tensor | None) -> Tensor:
        """Mix the model's log density, which has this log `mass` on the kept trials, with that of a lapse."""
        guessed = self.lapse / ((self.high - self.low) * self._choices)
        decided = joint + _each(torch.log1p(-self.lapse) - mass, condition)
        return self._if_offered(torch.logaddexp(decided, _each(guessed.log(), condition)), response, condition)


@final
@dataclass(frozen=True)
class Windowed(_Timed):
    """Conditioned on a response between `low` and `high`, which covers the cut-offs and trials that never end.

    If it is `open_ended`, the density is not conditioned on `high`.
    """

    def log_mass(self) -> Tensor:
        if self.open_ended:
            return self._log_survival_at(self.low)
        return log_difference(*self._log_survival_at_edges())

    def log_density(self, rt: Tensor, response: Tensor, condition: Tensor | None = None) -> Tensor:
        mass, joint = overlapped(self._solved.log_mass, lambda: self._log_response(rt, response, condition))
        return self._log_with_guesses(joint, mass, response, condition)

    def outcomes(self) -> tuple[Tensor, Tensor]:
        chances, rt = self._solved.model.outcomes(self.low, self.high, self.drift, self._solved.parameters)
        guessed, middle = self._guessed(), (self.low + self.high)[..., None] / 2
        chances = (1 - self.lapse[..., None]) * chances + guessed
        return chances, rt + (middle - rt) * guessed / chances.clamp_min(1e-300)

    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        count = len(self.drift)
        chance, position = torch.rand(2, count, generator=generator, dtype=self.drift.dtype)
        rt = self.low + position * (self.high - self.low)
        response = self._guess(generator)
        waiting = (chance >= self.lapse).nonzero()[:, 0]
        for _ in range(_REJECTION_ROUNDS):
            part = self._solved.select(waiting)
            rt[waiting], response[waiting] = part.model.sample(part.drift, part.parameters, generator)
            waiting = waiting[(rt[waiting] < part.low) | (rt[waiting] > part.high)]
            if not len(waiting):
                return rt, response
        rt[waiting], response[waiting] = self._solved.select(waiting)._sample_by_inversion(generator)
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
        return rt, torch.multinomial(
            only_offered(density, self.parameters, -torch.inf).softmax(1), 1, generator=generator
        )[:, 0]


@final
@dataclass(frozen=True)
class Censored(_Timed):
    """`high` is a deadline. A trial is `OMITTED` if no decision comes by then or, with chance `omission`, anyway.

    Without that chance, a few trials on which the person looked away would have to be explained by a slow tail.
    If the first response is `withheld`, as in a go/no-go task, deciding on it is an omission too.
    """

    omission: Tensor
    withheld: bool = False

    def log_mass(self) -> Tensor:
        return self._log_survival_at(self.low)

    def log_density(self, rt: Tensor, response: Tensor, condition: Tensor | None = None) -> Tensor:
        """`rt` may be any time inside the window for an omitted trial."""
        if self.open_ended:
            return self._log_density_by_trial(rt, response, condition)
        edges, joint = overlapped(
            self._solved._log_survival_at_edges, lambda: self._log_response(rt, response.clamp_min(0), condition)
        )
        answered = self._log_answered(joint, edges[0], response, condition)
        return torch.where(response == OMITTED, _each(self._log_missed(*edges), condition), answered)

    def _log_answered(self, joint: Tensor, at_low: Tensor, response: Tensor, condition: Tensor | None) -> Tensor:
        attends = _each(torch.log1p(-self.omission), condition)
        return attends + self._log_with_guesses(joint, at_low, response, condition)

    def _log_missed(self, at_low: Tensor, at_high: Tensor) -> Tensor:
        silent = (at_high - at_low).exp()
        missed = (1 - self.lapse) * silent
        if self.withheld:
            own = self._solved
            share = own.model.choice_probabilities(self.low, self.high, self.drift, own.parameters)[..., 0]
            missed = missed + (1 - self.lapse) * (1 - silent) * share + self.lapse / self.drift.shape[-1]
        return torch.lerp(missed, torch.ones_like(missed), self.omission).log()

    def _log_density_by_trial(self, rt: Tensor, response: Tensor, condition: Tensor | None) -> Tensor:
        """The same for trials (trials), of which only the omitted ones are followed as far as the deadline."""
        joint = self._log_response(rt, response.clamp_min(0), condition)
        answered = self._log_answered(joint, self._log_survival_at(self.low), response, condition)
        if not len(rows := (response == OMITTED).nonzero()[:, 0]):
            return answered
        own = self.select(rows if condition is None else condition[rows])
        return answered.index_copy(-1, rows, own._log_missed(*own._log_survival_at_edges()))

    def _responding(self) -> tuple[Tensor, Windowed]:
        """The chance of a decision or a lapse by the deadline, and its distribution."""
        at_low, at_high = self._log_survival_at_edges()
        responds = self.lapse - (1 - self.lapse) * torch.expm1(at_high - at_low)
        guessed = self.lapse / responds.clamp_min(1e-300)
        return (1 - self.omission) * responds, Windowed(
            self._solved.model, self.drift, self._solved.parameters, guessed, self.low, self.high
        )

    def outcomes(self) -> tuple[Tensor, Tensor]:
        chance, given = self._responding()
        chances, rt = given.outcomes()
        seen = torch.arange(self.drift.shape[-1], device=chance.device) >= self.withheld
        return chance[..., None] * chances * seen, rt

    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        chance, given = self._responding()
        rt, response = given.sample(generator)
        omitted = (torch.empty_like(rt).uniform_(generator=generator) >= chance) | (response < self.withheld)
        return rt.masked_fill(omitted, torch.nan), response.masked_fill(omitted, OMITTED)
