"""Populations of neurons with sigmoidal tuning to a signed strength."""

import math
from dataclasses import dataclass
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from pixeldrift.errors import InputError

Reals = NDArray[np.floating[Any]]

MOST_NEURONS = 2000

DURATIONS_MS = {"hard": 150.0, "medium": 350.0, "easy": 500.0}
DIFFICULTIES = {"hard": 0.3, "medium": 0.6, "easy": 1.0}
"""The paper's factors on the strength, which stand for those durations."""

_FACTORS = np.array(list(DIFFICULTIES.values()))


@final
@dataclass(frozen=True)
class Population:
    """Each neuron responds size / (1 + exp(-steepness * (strength - midpoint))).

    Attributes:
        steepness, midpoint: Shape (neurons, observers).
        positive: Which neurons prefer positive strengths, shape (neurons,).
        size: Shape (neurons, 1).
    """

    steepness: Reals
    midpoint: Reals
    positive: NDArray[np.bool_]
    size: Reals

    def respond(self, strength: Reals) -> Reals:
        """Responses of shape (trials, neurons, observers) to strengths of shape (trials, observers)."""
        # In place, because these arrays are nearly all of a simulation's work.
        response: Reals = self.midpoint - strength.astype(self.midpoint.dtype)[:, None]
        response *= self.steepness
        with np.errstate(over="ignore"):
            np.exp(response, out=response)
        response += 1
        return np.divide(self.size, response, out=response)

    def see(self, level: Reals, difficulty: NDArray[np.int64] | int) -> Reals:
        """`respond`, to signed coherences at a place in `DIFFICULTIES`, which may be each observer's own."""
        return self.respond(level * _FACTORS[difficulty])


@final
@dataclass(frozen=True)
class Tuning:
    """How populations are drawn.

    Attributes:
        share: Of the neurons that prefer positive strengths.
        steepness, midpoint: Those neurons' k and s0. The other pool has the opposite signs.
        jitter: The SD of the normal noise on each neuron's k and s0.
        mirrored: If false, both pools have the same s0, as the paper prints it.
    """

    neurons: int = 20
    share: float = 0.8
    steepness: float = 5.0
    midpoint: float = 0.5
    jitter: float = 0.2
    mirrored: bool = True

    def __post_init__(self) -> None:
        if not 2 <= self.neurons <= MOST_NEURONS:
            raise InputError(f"--neurons must be from 2 to {MOST_NEURONS:,}, not {self.neurons}.")
        if not (0 < self.share < 1 and min(self.pools) > 0):
            raise InputError(
                f"--share must be a proportion that leaves each pool at least one of the {self.neurons} neurons, "
                f"such as 0.8; it is {self.share}."
            )
        if not (0 < self.steepness < math.inf and math.isfinite(self.midpoint) and 0 <= self.jitter < math.inf):
            raise InputError("--steepness must be above 0, --jitter 0 or more, and --midpoint a number.")

    @property
    def pools(self) -> tuple[int, int]:
        """How many neurons prefer positive strengths, and how many negative."""
        positive = round(self.neurons * self.share)
        return positive, self.neurons - positive

    def draw(self, observers: int, rng: np.random.Generator) -> Population:
        """A new population for each observer."""
        sign = np.repeat([1, -1], self.pools)[:, None]
        steepness, midpoint = (
            (mean + rng.normal(0, self.jitter, (self.neurons, observers))).astype(np.float32)
            for mean in (sign * self.steepness, sign**self.mirrored * self.midpoint)
        )
        return Population(steepness, midpoint, sign[:, 0] > 0, np.ones((self.neurons, 1), np.float32))

    def typical(self) -> Population:
        """The expected population, as three units a pool at the Gauss-Hermite nodes of the jitter in s0.

        A unit that stands for n neurons has size sqrt(n). With a weight of sqrt(n) it drives the readout as they
        would, and a gradient step on that weight changes the readout as steps on all n would.
        """
        nodes, shares = np.polynomial.hermite_e.hermegauss(3)
        sign = np.repeat([1, -1], 3)[:, None]
        midpoint = sign**self.mirrored * (self.midpoint + self.jitter * np.tile(nodes, 2)[:, None])
        size = np.sqrt(np.outer(self.pools, shares / shares.sum())).reshape(-1, 1)
        steepness, midpoint, size = (own.astype(np.float32) for own in (sign * self.steepness, midpoint, size))
        return Population(steepness, midpoint, sign[:, 0] > 0, size)
