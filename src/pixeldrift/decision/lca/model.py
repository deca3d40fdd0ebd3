"""The leaky competing accumulator (Usher and McClelland, 2001), for two or more responses.

Each response's accumulator starts at 0, never falls below it, and follows
dx = (v - leak * x - inhibition * the sum of the others) dt + dW. The first to reach b gives the response, t0 later.
The sampler simulates just that. The density has no closed form, and is a network's approximation of it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.decision.base import (
    IMPOSSIBLE,
    OFFERED,
    SHORTEST,
    Parameters,
    TimedModel,
    decision_time,
    only_offered,
)
from pixeldrift.decision.lca.hazards import DRIFTS, FASTEST, MOST_CHOICES, THRESHOLDS, hazards, most_inhibition, trained
from pixeldrift.decision.lca.paths import race
from pixeldrift.decision.rdm import RacingDiffusion

_PLAIN = RacingDiffusion()
_RATES = ("leak", "inhibition")
_UNIT, _NUMBERS = "unit", "numbers"  # among the parameters of a solved model: of time, and the network's outputs
_MOST_STEPS = 3000
_ABSENT = -1e4  # a drift that holds an accumulator at 0


def _scaled(drift: Tensor, parameters: Parameters) -> tuple[Tensor, list[Tensor]]:
    """A unit of time in which the thresholds are near 1, and in it the arguments of `Hazards`."""
    offered = parameters.get(OFFERED, torch.ones_like(drift))
    size = ((parameters["b"].log() * offered).sum(-1, keepdim=True) / offered.sum(-1, keepdim=True)).exp()
    rates = (parameters[name] * size.square() for name in _RATES)
    return size.square(), [drift * size, parameters["b"] / size, *rates, offered]


@final
@dataclass(frozen=True)
class LeakyCompeting(TimedModel):
    """The parameters are `b`, `t0`, `leak` and `inhibition`, fitted as logarithms. The last two are per second."""

    aliases: ClassVar[Mapping[str, str]] = {"caution": "b"}
    takes_offers = True

    @property
    def coordinates(self) -> Mapping[str, float]:
        return {**_PLAIN.coordinates, **dict.fromkeys(_RATES, 0.3)}

    @property
    def cost(self) -> tuple[float, float]:
        return 1.0, 15.0

    def start(self, rt: NDArray[np.float64]) -> list[float]:
        return [*_PLAIN.start(rt), math.log(2), math.log(2)]

    def constrain(self, coordinates: Tensor, start: Tensor | None = None) -> Parameters:
        rates = coordinates[..., 2:, None].clamp_max(6).exp().unbind(-2)
        return _PLAIN.constrain(coordinates[..., :2], start) | dict(zip(_RATES, rates, strict=True))

    def priors(self, typical_rt: float) -> Mapping[str, str]:
        return {**_PLAIN.priors(typical_rt), **dict.fromkeys(_RATES, f"gamma(2, {typical_rt:.3g})")}

    def solved(self, drift: Tensor, parameters: Parameters) -> tuple["LeakyCompeting", Parameters]:
        if _NUMBERS in parameters:
            return self, parameters
        unit, arguments = _scaled(drift, parameters)
        return replace(self), parameters | {_UNIT: unit, _NUMBERS: trained(drift.device)(*arguments).flatten(-2)}

    def _hazards(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> tuple[Tensor, Tensor]:
        """Each response's log hazard (..., K) per second, and the log survival (..., 1)."""
        time, solved = decision_time(rt, parameters), self.solved(drift, parameters)[1]
        hazard, total = hazards(time / solved[_UNIT], solved[_NUMBERS].unflatten(-1, (drift.shape[-1], -1)))
        survival = -only_offered(total, parameters, 0).sum(-1, keepdim=True)
        return (hazard - solved[_UNIT].log()).masked_fill(time <= SHORTEST, IMPOSSIBLE), survival

    def log_densities(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        hazard, survival = self._hazards(rt, drift, parameters)
        return only_offered(hazard + survival, parameters, IMPOSSIBLE)

    def log_survival(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        return self._hazards(rt, drift, parameters)[1][..., 0]

    def earliest(self, drift: Tensor, parameters: Parameters) -> Tensor:
        return _PLAIN.earliest(drift, parameters)

    def untested(self, drift: Tensor, parameters: Parameters) -> Tensor:
        """Whether each distribution (...) lies outside the range in which the density is known to be close."""
        drift, threshold, leak, inhibition, offered = _scaled(drift, parameters)[1]
        odd = (drift != drift.clamp(*DRIFTS)) | (threshold != threshold.clamp(*THRESHOLDS))
        choices = int(offered.sum(-1).max())
        odd = odd | (leak > FASTEST) | (inhibition > most_inhibition(choices)) | (choices > MOST_CHOICES)
        return (odd & (offered > 0)).any(-1)

    def sample(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        unit, (drift, threshold, leak, inhibition, _) = _scaled(drift, parameters)
        drift, threshold = only_offered(drift, parameters, _ABSENT), threshold.expand_as(drift)
        time, response = race(drift, threshold, leak[:, 0], inhibition[:, 0], _MOST_STEPS, generator)
        return parameters["t0"][..., 0] + unit[:, 0] * time, response
