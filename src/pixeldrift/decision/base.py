"""What the fitter needs from a decision model."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Parameters = dict[str, Tensor]
"""Parameters by name, on their natural scales. Each broadcasts against the trial dimensions."""


class DecisionModel(ABC):
    """A distribution over response and RT, given evidence for each of K responses.

    Tensors are float64 and times are seconds. `drift` has shape (..., K); `rt`, `response` and each
    parameter broadcast against (...). The distribution may be defective, which means that some trials
    never end. `pixeldrift.decision.observed` adds the RT window and the lapses for every model.
    """

    coordinates: tuple[str, ...]
    """Names of the unconstrained coordinates in which the parameters are fitted."""

    spread: tuple[float, ...]
    """A prior guess at each coordinate's standard deviation between people."""

    @abstractmethod
    def start(self, rt: NDArray[np.float64]) -> list[float]:
        """Coordinates that roughly match one person's RTs."""

    @abstractmethod
    def constrain(self, coordinates: Tensor) -> Parameters:
        """Turn coordinates (..., len(self.coordinates)) into parameters."""

    @abstractmethod
    def log_prior(self, coordinates: Tensor, scale: float) -> Tensor:
        """Log prior density of the coordinates, up to a constant. `scale` is its width in seconds."""

    @abstractmethod
    def log_density(self, rt: Tensor, response: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        """Log density, per second, of giving `response` at `rt`."""

    @abstractmethod
    def log_survival(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        """Log probability of no response by `rt`."""

    @abstractmethod
    def choice_probabilities(self, low: Tensor, high: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        """Probability (..., K) of each response, given that the RT is between `low` and `high`."""

    @abstractmethod
    def sample(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw (rt, response). A trial that never ends has an infinite RT."""
