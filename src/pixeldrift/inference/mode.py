"""Finds the posterior's mode, with the group's covariance judged as if people's posteriors were normal.

The mode is where sampling starts, and it is enough to predict held-out trials. It is not an estimate to report:
every person's mode errs in the same direction, and so the group's does too.
"""

from dataclasses import dataclass
from typing import NamedTuple, final

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from pixeldrift.inference.coordinates import Coordinates, Point, covariance_factor, trial_scores
from pixeldrift.inference.posterior import Likelihood, Prior, parts

_THREADS = ThreadpoolController()
_MOST_ROUNDS, _ITERATIONS = 30, 10
_TETHER = 0.2  # a precision, on the log scale


@final
@dataclass(frozen=True)
class Mode:
    """The model's parameters there, as one draw, and the coordinates around them."""

    point: Point
    coordinates: Coordinates

    @property
    def coefficients(self) -> Tensor:
        """(people, coefficients)."""
        return self.coordinates.prior.coefficients(*self.point)[0]

    def leave_one_out(self, likelihood: Likelihood) -> Tensor:
        """Each trial's log-likelihood at the mode of the other trials, one Newton step away. A group stays put."""
        prior, own = self.coordinates.prior, self.coefficients[likelihood.person]
        if len(moving := prior.varying):
            covariance = torch.cholesky_inverse(self.coordinates.given(self.point.group).factor[0])
        else:
            moving = prior.free
            covariance = torch.linalg.inv(self.coordinates.group_precision())[None, : len(moving), : len(moving)]
        scores = trial_scores(likelihood, self.coefficients)[:, moving, None]
        own[:, moving] -= (covariance[likelihood.person] * scores).sum(1)
        return likelihood.log_lik_by_trial(own)

    def log_evidence(self, likelihood: Likelihood) -> float:
        """Laplace's log marginal likelihood, up to a constant that depends only on the prior."""
        density = self.coordinates.density(list(parts(likelihood, 1)), self.coordinates.enter(self.point))
        return float(density.total - self.coordinates.group_precision().logdet() / 2)


class _Tether(NamedTuple):
    """A normal prior on the group's vector, for the search alone.

    The error that people's modes share can take a large group's A to 0, from where no sampler would find its way back.
    So each further person also draws the positive parameters weakly towards their start.
    """

    start: Tensor
    precision: Tensor


def find_mode(prior: Prior, likelihood: Likelihood, point: Point) -> Mode:
    """Search from a start, in rounds. Each measures the curvature, and then climbs in the coordinates that it gives."""
    pieces = list(parts(likelihood, 1))
    tether = _Tether(point.group, torch.zeros_like(prior.width))
    tether.precision[: len(prior.free)] = _TETHER * (prior.people - 1) * torch.isin(prior.free, prior.positive)
    earlier, tolerance = torch.inf, 0.002 + 0.02 * (prior.people - 1)  # nats
    for number in range(_MOST_ROUNDS):
        coordinates = Coordinates.around(prior, likelihood, point, straight=prior.positive[:0])
        # Far from the mode the curvature misleads about the spread between people, so that waits for two rounds.
        moving = len(prior.free) if number < 2 else len(prior.width)
        point, gain = _climb(coordinates, pieces, point, moving, tolerance, tether)
        # In a group the curvature moves with the mode, so the gains level off and do not vanish.
        stalled = prior.people > 1 and number > 3 and gain > earlier / 2
        if moving == len(prior.width) and (gain < tolerance or stalled):
            break
        earlier = gain
    return Mode(point, coordinates)


def _climb(
    coordinates: Coordinates,
    pieces: list[Likelihood],
    point: Point,
    moving: int,
    tolerance: float,
    tether: _Tether,
) -> tuple[Point, float]:
    """Some steps of L-BFGS on people and on the first `moving` of the group's entries. Also gives the nats gained."""
    start, factor = (
        coordinates.enter(point),
        covariance_factor(coordinates.group_precision() + tether.precision.diag())[:, :moving],
    )
    seen: list[tuple[float, Point]] = []

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        group, people = torch.tensor(flat).split([moving, start.people.numel()])
        density = coordinates.density(
            pieces, Point(start.group + factor @ group, start.people + people.view_as(start.people))
        )
        stretch = (density.point.group - tether.start)[0]
        value = density.total - stretch.square() @ tether.precision / 2
        gradient = torch.cat(
            [(density.gradient.group[0] - stretch * tether.precision) @ factor, density.gradient.people.flatten()]
        )
        finite = bool((value + gradient.sum()).isfinite())  # if a step overshot, the line search comes back
        seen.append((float(value) if finite else -1e30, density.point))
        return -seen[-1][0], -gradient.nan_to_num(0, 0, 0).numpy()

    def stop_when_flat(_: object) -> None:
        if 0 <= seen[-1][0] - seen[-2][0] < tolerance / 20:
            raise StopIteration

    with _THREADS.limit(limits=1, user_api="blas"):  # SciPy's idle threads would spin on the cores that PyTorch needs
        options = {"maxiter": _ITERATIONS, "ftol": 0.0, "gtol": 0.005}
        minimize(
            loss,
            np.zeros(moving + start.people.numel()),
            jac=True,
            method="L-BFGS-B",
            callback=stop_when_flat,
            options=options,
        )  # type: ignore[call-overload]
    best, found = max(seen, key=lambda entry: entry[0])
    return coordinates.leave(found), best - seen[0][0]
