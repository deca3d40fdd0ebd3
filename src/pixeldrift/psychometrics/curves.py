"""The likelihood of a batch of psychometric curves, and its maximum.

A row of parameters is a place on the curve, the log slope, the lapse rate and the guess rate. Positions are
standardised: each curve's tested levels run from -1 to 1, in the direction in which it rises.
"""

from dataclasses import dataclass
from typing import final

import numpy as np
from numpy.typing import NDArray

from pixeldrift.psychometrics.scoring import Floats, Places, Score, binomial_score, maximise
from pixeldrift.psychometrics.sigmoids import Sigmoid

PLACE, LOG_SLOPE, LAPSE, GUESS = range(4)

_STRIDE = np.array([0.5, 1.0, 0.05, 0.05])


@final
@dataclass(frozen=True)
class Curves:
    """`position`, `yes` and `no` have shape (curves, levels), padded with zero counts. Bounds are (curves, 4).

    `sparse` marks the curves that have only a few trials at some levels.
    """

    sigmoid: Sigmoid
    position: Floats
    yes: Floats
    no: Floats
    lower: Floats
    upper: Floats
    sparse: NDArray[np.bool_]

    def anchor(self, parameters: Floats, at: float) -> Floats:
        """The z at which each curve has the probability `at`."""
        lapse, guess = parameters[..., LAPSE], parameters[..., GUESS]
        return self.sigmoid.inverse(np.clip((at - guess) / (1 - guess - lapse), 1e-9, 1 - 1e-9))

    def threshold(self, parameters: Floats, at: float) -> Floats:
        """The position at which each curve has the probability `at`."""
        return np.asarray(parameters[:, PLACE] + self.anchor(parameters, at) / np.exp(parameters[:, LOG_SLOPE]))

    def score(self, parameters: Floats, curves: Places, at: float | None = None) -> Score:
        """The place is where z = 0, or with `at`, where the curve has that probability."""
        place, log_slope, lapse, guess = parameters.T[:, :, None]
        span, slope = 1 - guess - lapse, np.exp(log_slope)
        z = slope * (self.position[curves] - place)
        anchor = np.zeros_like(place) if at is None else self.anchor(parameters, at)[:, None]
        risen, rest, density = self.sigmoid.rise(z + anchor)
        slopes = np.stack([-span * slope * density, span * density * z, -risen, rest], axis=1)
        if at is not None:  # moving an asymptote slides the curve, so that it still passes through the threshold
            risen_there, rest_there, density_there = self.sigmoid.rise(anchor)
            slopes[:, LAPSE] += density * (risen_there / density_there)
            slopes[:, GUESS] -= density * (rest_there / density_there)
        return binomial_score(self.yes[curves], self.no[curves], guess + span * risen, lapse + span * rest, slopes)

    def climb(
        self, starts: Floats, curves: Places, lower: Floats, upper: Floats, at: float | None, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The best parameters and log-likelihood of each of `curves`, from starts of shape (curves, starts, 4)."""
        count = starts.shape[1]
        owner, lower, upper = curves.repeat(count), lower.repeat(count, axis=0), upper.repeat(count, axis=0)
        found, (log_lik, *_) = maximise(
            lambda parameters, rows: self.score(parameters, owner[rows], at),
            starts.reshape(-1, 4),
            lower,
            upper,
            _STRIDE,
            tolerance=tolerance,
        )
        best = log_lik.reshape(-1, count).argmax(axis=1) + count * np.arange(len(curves))
        return found[best], log_lik[best]

    def fit(self) -> tuple[Floats, Floats]:
        """Maximum-likelihood parameters, shape (curves, 4), and log-likelihoods.

        A shallow curve and a steep one with lapses can both be peaks, so each of five slopes gets its own start.
        """
        count = len(self.position)
        tested = np.where((self.yes + self.no > 0) & (np.abs(self.position) < 2), self.position, np.nan)
        places = np.nanquantile(tested, np.linspace(0, 1, 17), axis=1).T
        steepness = np.linspace(0, 1, 6)[:5, None]
        grid = np.empty((count, 5, 17, 4))
        grid[..., PLACE] = places[:, None]
        grid[..., LOG_SLOPE] = steepness * self.upper[:, LOG_SLOPE, None, None]
        grid[..., LAPSE:] = (self.lower + (self.upper - self.lower) * 0.3)[:, None, None, LAPSE:]
        log_lik = self.score(grid.reshape(-1, 4), np.repeat(np.arange(count), 5 * 17))[0].reshape(count, 5, 17)
        starts = np.take_along_axis(grid, log_lik.argmax(axis=2)[:, :, None, None], axis=2)[:, :, 0]
        return self.climb(starts, np.arange(count), self.lower, self.upper, None, 1e-9)
