"""A model of one person, seen as a group of one, so that the jumps between people's modes serve it too."""

from typing import final

import torch
from torch import Tensor

from pixeldrift.inference.coordinates import Point
from pixeldrift.inference.posterior import Prior


@final
class Alone:
    """A `Prior` whose one person's effects are the `model`'s fixed effects, less the centres of their priors.

    Its group's vector is the log of a factor on each prior's width. That only shapes proposals: the effects keep
    their own priors.
    """

    def __init__(self, model: Prior) -> None:
        self.model, self.people, self.sizes = model, 1, [0, len(model.free), 0]
        self.free, self.varying, self.positive = model.free[:0], model.free, model.positive
        self.centre, self.width = torch.zeros_like(model.centre), torch.ones_like(model.width)

    def fixed_effects(self, group: Tensor) -> Tensor:
        return self.model.fixed_effects(self.model.centre.expand(len(group), -1))

    def covariance_root(self, group: Tensor) -> Tensor:
        return torch.diag_embed(self.model.width * group.exp())

    def coefficients(self, group: Tensor, effects: Tensor) -> Tensor:
        return torch.unflatten(self.model.fixed_effects(self._own(effects)), 0, effects.shape[:2])

    def log_prior(self, group: Tensor) -> Tensor:
        return 0 * group[:, 0]

    def strain(self, coefficients: Tensor) -> Tensor:
        return self.model.strain(coefficients)

    def log_prior_of_people(self, effects: Tensor, root: Tensor) -> Tensor:
        return self.model.log_prior(self._own(effects)).view(effects.shape[:2])

    def _own(self, effects: Tensor) -> Tensor:
        return self.model.centre + effects.flatten(0, 1)


def as_group(prior: Prior) -> Prior:
    """`Alone` if the model is one person's and has only fixed effects, and else the model itself."""
    return Alone(prior) if prior.people == 1 and not prior.sizes[1] else prior


def seen_by(prior: Prior, point: Point) -> Point:
    """The model's own parameters as those of what `as_group` gave."""
    if not isinstance(prior, Alone):
        return point
    return Point(torch.zeros_like(point.group), (point.group - prior.model.centre)[:, None])


def restored(prior: Prior, point: Point) -> Point:
    """The inverse of `seen_by`."""
    if not isinstance(prior, Alone):
        return point
    return Point(point.people[:, 0] + prior.model.centre, point.people[..., :0])
