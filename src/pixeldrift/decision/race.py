"""What all races share: one independent accumulator per response, of which the first to finish wins."""

from abc import abstractmethod

import torch
from torch import Tensor

from pixeldrift.decision.base import IMPOSSIBLE, SHORTEST, Parameters, TimedModel, decision_time, only_offered, ranked
from pixeldrift.decision.overlap import overlapped


class Race(TimedModel):
    """A race is defined by one accumulator. Each argument of those methods broadcasts against the drifts.

    The accumulator of a response that is not on offer never finishes.
    """

    takes_offers = True

    @abstractmethod
    def log_finishing(self, time: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        """Log density of each accumulator's finishing at a decision time."""

    @abstractmethod
    def log_unfinished(self, time: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        """Log probability that it has not finished by then."""

    @abstractmethod
    def finishing_times(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> Tensor:
        """Draw each accumulator's decision time, which may be infinite."""

    def log_densities(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        time = decision_time(rt, parameters)
        unfinished = only_offered(self.log_unfinished(time, drift, parameters), parameters, 0)
        density = self.log_finishing(time, drift, parameters) + unfinished.sum(-1, keepdim=True) - unfinished
        return only_offered(density.masked_fill(time <= SHORTEST, IMPOSSIBLE), parameters, IMPOSSIBLE)

    def log_density(self, rt: Tensor, response: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        time, drifts = ranked(decision_time(rt, parameters), response), ranked(drift, response)
        pairs = {name: ranked(values, response) for name, values in parameters.items()}
        own, others = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
        winner, losers = overlapped(
            lambda: self.log_finishing(time[0], drifts[0], own).squeeze(-1),
            lambda: only_offered(self.log_unfinished(time[1], drifts[1], others), others, 0).sum(-1),
        )
        return (winner + losers).masked_fill(time[0][..., 0] <= SHORTEST, IMPOSSIBLE)

    def log_survival(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        return only_offered(self.log_unfinished(decision_time(rt, parameters), drift, parameters), parameters, 0).sum(
            -1
        )

    def sample(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        times = self.finishing_times(drift, parameters, generator) + parameters["t0"]
        rt, response = only_offered(times, parameters, torch.inf).min(-1)
        return rt, response
