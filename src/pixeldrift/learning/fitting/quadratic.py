"""A likelihood for inference that has only each person's slope and curvature at one point.

With thousands of trials a person, that is nearly all there is to know, and it costs far less than the trials do.
"""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from pixeldrift.inference.coordinates import Coordinates, Point, covariance_factor
from pixeldrift.inference.mode import Mode, find_mode
from pixeldrift.inference.posterior import Likelihood, Prior, by_person, parts

# Inference takes curvature from the squares of the trials' gradients. That is exact for pairs of normal observations
# which lie one SD to each side, and count so often that no coefficient moves them by much of that SD.
_PAIRS = 1e4

_MANY_TRIALS, _MANY_A_COEFFICIENT = 2000, 50
_SETTLED = 0.1  # nats a person that the last step to the mode may promise


@final
@dataclass(frozen=True)
class Quadratic:
    """Its trials are stand-ins: each is a normal observation, `value`, of a `loading` times a person's coefficients.

    It has the methods of `pixeldrift.model.likelihood.Likelihood`, and its log-likelihood is right up to a constant.
    """

    person: Tensor
    weight: Tensor
    loading: Tensor
    value: Tensor

    @staticmethod
    def around(coefficients: Tensor, gradient: Tensor, information: Tensor) -> "Quadratic":
        """From each person's coefficients (people, n), and the gradient and information (people, n, n) there."""
        sizes, axes = torch.linalg.eigh(information)
        sizes = sizes.clamp_min(1e-6)[..., None]
        loading = axes.mT * (sizes / _PAIRS).sqrt()
        peak = (loading @ coefficients[..., None] + loading @ gradient[..., None] / sizes)[..., 0]
        value = torch.cat([peak - 1, peak + 1], 1).flatten()
        person = torch.arange(len(peak)).repeat_interleave(2 * peak.shape[1])
        return Quadratic(person, torch.full_like(value, _PAIRS / 2), loading.repeat(1, 2, 1).flatten(0, 1), value)

    @staticmethod
    def at_mode(likelihood: Likelihood, mode: Mode) -> "Quadratic":
        """With the curvature that the gradient shows over about one posterior SD along each axis."""
        centre, rough = mode.coefficients, mode.coordinates.curvature
        steps = torch.stack([covariance_factor(own + 4 * torch.eye(len(own))) for own in rough])
        points = torch.cat([centre[None], centre + steps.permute(2, 0, 1)])
        slopes = by_person(list(parts(likelihood, len(points))), points)[1]
        change, back = (slopes[0] - slopes[1:]).permute(1, 2, 0), steps.inverse()
        return Quadratic.around(centre, slopes[0], (change @ back + (change @ back).mT) / 2)

    @property
    def cost(self) -> float:
        return self.loading.shape[1] / 50

    def subset(self, rows: Tensor, weight: Tensor) -> "Quadratic":
        return Quadratic(self.person[rows], weight, self.loading[rows], self.value[rows])

    def copies(self, people: Tensor) -> "Quadratic":
        copy, rows = (people[:, None] == self.person).nonzero().T
        return Quadratic(copy, self.weight[rows], self.loading[rows], self.value[rows])

    def log_lik(self, coefficients: Tensor) -> Tensor:
        alone = coefficients.shape[1] == 1  # then one matrix product does it
        return self.log_lik_by_trial(coefficients if alone else coefficients.index_select(1, self.person))

    def log_lik_by_trial(self, coefficients: Tensor) -> Tensor:
        return (1 - (torch.einsum("...tc,tc->...t", coefficients, self.loading) - self.value).square()) / 2


def is_nearly_quadratic(prior: Prior, likelihood: Likelihood) -> bool:
    """Whether the typical person has enough trials."""
    needed = max(_MANY_TRIALS, _MANY_A_COEFFICIENT * len(prior.free))
    return bool(likelihood.person.bincount(likelihood.weight).median() >= needed)


def mode_by_quadratics(prior: Prior, likelihood: Likelihood, point: Point) -> Mode | None:
    """`find_mode` with few passes over the trials: it runs on quadratics, which each pass corrects by BFGS's rule.

    Gives None if the steps do not shrink, as when the start is far from the mode.
    """
    pieces, centre = list(parts(likelihood, 1)), prior.coefficients(*point)[0]
    information = Coordinates.around(prior, likelihood, point, prior.positive[:0]).curvature
    gradient, earlier = by_person(pieces, centre[None])[1][0], torch.inf
    while gradient.isfinite().all():
        mode = find_mode(prior, Quadratic.around(centre, gradient, information), point)
        point, step, centre = mode.point, mode.coefficients - centre, mode.coefficients
        expected = (information @ step[..., None])[..., 0]
        promised = float((step * expected).sum(1).mean()) / 2
        if promised < _SETTLED:
            return mode
        if not promised < 0.8 * earlier:
            break
        seen = gradient - (gradient := by_person(pieces, centre[None])[1][0])
        curved = ((seen - 0.2 * expected) * step).sum(1) > 0  # the others keep their curvature
        added, removed = (own[..., None] * (own / (own * step).sum(1, True))[:, None] for own in (seen, expected))
        information, earlier = torch.where(curved[:, None, None], information + added - removed, information), promised
    return None
