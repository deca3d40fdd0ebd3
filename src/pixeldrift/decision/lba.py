"""The linear ballistic accumulator (Brown and Heathcote, 2008).

Each response's accumulator starts uniformly in [0, A] and rises at a rate drawn from Normal(drift, 1).
The first to reach b gives the response, t0 later. By time t an accumulator has finished if its rate
exceeds (b - start) / t, so its distribution is an average of normal terms over an interval of rates.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.decision.base import Parameters, t0_prior
from pixeldrift.decision.normal import log_difference, log_mean_cdf, log_mean_moment
from pixeldrift.decision.race import Race

_SMALLEST_GAP = 1e-3  # of b - A; below it the density is lost in rounding
_LOWEST_TRUNCATED = -20.0  # a lower drift counts as this one, before its chance of a positive rate underflows


def _needed_rates(time: Tensor, parameters: Parameters) -> tuple[Tensor, Tensor]:
    """The middle and the width of the rates that finish at a decision time."""
    return torch.add(parameters["b"], parameters["A"], alpha=-0.5) / time, parameters["A"] / time


@final
@dataclass(frozen=True)
class LBA(Race):
    """The LBA with parameters `b`, `A` and `t0`, fitted as the logarithms of b - A, A and t0.

    With `truncated`, rates are drawn from the positive part of their normal, as in rtdists and EMC2, and
    every trial ends. Without it, a trial on which all rates are negative never ends.
    """

    truncated: bool = False

    starts = ("start", "range")  # they divide b - A, and multiply A
    aliases: ClassVar[Mapping[str, str]] = {"caution": "b"}

    @property
    def coordinates(self) -> Mapping[str, float]:
        return {"b": 0.3, "A": 0.3, "t0": 0.2}

    def start(self, rt: NDArray[np.float64]) -> list[float]:
        fastest, median = np.quantile(rt, [0.05, 0.5])
        t0 = 0.6 * fastest
        distance = 3.0 * (median - t0)  # what a typical winning drift covers in the median decision time
        return [float(np.log(value)) for value in (0.75 * distance, 0.5 * distance, t0)]

    def constrain(self, coordinates: Tensor, start: Tensor | None = None) -> Parameters:
        gap, start_range, t0 = coordinates[..., None].exp().unbind(-2)
        if start is not None:
            gap, start_range = gap / start[..., 0].exp(), start_range * start[..., 1].exp()
        return {"b": gap.clamp_min(_SMALLEST_GAP) + start_range, "A": start_range, "t0": t0}

    def lead(self, bias: Tensor, coordinates: Mapping[str, Tensor]) -> Tensor:
        """A bias lowers a threshold by that share of b, and ever less as the threshold nears A.

        A share of b - A would not do: the data say nothing about it in someone whose b - A is near 0.
        """
        return (bias * (1 + (coordinates["A"] - coordinates["b"]).exp())).asinh()

    def floor(self, name: str) -> str | None:
        return "A" if name == "b" else None

    def value(self, name: str, parameters: Parameters) -> Tensor:
        return parameters["b"] - parameters["A"] if name == "caution" else parameters[name]

    def priors(self, typical_rt: float) -> Mapping[str, str]:
        b, start_range = f"halfnormal({4 * typical_rt:.3g})", f"lognormal({np.log(typical_rt):.3g}, 0.8)"
        return {"b": b, "A": start_range, "t0": t0_prior(typical_rt)}

    def log_unfinished(self, time: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        middle, width = _needed_rates(time, parameters)
        if not self.truncated:
            return log_mean_cdf(middle - drift, width)
        drift = drift.clamp_min(_LOWEST_TRUNCATED)
        value, log_positive = log_mean_cdf(middle - drift, width), torch.special.log_ndtr(drift)
        # Early on, the share that has finished keeps its digits; later, the share that has not.
        finished = -value.expm1() / log_positive.exp()
        late = log_difference(value, torch.special.log_ndtr(-drift)) - log_positive
        return torch.where(finished < 0.5, torch.log1p(-finished.clamp_max(0.5)), late)

    def log_finishing(self, time: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        middle, width = _needed_rates(time, parameters)
        drift = drift.clamp_min(_LOWEST_TRUNCATED) if self.truncated else drift
        value = log_mean_moment(middle - drift, width, drift) - time.log()
        return value - torch.special.log_ndtr(drift) if self.truncated else value

    def earliest(self, drift: Tensor, parameters: Parameters) -> Tensor:
        return (parameters["b"] - parameters["A"]) / (drift.clamp_min(0) + 6)  # for a rate 6 SD above the drift

    def finishing_times(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> Tensor:
        start = parameters["A"] * torch.empty_like(drift).uniform_(generator=generator)
        if self.truncated:
            drift = drift.clamp_min(_LOWEST_TRUNCATED)
            quantile = 1 - torch.empty_like(drift).uniform_(generator=generator)
            rate = drift - torch.special.ndtri(quantile * torch.special.log_ndtr(drift).exp())
        else:
            rate = drift + torch.empty_like(drift).normal_(generator=generator)
        return (parameters["b"] - start).div(rate.clamp_min(0))
