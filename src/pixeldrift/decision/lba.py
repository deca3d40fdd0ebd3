"""The linear ballistic accumulator (Brown and Heathcote, 2008).

Each response's accumulator starts uniformly in [0, A] and rises at a rate drawn from Normal(drift, 1).
The first to reach b gives the response, t0 later. By time t an accumulator has finished if its rate
exceeds (b - start) / t, so its distribution is an average of normal terms over an interval of rates.
"""

from dataclasses import dataclass
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.decision.base import DecisionModel, Parameters
from pixeldrift.decision.normal import log_difference, log_mean_cdf, log_mean_moment
from pixeldrift.decision.overlap import overlapped

_SHORTEST = 1e-6  # decision time, in seconds
_IMPOSSIBLE = -1e30  # the log density of a shorter one; a finite value keeps the gradients of mixtures finite
_SMALLEST_GAP = 1e-5  # of b - A; below it the density is lost in rounding
_LOWEST_TRUNCATED = -20.0  # a lower drift counts as this one, before its chance of a positive rate underflows
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)


def _needed_rates(rt: Tensor, parameters: Parameters) -> tuple[Tensor, Tensor, Tensor]:
    """Decision time, and the middle and width of the rates that finish then, each (..., 1)."""
    time = (rt - parameters["t0"]).clamp_min(_SHORTEST)
    middle = torch.add(parameters["b"], parameters["A"], alpha=-0.5) / time
    return time[..., None], middle[..., None], (parameters["A"] / time)[..., None]


@final
@dataclass(frozen=True)
class LBA(DecisionModel):
    """The LBA with parameters `b`, `A` and `t0`.

    With `truncated`, rates are drawn from the positive part of their normal, as in rtdists and EMC2, and
    every trial ends. Without it, a trial on which all rates are negative never ends.
    """

    truncated: bool = False

    coordinates = ("log(b-A)", "log(A)", "log(t0)")
    spread = (0.3, 0.4, 0.2)

    def start(self, rt: NDArray[np.float64]) -> list[float]:
        fastest, median = np.quantile(rt, [0.05, 0.5])
        t0 = 0.6 * fastest
        distance = 3.0 * (median - t0)  # what a typical winning drift covers in the median decision time
        return [float(np.log(value)) for value in (0.75 * distance, 0.5 * distance, t0)]

    def constrain(self, coordinates: Tensor) -> Parameters:
        gap, start_range, t0 = coordinates.exp().unbind(-1)
        return {"b": gap.clamp_min(_SMALLEST_GAP) + start_range, "A": start_range, "t0": t0}

    def log_prior(self, coordinates: Tensor, scale: float) -> Tensor:
        # A normal prior on (b, A, t0). The log-Jacobian of the exponential is the sum of the coordinates.
        natural = torch.stack(list(self.constrain(coordinates).values()), -1)
        return torch.add(coordinates, natural.square(), alpha=-0.5 / scale**2).sum(-1)

    def _log_unfinished(self, middle: Tensor, width: Tensor, drift: Tensor) -> Tensor:
        if not self.truncated:
            return log_mean_cdf(middle - drift, width)
        drift = drift.clamp_min(_LOWEST_TRUNCATED)
        value, log_positive = log_mean_cdf(middle - drift, width), torch.special.log_ndtr(drift)
        # Early on, the share that has finished keeps its digits; later, the share that has not.
        finished = -value.expm1() / log_positive.exp()
        late = log_difference(value, torch.special.log_ndtr(-drift)) - log_positive
        return torch.where(finished < 0.5, torch.log1p(-finished.clamp_max(0.5)), late)

    def _log_finishing(self, time: Tensor, middle: Tensor, width: Tensor, drift: Tensor) -> Tensor:
        drift = drift.clamp_min(_LOWEST_TRUNCATED) if self.truncated else drift
        value = log_mean_moment(middle - drift, width, drift) - time.log()
        return value - torch.special.log_ndtr(drift) if self.truncated else value

    def log_density(self, rt: Tensor, response: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        time, middle, width = _needed_rates(rt, parameters)
        won = response[..., None] == torch.arange(drift.shape[-1], device=drift.device)
        winner, losers = overlapped(
            lambda: self._log_finishing(time, middle, width, (drift * won).sum(-1, keepdim=True))[..., 0],
            lambda: self._log_unfinished(middle, width, drift).masked_fill(won, 0).sum(-1),
        )
        return (winner + losers).masked_fill(time[..., 0] <= _SHORTEST, _IMPOSSIBLE)

    def log_survival(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        _, middle, width = _needed_rates(rt, parameters)
        return self._log_unfinished(middle, width, drift).sum(-1)

    def choice_probabilities(self, low: Tensor, high: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        # Gauss-Legendre quadrature in log decision time, from when a rate 6 SD above the best could finish.
        t0 = parameters["t0"]
        earliest = (parameters["b"] - parameters["A"]) / (drift.amax(-1).clamp_min(0) + 6)
        last = (high - t0).clamp_min(2 * _SHORTEST)
        first = torch.maximum(low - t0, torch.minimum(earliest, last / 2))
        shape = (-1,) + (1,) * first.ndim
        nodes, weights = (drift.new_tensor(values).view(shape) for values in (_NODES, _WEIGHTS))
        time, middle, width = _needed_rates(t0 + first * (last / first) ** ((nodes + 1) / 2), parameters)
        unfinished = self._log_unfinished(middle, width, drift)
        density = self._log_finishing(time, middle, width, drift) + unfinished.sum(-1, keepdim=True) - unfinished
        return (density + (time * weights[..., None]).log()).logsumexp(0).softmax(-1)

    def sample(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        b, start_range = parameters["b"][..., None], parameters["A"][..., None]
        start = start_range * torch.empty_like(drift).uniform_(generator=generator)
        if self.truncated:
            drift = drift.clamp_min(_LOWEST_TRUNCATED)
            quantile = 1 - torch.empty_like(drift).uniform_(generator=generator)
            rate = drift - torch.special.ndtri(quantile * torch.special.log_ndtr(drift).exp())
        else:
            rate = drift + torch.empty_like(drift).normal_(generator=generator)
        time, response = ((b - start) / rate.clamp_min(0)).min(-1)
        return time + parameters["t0"], response
