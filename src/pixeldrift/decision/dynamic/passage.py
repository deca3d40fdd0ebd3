"""The decision times of some solved diffusions, and what a non-decision time that varies makes of them."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

REACH = 5.0
"""The SDs of the non-decision time beyond which it has no mass to speak of."""


class Passage(ABC):
    """One diffusion to a `row`. Arguments broadcast against each other, and a `side` is 1 for the upper bound."""

    @abstractmethod
    def log_density(self, time: Tensor, row: Tensor, side: Tensor) -> Tensor:
        """Of ending at that side, per second, at a positive decision time."""

    @abstractmethod
    def log_survival(self, time: Tensor, row: Tensor) -> Tensor:
        """Of not having ended by then."""

    @abstractmethod
    def draw(self, row: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """A decision time and a side for each of some rows."""

    @abstractmethod
    def between(self, first: Tensor, last: Tensor, row: Tensor, side: Tensor) -> tuple[Tensor, Tensor]:
        """The points (..., points) of a quadrature between two times, and the side's log mass at each."""

    @abstractmethod
    def around(self, time: Tensor, row: Tensor, side: Tensor, sd: Tensor) -> tuple[Tensor, Tensor]:
        """The same, over at least `REACH` SDs either side of a time."""

    @abstractmethod
    def log_blurred_survival(self, time: Tensor, row: Tensor, sd: Tensor) -> Tensor:
        """`log_survival` of the decision time plus a normal error."""

    def log_blurred_density(self, time: Tensor, row: Tensor, side: Tensor, sd: Tensor) -> Tensor:
        """`log_density` of the same sum."""
        times, masses = self.around(time, row, side, sd)
        scores = (times - time[..., None]) / sd[..., None]
        return masses.addcmul(scores, scores, value=-0.5).logsumexp(-1) - (sd * math.sqrt(math.tau)).log()


def pick(masses: Tensor, generator: torch.Generator) -> Tensor:
    """Draw a column for each row, in proportion to `masses`."""
    totals = masses.cumsum(1)
    goal = totals[:, -1:] * masses.new_empty(len(masses), 1).uniform_(generator=generator)
    return torch.searchsorted(totals, goal)[:, 0].clamp_max(masses.shape[1] - 1)
