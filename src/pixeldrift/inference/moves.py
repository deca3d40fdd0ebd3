"""One sweep of the sampler: three Hamiltonian moves, each of which is quick where another is slow.

1. People move while the group stands still. Each is accepted or not alone, with a step size of their own.
2. The group moves while people's coefficients stand still. It needs no likelihood, and suits what each person's
   trials fix well.
3. The group and everyone move together. That suits what one person's trials leave open, such as the LBA's A.

Before the third, people whose posterior has several modes jump between them: see `pixeldrift.inference.jumps`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import final

import torch
from torch import Tensor
from torch.nn.functional import pad

from pixeldrift.inference.coordinates import Coordinates, Density, Point, covariance_factor
from pixeldrift.inference.hamiltonian import choose, propose
from pixeldrift.inference.posterior import Likelihood

_ACCEPTED = 0.78  # the share of moves at which step sizes aim
_PEOPLE_STEPS, _GROUP_STEPS = 4, 4
_STEPS_A_JUMP = 5  # of the joint move


@final
@dataclass
class Tuning:
    """What warm-up learns.

    Attributes:
        factor: (size, size): takes standard normal vectors to the scale of the group's posterior.
        people, group, joint: The step sizes of the three moves. The first has one for each person.
        length: Of a joint trajectory, in the posterior's SDs.
    """

    factor: Tensor
    people: Tensor
    group: Tensor
    joint: Tensor
    length: Tensor


@final
@dataclass(frozen=True)
class Moves:
    """The moves for one choice of coordinates and of trials, with at most `most_steps` in a joint trajectory.

    If `many_jump`, people's modes and the group depend on each other. Only the group's move and the jumps mix those,
    so they are repeated for a share of each sweep's time.
    """

    coordinates: Coordinates
    pieces: list[Likelihood]
    tuning: Tuning
    generator: torch.Generator
    most_steps: int
    many_jump: bool

    @property
    def steps(self) -> int:
        return max(2, min(self.most_steps, math.ceil(self.tuning.length / self.tuning.joint)))

    @property
    def gradients(self) -> int:
        """How many gradients of the likelihood a sweep takes."""
        return self.steps + _PEOPLE_STEPS * bool(len(self.coordinates.prior.varying))

    def sweep(self, density: Density, adaptation: float, jump: Callable[[Point], Point] | None) -> Density:
        """The next state of each chain. Step sizes change in proportion to `adaptation`."""

        def adapted(size: Tensor, chance: Tensor) -> Tensor:
            return (size * ((chance.mean(0) - _ACCEPTED) * adaptation).exp()).clamp_max(1.2)

        tuning = self.tuning
        if len(self.coordinates.prior.varying):
            point, fit, chance = self._move_people(density)
            tuning.people = adapted(tuning.people, chance)
            point = self.coordinates.leave(point)
            for _ in range(math.ceil(self.steps / _STEPS_A_JUMP) if self.many_jump else 1):
                point, chance = self._move_group(point)
                point = jump(point) if jump else point
            tuning.group = adapted(tuning.group, chance)
            density = self._at(point, None if jump else fit)
        elif jump:
            density = self._at(jump(self.coordinates.leave(density.point)), None)
        density, chance = self._move_all(density)
        tuning.joint = adapted(tuning.joint, chance)
        return density

    def _at(self, point: Point, fit: tuple[Tensor, Tensor] | None) -> Density:
        return self.coordinates.density(self.pieces, self.coordinates.enter(point), fit=fit)

    def _move_people(self, start: Density) -> tuple[Point, tuple[Tensor, Tensor], Tensor]:
        group, given = start.point.group, self.coordinates.given(start.point.group)

        def move(density: Density, shifts: Sequence[Tensor]) -> Density:
            return self.coordinates.density(self.pieces, Point(group, density.point.people + shifts[0]), given)

        end, accepted, chance = propose(
            start,
            lambda own: (own.value.people, [own.gradient.people]),
            move,
            self.tuning.people,
            _PEOPLE_STEPS,
            self.generator,
        )
        people, fit = choose(accepted, (end.point.people, end.fit), (start.point.people, start.fit))
        return Point(group, people), fit, chance

    @cached_property
    def _factor_given_people(self) -> Tensor:
        """Like `Tuning.factor`, if people's coefficients are known. Fixed effects that everyone shares do not move."""
        coordinates, prior = self.coordinates, self.coordinates.prior
        information = torch.zeros_like(coordinates.curvature[0])
        root = prior.covariance_root(coordinates.group[None])[0]
        information[prior.varying[:, None], prior.varying] = torch.cholesky_inverse(root)
        factor = covariance_factor(coordinates.group_precision(information))
        factor[: len(prior.free)] *= torch.isin(prior.free, prior.varying)[:, None]
        return factor

    def _move_group(self, point: Point) -> tuple[Point, Tensor]:
        prior, factor = self.coordinates.prior, self._factor_given_people
        people = prior.coefficients(*point)[..., prior.varying]

        # The group's mean is known as closely as people are alike, which differs much from one state to the next.
        usual = prior.covariance_root(self.coordinates.group[None]).norm(dim=2)
        scale = torch.ones_like(prior.fixed_effects(point.group))
        scale[:, prior.varying] = (people.std(1) / usual).clamp_max(2)
        scale = pad(scale[:, prior.free], (0, sum(prior.sizes[1:])), value=1)

        def at(group: Tensor) -> Point:
            return Point(group, people - prior.fixed_effects(group)[:, None, prior.varying])

        def inspect(group: Tensor) -> tuple[Tensor, list[Tensor]]:
            with torch.enable_grad():
                own, effects = at(group.detach().requires_grad_())
                value = prior.log_prior(own) + prior.log_prior_of_people(effects, prior.covariance_root(own)).sum(1)
                return value.detach(), [torch.autograd.grad(value.sum(), own)[0] * scale @ factor]

        end, accepted, chance = propose(
            point.group,
            inspect,
            lambda own, shifts: own + shifts[0] @ factor.T * scale,
            self.tuning.group,
            _GROUP_STEPS,
            self.generator,
        )
        return at(choose(accepted, end, point.group)), chance

    def _move_all(self, start: Density) -> tuple[Density, Tensor]:
        # Someone whose own posterior is hard moves more slowly here too, so that they do not hold up the rest.
        factor, pace = self.tuning.factor, (self.tuning.people / self.tuning.people.median()).clamp_max(1)[:, None]

        def inspect(density: Density) -> tuple[Tensor, list[Tensor]]:
            return density.total, [density.gradient.group @ factor, density.gradient.people * pace]

        def move(density: Density, shifts: Sequence[Tensor]) -> Density:
            group, people = density.point
            return self.coordinates.density(self.pieces, Point(group + shifts[0] @ factor.T, people + shifts[1] * pace))

        end, accepted, chance = propose(start, inspect, move, self.tuning.joint, self.steps, self.generator)
        return choose(accepted, end, start), chance


def fit_scale(coordinates: Coordinates, draws: Density) -> tuple[Tensor, Tensor]:
    """`Tuning.factor` and `Tuning.length`, from warm-up draws in these coordinates.

    The draws' covariance says how far the posterior reaches, and their gradients' how sharply it curves. The factor
    takes the geometric mean of the two. The quadratics' own guess counts as one draw for each dimension.
    """
    guess = covariance_factor(coordinates.group_precision())
    count, size = draws.point.group.shape
    spread = torch.linalg.solve_triangular(guess, (draws.point.group - draws.point.group.mean(0)).T, upper=True)
    reach, sharpness = (
        (own @ own.T + size * torch.eye(size)) / (count + size) for own in (spread, (draws.gradient.group @ guess).T)
    )
    root = torch.linalg.cholesky(sharpness)
    ratios, axes = torch.linalg.eigh(root.T @ reach @ root)
    factor = guess @ torch.linalg.solve_triangular(root.T, axes * ratios**0.25, upper=True)
    return factor, (1.7 * ratios[-1] ** 0.25).clamp(2.0, 4.5)
