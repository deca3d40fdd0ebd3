"""The decision times of some solved diffusions, and what a non-decision time that varies makes of them."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from pixeldrift.decision.base import SHORTEST
from pixeldrift.decision.dynamic.solver import TINY, quadrature

REACH = 5.0
"""The SDs of the non-decision time beyond which it has no mass to speak of."""

_POINTS = 24


class Passage(ABC):
    """One diffusion to a `row`. Arguments broadcast against each other, and a `side` is 1 for the upper bound."""

    @abstractmethod
    def log_density(self, time: Tensor, row: Tensor, side: Tensor, summed: bool = False) -> Tensor:
        """Of ending at that side, per second, at a positive decision time.

        Densities that will only be `summed` in a quadrature may be found in a faster and rougher way.
        """

    @abstractmethod
    def log_survival(self, time: Tensor, row: Tensor) -> Tensor:
        """Of not having ended by then."""

    @abstractmethod
    def draw(self, row: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """A decision time and a side for each of some rows."""

    def around(self, time: Tensor, sd: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A quadrature over the decision times near `time`: its points and weights (..., points), and where it ends.

        The points are even in the root of the time, since a density rises much faster than it falls.
        """
        points, weights = quadrature(_POINTS, time.device)
        last = (time + REACH * sd).maximum(sd + SHORTEST)
        first = (time - REACH * sd).clamp_min(SHORTEST).sqrt()[..., None]
        span = last.sqrt()[..., None] - first
        roots = first + span * points
        return roots.square(), roots * (2 * span * weights), last

    def log_blurred_density(self, time: Tensor, row: Tensor, side: Tensor, sd: Tensor) -> Tensor:
        """`log_density` of the decision time plus a normal error."""
        times, weights, _ = self.around(time, sd)
        scores = (times - time[..., None]) * (math.sqrt(0.5) / sd[..., None])
        terms = (
            self.log_density(times, row[..., None], side[..., None], True) + (weights + TINY).log() - scores.square()
        )
        return terms.logsumexp(-1) - (sd * math.sqrt(math.tau)).log()

    def log_blurred_survival(self, time: Tensor, row: Tensor, sd: Tensor) -> Tensor:
        """`log_survival` of the same sum."""
        times, weights, last = self.around(time, sd)
        side = torch.arange(2, device=row.device)[:, None]
        shares: Tensor = weights.log() + torch.special.log_ndtr((times - time[..., None]) / sd[..., None])
        terms = self.log_density(times[..., None, :], row[..., None, None], side, True) + shares[..., None, :]
        return torch.logaddexp(terms.logsumexp((-2, -1)), self.log_survival(last, row))


def pick(masses: Tensor, generator: torch.Generator) -> Tensor:
    """Draw a column for each row, in proportion to `masses`."""
    totals = masses.cumsum(1)
    goal = totals[:, -1:] * masses.new_empty(len(masses), 1).uniform_(generator=generator)
    return torch.searchsorted(totals, goal)[:, 0].clamp_max(masses.shape[1] - 1)
