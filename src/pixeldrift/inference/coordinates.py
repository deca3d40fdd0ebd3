"""Coordinates in which the posterior is close to a standard normal. The density in them is the exact one.

Two things make the model's own parameters hard to sample, and each has its remedy here.

Thresholds, start ranges and non-decision times trade off along a ridge that is nearly straight in the values
themselves, and so curves in their logarithms. Those coefficients are *straightened*: measured on their natural scale,
relative to an anchor near the middle of the posterior. So are the SDs between people.

How far people may lie from the group depends on the group's SDs. If each person's log-likelihood were quadratic, their
random effects would be normal given the group. So they are *standardised*: measured from that normal's mean, in its
SDs. A change in the group then moves a person not at all in what their data fix, and fully in what those leave open.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from pixeldrift.inference.posterior import Likelihood, Prior, by_person, parts

_KNEE = 0.3  # below this share of its anchor, a straightened value is back on a log scale, which keeps it positive
_AT_ANCHOR = math.log(math.expm1(1 / _KNEE))


def _bent(straight: Tensor, anchor: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    """Coefficients (..., n) from their straightened values, and the log slope of that map at each of `places`."""
    scaled = (straight - anchor)[..., places] / _KNEE + _AT_ANCHOR
    change = (_KNEE * softplus(scaled.clamp_min(-500))).log()
    return straight.index_copy(-1, places, anchor[..., places] + change), logsigmoid(scaled) - change


def _straightened(coefficients: Tensor, anchor: Tensor, places: Tensor) -> Tensor:
    ratio = (coefficients - anchor)[..., places].exp() / _KNEE
    change = (ratio + (-(-ratio).expm1()).log() - _AT_ANCHOR) * _KNEE
    return coefficients.index_copy(-1, places, anchor[..., places] + change)


def _solve(triangle: Tensor, vectors: Tensor, upper: bool) -> Tensor:
    solved: Tensor = torch.linalg.solve_triangular(triangle, vectors[..., None], upper=upper)
    return solved[..., 0]


class Point(NamedTuple):
    """The group's vectors (draws, size) and people's random effects (draws, people, varying), in either coordinates."""

    group: Tensor
    people: Tensor


class Given(NamedTuple):
    """All that follows from the group's straightened vectors, each with a first axis of draws.

    Attributes:
        group, log_prior: The model's own vectors, and their log density in the straightened coordinates.
        fixed: The straightened fixed effects (coefficients).
        root: (varying, varying): the Cholesky factor of the covariance between people.
        factor: (people, varying, varying): that of the precision of each person's effects.
        shift: (people, varying): their mean, in standardised units.
    """

    group: Tensor
    log_prior: Tensor
    fixed: Tensor
    root: Tensor
    factor: Tensor
    shift: Tensor


class Density(NamedTuple):
    """The log posterior at a `point` in these coordinates, as the group's term (draws) and each person's.

    `coefficients` are each person's there, and `fit` is their log-likelihood with its gradient by those.
    """

    point: Point
    value: Point
    gradient: Point
    coefficients: Tensor
    fit: tuple[Tensor, Tensor]

    @property
    def total(self) -> Tensor:
        return self.value.group + self.value.people.sum(1)


@final
@dataclass(frozen=True)
class Coordinates:
    """A person's log-likelihood at the straightened coefficients x is taken as linear · x - x · curvature · x / 2.

    Attributes:
        straight: The coefficients that are straightened.
        group, anchor: The anchors of the group's vector (size) and of each person's coefficients.
        linear, curvature: (people, coefficients) and (people, coefficients, coefficients).
    """

    prior: Prior
    straight: Tensor
    group: Tensor
    anchor: Tensor
    linear: Tensor
    curvature: Tensor

    @staticmethod
    def around(prior: Prior, likelihood: Likelihood, point: Point, straight: Tensor) -> "Coordinates":
        """Anchored at the mean of some draws of the model's parameters, with the trials' curvature there."""
        group, anchor = (
            own.mean(0).index_copy(-1, places, own[..., places].exp().mean(0).log())
            for own, places in [(point.group, _in_group(prior, straight)), (prior.coefficients(*point), straight)]
        )
        strain, steepness = torch.autograd.functional.vjp(prior.strain, anchor, torch.ones_like(anchor[:, 0]))
        slope, curvature = -strain[:, None] * steepness, steepness[:, :, None] * steepness[:, None]
        for part in parts(likelihood, 2):
            people, counts = part.person.unique(return_counts=True)
            scores = trial_scores(part, anchor)
            weighted = scores * part.weight[:, None]
            slope.index_add_(0, part.person, weighted)
            by_person = (own.split(counts.tolist()) for own in (scores, weighted))
            for person, one, other in zip(people.tolist(), *by_person, strict=True):
                curvature[person].addmm_(one.T, other)
        return Coordinates(prior, straight, group, anchor, slope + (curvature @ anchor[..., None])[..., 0], curvature)

    @cached_property
    def _in_group(self) -> Tensor:
        return _in_group(self.prior, self.straight)

    @cached_property
    def _stretched(self) -> Tensor:
        return self.prior.free[_among(self.prior.free, self.straight)]

    @cached_property
    def _varies(self) -> Tensor:
        return torch.isin(self.straight, self.prior.varying).double()

    def given(self, straight: Tensor) -> Given:
        prior, varying = self.prior, self.prior.varying
        group, slopes = _bent(straight, self.group, self._in_group)
        fixed, root, rows = prior.fixed_effects(straight), prior.covariance_root(group), self.curvature[:, varying]
        # On the natural scale, people's spread grows with the group's value.
        stretch = (
            torch.zeros_like(fixed).index_copy(1, self._stretched, slopes[:, : len(self._stretched)])[:, varying].exp()
        )
        inverse = torch.linalg.solve_triangular(root, torch.diag_embed(stretch), upper=False)
        factor = torch.linalg.cholesky_ex((inverse.mT @ inverse)[:, None] + rows[..., varying]).L
        shift = _solve(factor, self.linear[:, varying] - (rows @ fixed.T).permute(2, 0, 1), upper=False)
        volume = factor.diagonal(dim1=2, dim2=3).log().sum((1, 2))
        return Given(group, prior.log_prior(group) + slopes.sum(1) - volume, fixed, root, factor, shift)

    def _people(self, given: Given, standard: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each person's coefficients, their random effects, and the log slope of the map to those."""
        prior, straight = self.prior, given.fixed[:, None].expand(-1, standard.shape[1], -1)
        straight = straight.index_add(2, prior.varying, _solve(given.factor.mT, given.shift + standard, upper=True))
        coefficients, slopes = _bent(straight, self.anchor, self.straight)
        effects = (coefficients - prior.fixed_effects(given.group)[:, None])[..., prior.varying]
        return coefficients, effects, slopes @ self._varies

    def leave(self, point: Point) -> Point:
        """The model's own parameters at a point in these coordinates."""
        given = self.given(point.group)
        return Point(given.group, self._people(given, point.people)[1])

    def enter(self, point: Point) -> Point:
        """The inverse of `leave`."""
        prior, group = self.prior, _straightened(point.group, self.group, self._in_group)
        given, straight = self.given(group), _straightened(prior.coefficients(*point), self.anchor, self.straight)
        effects = (straight - given.fixed[:, None])[..., prior.varying, None]
        return Point(group, (given.factor.mT @ effects)[..., 0] - given.shift)

    def log_normal(self, group: Tensor, effects: Tensor) -> Tensor:
        """(..., draws, people): the log density of random effects, if these coordinates were standard normal."""
        prior, given = self.prior, self.given(_straightened(group, self.group, self._in_group))
        fixed = prior.fixed_effects(group)[:, None].expand(*effects.shape[:-1], -1)
        coefficients = fixed.index_add(-1, prior.varying, effects)
        straight = _straightened(coefficients, self.anchor, self.straight)
        moved = (straight - given.fixed[:, None])[..., prior.varying]
        standard = torch.einsum("...dpi,dpij->...dpj", moved, given.factor) - given.shift
        slopes = _bent(straight, self.anchor, self.straight)[1] @ self._varies
        return given.factor.diagonal(dim1=2, dim2=3).log().sum(2) - standard.square().sum(-1) / 2 - slopes

    def density(
        self,
        pieces: list[Likelihood],
        point: Point,
        given: Given | None = None,
        fit: tuple[Tensor, Tensor] | None = None,
    ) -> Density:
        """`given` and `fit` save work if they are known. With `given`, the group's gradient is left at zero."""
        own = Point(*(part.detach().requires_grad_() for part in point))
        with torch.enable_grad():
            given = given or self.given(own.group)
            coefficients, effects, slope = self._people(given, own.people)
            fit = fit or by_person(pieces, coefficients)
            people = (
                self.prior.log_prior_of_people(effects, given.root)
                + slope
                - self.prior.strain(coefficients).square() / 2
            )
            total = given.log_prior.sum() + people.sum() + (coefficients * fit[1]).sum()
            gradient = Point(*torch.autograd.grad(total, own, materialize_grads=True))
        return Density(
            point, Point(given.log_prior.detach(), people.detach() + fit[0]), gradient, coefficients.detach(), fit
        )

    def information(self) -> Tensor:
        """(coefficients, coefficients): what the average person says of the fixed effects, given the group's spread."""
        factor, rows = self.given(self.group[None]).factor[0], self.curvature[:, self.prior.varying]
        absorbed = torch.linalg.solve_triangular(factor, rows, upper=False)
        sizes, axes = torch.linalg.eigh((self.curvature - absorbed.mT @ absorbed).mean(0))
        information: Tensor = axes * sizes.clamp_min(0) @ axes.T
        return information

    def group_precision(self, information: Tensor | None = None) -> Tensor:
        """Roughly, the posterior precision of the group's vector near its anchor, with people integrated out."""
        prior, free, varying = self.prior, self.prior.free, self.prior.varying
        information, precision = self.information() if information is None else information, torch.diag(prior.width**-2)
        precision[: len(free), : len(free)] += prior.people * information[free][:, free]
        # The information about a covariance is that of normal samples, each as informative as the average person.
        steps = 1e-5 * torch.eye(len(precision), dtype=precision.dtype)[len(free) :]
        root, moved = prior.covariance_root(self.group[None]), prior.covariance_root(self.group + steps)
        change = information[varying][:, varying] @ (moved @ moved.mT - root @ root.mT) / 1e-5
        precision[len(free) :, len(free) :] += prior.people / 2 * change.flatten(1) @ change.mT.flatten(1).T
        return precision


def _in_group(prior: Prior, straight: Tensor) -> Tensor:
    """What is straightened in the group's vector: those coefficients' fixed effects and, if there are any, the SDs."""
    sds = len(prior.free) + torch.arange(len(prior.varying) if len(straight) else 0)
    return torch.cat([_among(prior.free, straight), sds])


def _among(coefficients: Tensor, wanted: Tensor) -> Tensor:
    """The places in a list of coefficients at which it has one of those wanted."""
    return torch.isin(coefficients, wanted).nonzero()[:, 0]


def trial_scores(likelihood: Likelihood, coefficients: Tensor) -> Tensor:
    """(trials, coefficients): the gradient of each trial's log-likelihood, at its person's coefficients."""
    own = coefficients[likelihood.person].requires_grad_()
    with torch.enable_grad():
        return torch.autograd.grad(likelihood.log_lik_by_trial(own).sum(), own)[0]


def covariance_factor(precision: Tensor) -> Tensor:
    """An upper triangular matrix that turns standard normal vectors into ones with this precision."""
    identity = torch.eye(len(precision), dtype=precision.dtype)
    factor: Tensor = torch.linalg.solve_triangular(torch.linalg.cholesky(precision).T, identity, upper=True)
    return factor
