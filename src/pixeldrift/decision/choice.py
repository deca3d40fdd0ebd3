"""Choices with no RTs: each response's chance is the softmax of the drifts, which are then log odds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.decision.base import IMPOSSIBLE, DecisionModel, Parameters, only_offered


@final
@dataclass(frozen=True)
class Choice(DecisionModel):
    """It has no parameters of its own. A bias adds to the drifts."""

    relative = True
    takes_offers = True

    @property
    def coordinates(self) -> Mapping[str, float]:
        return {}

    def start(self, rt: NDArray[np.float64]) -> list[float]:
        return []

    def constrain(self, coordinates: Tensor, start: Tensor | None = None) -> Parameters:
        return {} if start is None else {"bias": start[..., 0]}

    def priors(self, typical_rt: float) -> Mapping[str, str]:
        return {}

    def drifts(self, evidence: Tensor) -> Tensor:
        return evidence - evidence.mean(-1, keepdim=True)

    def log_densities(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        return only_offered(drift + parameters.get("bias", 0), parameters, IMPOSSIBLE).log_softmax(-1)

    def sample(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        rt = torch.full_like(drift[:, 0], torch.nan)
        waits = drift.new_empty(drift.shape).exponential_(generator=generator)
        return rt, (self.log_densities(rt, drift, parameters) - waits.log_()).argmax(-1)
