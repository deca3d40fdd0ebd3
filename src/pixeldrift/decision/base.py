"""What the fitter needs from a decision model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Parameters = dict[str, Tensor]
"""Parameters by name, on their natural scales. Each broadcasts against the drifts (..., K)."""

OFFERED = "offered"
"""Among the parameters if trials allow only some responses: (..., K), with 1 for each of those and 0 elsewhere."""

PULSE = "pulse"
"""Among the parameters of a model of conflict: (..., K), with 1 for the distractor's response and 0 elsewhere."""

COURSE, FRAME = "course", "frame"
"""Among the parameters if evidence changes within a trial: what each frame (..., frames) adds to the drift towards
the second response, and a frame's length (..., 1) in seconds, which all share. Samples and movies give these.
"""

KNOTS, SPACING = "knots", "spacing"
"""Among the parameters if the drift has a smooth course: the control points (..., knots) of a cubic B-spline that adds
to the drift towards the second response, and the seconds (..., 1) between them. The last holds for ever.
"""

SHORTEST = 1e-6  # decision time, in seconds
IMPOSSIBLE = -1e30  # the log density of a shorter one; a finite value keeps the gradients of mixtures finite


class DecisionModel(ABC):
    """A distribution over responses, given a drift for each of K.

    Tensors are float64 and times are seconds. `drift` has shape (..., K), and `rt` and `response`
    broadcast against (...). `pixeldrift.decision.observed` adds lapses, RT windows and deadlines to every model.
    """

    starts: ClassVar[tuple[str, ...]] = ("start",)
    """The numbers by which a stimulus can move each response's start. The first favours it when positive."""

    aliases: ClassVar[Mapping[str, str]] = {}
    """Other names by which a formula knows a coordinate."""

    shares: ClassVar[tuple[str, ...]] = ()
    """The parameters that lie between 0 and 1, whose coordinates are log odds. The others' are logarithms."""

    unbounded: ClassVar[tuple[str, ...]] = ()
    """Those that may have either sign, and are their own coordinates."""

    relative: ClassVar[bool] = False
    """Whether only the differences between drifts matter."""

    most_choices: ClassVar[int | None] = None

    takes_offers: ClassVar[bool] = False
    """Whether its densities and its sampler heed `OFFERED`, and are then the model of those responses alone."""

    @property
    @abstractmethod
    def coordinates(self) -> Mapping[str, float]:
        """For each unconstrained coordinate: the parameter that it sets, and a guess at its SD between people."""

    @abstractmethod
    def start(self, rt: NDArray[np.float64]) -> list[float]:
        """Coordinates that roughly match one person's RTs."""

    @abstractmethod
    def constrain(self, coordinates: Tensor, start: Tensor | None = None) -> Parameters:
        """Parameters (..., 1 or K), from coordinates (..., C) and perhaps each response's `starts` (..., K, S)."""

    @abstractmethod
    def priors(self, typical_rt: float) -> Mapping[str, str]:
        """Each parameter's default prior, as `--prior` takes it. `typical_rt` is the median, in seconds."""

    @abstractmethod
    def log_densities(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        """Log density (..., K) of giving each response at `rt`: per second, if the model has RTs."""

    @abstractmethod
    def sample(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw (rt, response) for drifts (trials, K). A trial that never ends has an infinite RT."""

    @property
    def cost(self) -> tuple[float, float]:
        """Roughly, the work for each trial and for each distribution, if a trial of a closed form takes 1."""
        return 1.0, 0.0

    @property
    def pulsed(self) -> bool:
        """Whether it needs `PULSE`."""
        return False

    def solved(self, drift: Tensor, parameters: Parameters) -> tuple[Self, Parameters]:
        """A model and parameters that give the same results at these drifts, with any numerical solution done."""
        return self, parameters

    def drifts(self, evidence: Tensor) -> Tensor:
        """The drifts (..., K) that the evidence for each response gives."""
        return evidence

    def drifts_among(self, evidence: Tensor, offered: Tensor) -> Tensor:
        """`drifts`, where only some responses are on offer. The others' mean nothing."""
        return centred(evidence, offered) if self.relative else self.drifts(evidence)

    def starts_among(self, start: Tensor, offered: Tensor) -> Tensor:
        """What `constrain` takes, from every response's starts (..., K, S)."""
        return start

    def lead(self, bias: Tensor, coordinates: Mapping[str, Tensor]) -> Tensor:
        """The head starts that biases (..., K) with a mean of 0 give, with each of the coordinates (..., 1)."""
        return bias

    def link(self, name: str) -> str:
        """`log`, `logit` or `identity`: the scale of a parameter's coordinate."""
        return "logit" if name in self.shares else "identity" if name in self.unbounded else "log"

    def floor(self, name: str) -> str | None:
        """The parameter that this one must exceed, if any. Its coordinate is then that of the difference."""
        return None

    def value(self, name: str, parameters: Parameters) -> Tensor:
        """A parameter, by its name or an alias."""
        return parameters[self.aliases.get(name, name)]

    def log_density(self, rt: Tensor, response: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        return ranked(self.log_densities(rt, drift, parameters), response)[0][..., 0]


class TimedModel(DecisionModel):
    """A model of responses and their RTs, with a non-decision time `t0`. Some trials may never end."""

    @abstractmethod
    def log_survival(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        """Log probability (...) of no response by `rt`."""

    def earliest(self, drift: Tensor, parameters: Parameters) -> Tensor:
        """A decision time (..., 1 or K) before which there is almost no mass."""
        return torch.full_like(drift, 1e-3)

    def choice_probabilities(self, low: Tensor, high: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        """Probability (..., K) of each response, given an RT between `low` and `high`."""
        return self._integrand(low, high, drift, parameters)[1].logsumexp(0).softmax(-1)

    def outcomes(self, low: Tensor, high: Tensor, drift: Tensor, parameters: Parameters) -> tuple[Tensor, Tensor]:
        """Those probabilities, and each response's mean RT."""
        rt, terms = self._integrand(low, high, drift, parameters)
        return terms.logsumexp(0).softmax(-1), (terms.softmax(0) * rt[..., None]).sum(0)

    def _integrand(self, low: Tensor, high: Tensor, drift: Tensor, parameters: Parameters) -> tuple[Tensor, Tensor]:
        """The RTs (nodes, ...) of a quadrature in log time, and the log mass (nodes, ..., K) that each stands for."""
        t0 = parameters["t0"].expand_as(drift).amin(-1)
        last = (high - t0).clamp_min(2 * SHORTEST)
        first = torch.maximum(low - t0, torch.minimum(self.earliest(drift, parameters).amin(-1), last / 2))
        nodes, weights = _quadrature(drift.device).view(2, -1, *[1] * first.ndim)
        time = first * (last / first) ** ((nodes + 1) / 2)
        terms: Tensor = self.log_densities(t0 + time, drift, parameters) + (time * weights).log()[..., None]
        return t0 + time, only_offered(terms, parameters, 2 * IMPOSSIBLE)  # even if every response is impossible


@cache
def _quadrature(device: torch.device) -> Tensor:
    """Gauss-Legendre nodes and weights. They are kept, since a CUDA graph cannot copy them from the host."""
    return torch.tensor(np.array(np.polynomial.legendre.leggauss(64)), device=device)


def only_offered(values: Tensor, parameters: Parameters, otherwise: float) -> Tensor:
    """Values (..., K), with another in the place of each response that is not on offer."""
    return torch.where(parameters[OFFERED] > 0, values, otherwise) if OFFERED in parameters else values


def centred(values: Tensor, offered: Tensor | None) -> Tensor:
    """Values (..., K) less their mean over the responses on offer."""
    if offered is None:
        return values - values.mean(-1, keepdim=True)
    return values - (values * offered).sum(-1, keepdim=True) / offered.sum(-1, keepdim=True)


def decision_time(rt: Tensor, parameters: Parameters) -> Tensor:
    """(..., 1 or K), and no shorter than `SHORTEST`."""
    return (rt[..., None] - parameters["t0"]).clamp_min(SHORTEST)


def ranked(values: Tensor, response: Tensor) -> tuple[Tensor, Tensor]:
    """The response's own entry (..., 1) of values (..., K), and the others'. A value that all share is both."""
    if values.shape[-1:] in [(), (1,)]:
        return values, values
    # The responses' axis comes first in memory, so that sums over it, and arithmetic beside it, run along the trials.
    count, shape = values.shape[-1], np.broadcast_shapes(values.shape[:-1], response.shape)
    steps = torch.arange(count, device=values.device).view(-1, *[1] * len(shape))
    order = (response + steps).remainder(count).expand(count, *shape)
    own, others = values.expand(*shape, count).movedim(-1, 0).gather(0, order).split([1, count - 1])
    return own.movedim(0, -1), others.movedim(0, -1)


def t0_prior(typical_rt: float) -> str:
    """A broad prior on the non-decision time, with a mean of half the median RT, and little mass near 0."""
    return f"gamma(3, {6 / typical_rt:.3g})"
