"""What inference needs from a model, and the one log posterior that it works on.

The unknowns are the group's parameters, as one unconstrained vector, and each person's random effects. Both have a
first axis of draws. Together they give each person's coefficients, on which alone that person's trials depend.
"""

from collections.abc import Iterator
from typing import Protocol, Self

import torch
from torch import Tensor

_CHUNK = 40_000  # trials times draws in one evaluation. More would not fit in a CPU's cache


class Prior(Protocol):
    """`pixeldrift.model.hierarchy.Hierarchy` documents these."""

    people: int
    sizes: list[int]
    free: Tensor
    varying: Tensor
    positive: Tensor
    centre: Tensor
    width: Tensor

    def fixed_effects(self, group: Tensor) -> Tensor: ...

    def covariance_root(self, group: Tensor) -> Tensor: ...

    def coefficients(self, group: Tensor, effects: Tensor) -> Tensor: ...

    def log_prior(self, group: Tensor) -> Tensor: ...

    def strain(self, coefficients: Tensor) -> Tensor: ...

    def log_prior_of_people(self, effects: Tensor, root: Tensor) -> Tensor: ...


class Likelihood(Protocol):
    """`pixeldrift.model.likelihood.Likelihood` documents these."""

    @property
    def person(self) -> Tensor: ...

    @property
    def weight(self) -> Tensor: ...

    @property
    def cost(self) -> float: ...

    def subset(self, rows: Tensor, weight: Tensor) -> Self: ...

    def copies(self, people: Tensor) -> Self: ...

    def log_lik(self, coefficients: Tensor) -> Tensor: ...

    def log_lik_by_trial(self, coefficients: Tensor) -> Tensor: ...


def _at_once(likelihood: Likelihood, others: int) -> int:
    """How many trials to evaluate at once with so many draws, or how many draws with so many trials."""
    return max(1, int(_CHUNK / others / likelihood.cost))


def parts(likelihood: Likelihood, draws: int) -> Iterator[Likelihood]:
    """The trials person by person, in parts to evaluate at so many draws at once."""
    for rows in likelihood.person.argsort(stable=True).split(_at_once(likelihood, draws)):
        yield likelihood.subset(rows, likelihood.weight[rows])


def log_lik_by_person(likelihood: Likelihood, coefficients: Tensor) -> Tensor:
    """Each person's log-likelihood (draws, people)."""
    total = coefficients.new_zeros(coefficients.shape[:2])
    for part in parts(likelihood, len(coefficients)):
        total.index_add_(1, part.person, part.log_lik(coefficients) * part.weight)
    return total


def by_person(pieces: list[Likelihood], coefficients: Tensor) -> tuple[Tensor, Tensor]:
    """The same from `parts`, and its gradient by their coefficients."""
    own, total = coefficients.detach().requires_grad_(), coefficients.new_zeros(coefficients.shape[:2])
    slope = torch.zeros_like(own)
    for piece in pieces:
        with torch.enable_grad():
            log_lik = piece.log_lik(own)
        slope += torch.autograd.grad(log_lik, own, piece.weight.expand_as(log_lik))[0]
        total.index_add_(1, piece.person, log_lik.detach() * piece.weight)
    return total, slope


@torch.no_grad()
def pointwise(likelihood: Likelihood, coefficients: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Some rows at a time, with their log-likelihoods (draws, rows). A person's rows are never parted."""
    order, counts = likelihood.person.argsort(stable=True), likelihood.person.bincount()
    batch = (counts.cumsum(0) - counts) // 5000
    for rows in order.split(batch[likelihood.person[order]].unique(return_counts=True)[1].tolist()):
        part = likelihood.subset(rows, likelihood.weight[rows])
        yield rows, torch.cat([part.log_lik(own) for own in coefficients.split(_at_once(likelihood, len(rows)))])
