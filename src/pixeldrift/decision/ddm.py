"""The diffusion decision model for two responses, with a start bias and drift variability (Ratcliff, 1978).

One process with unit noise runs between the first response's boundary at 0 and the second's at a. It starts
at z * a, and each trial's drift is drawn from Normal(v, sv²). The two drifts that it is given are (-v, v), so
each response has a drift towards it and a distance from it, and one formula serves both. Where each
trial offers two of several responses, the first and the second are those two, in the order of the labels.

Each quantity has two series: over the start's mirror images, for short times, and over the interval's modes,
for long ones. The average over drifts is exact in all but the long-time survival, where it takes a quadrature.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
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
    centred,
    decision_time,
    only_offered,
    ranked,
    t0_prior,
)
from pixeldrift.decision.normal import log_difference, log_mass_between
from pixeldrift.decision.wald import draw_passage, earliest_passage, log_passage

_LONG = 0.5  # in units of a²
# Survival near 1 is exact only to rounding. This much decay per second keeps a window's mass above that error.
DECAY = 1e-12


def _integers(first: int, last: int, like: Tensor) -> Tensor:
    return torch.arange(first, last + 1, dtype=like.dtype, device=like.device)


def is_second(drift: Tensor, parameters: Parameters) -> Tensor:
    """Whether each response (..., K) is at the upper boundary."""
    return parameters[OFFERED].cumsum(-1) > 1 if OFFERED in parameters else _integers(0, 1, drift) > 0


def _shares(drift: Tensor, parameters: Parameters) -> Tensor:
    """Each response's distance from the start (..., K), as a share of a."""
    return torch.where(is_second(drift, parameters), 1 - parameters["z"], parameters["z"])


def offered_pair(offered: Tensor) -> Tensor:
    """The places (..., 2) of the two responses on offer."""
    return torch.stack([offered.argmax(-1), offered.shape[-1] - 1 - offered.flip(-1).argmax(-1)], -1)


def _between_two(drift: Tensor, parameters: Parameters) -> tuple[Tensor, Parameters]:
    """The drifts (..., 2) and the parameters of the same process, with only its own two responses."""
    if OFFERED not in parameters:
        return drift, parameters
    own = {name: values for name, values in parameters.items() if name != OFFERED}
    return drift.gather(-1, offered_pair(parameters[OFFERED].expand_as(drift))), own


def _log_unhindered(time: Tensor, share: Tensor) -> Tensor:
    """Log chance that a path to a boundary has not touched the other first. `time` is in units of a²."""
    short, long = time.clamp_max(_LONG), time.clamp_min(_LONG)
    # The terms' axis comes first, along which sums are fastest.
    k, mode = (_integers(*ends, time).view(-1, *[1] * max(time.ndim, share.ndim)) for ends in [(-3, 2), (1, 3)])
    source = torch.add(share, k, alpha=2)
    images = (source * (k * (k + share) * (-2 / short)).clamp_min(-300).exp()).sum(0) / share
    decays = ((1 - mode**2) * math.pi**2 / 2 * long).clamp_min(-300).exp()
    modes = (math.pi * mode * (math.pi * mode * share).sin() * decays).sum(0).log() - math.pi**2 / 2 * long
    return torch.where(time < _LONG, images.log(), modes - log_passage(long, share, 0.0))


def log_drift_factor(time: Tensor, distance: Tensor, drift: Tensor, sv: Tensor) -> Tensor:
    """What the drift does to a path that ends at a boundary, averaged over trials."""
    spread = 1 + sv.square() * time
    return ((sv * distance).square() + drift * (2 * distance - drift * time)) / (2 * spread) - spread.log() / 2


def log_ending(time: Tensor, a: Tensor, share: Tensor, drift: Tensor, sv: Tensor) -> Tensor:
    """Log density of ending at a boundary that is a `share` of a away, with a mean `drift` towards it."""
    density = log_passage(time, a * share, 0.0) + _log_unhindered(time / a.square(), share)
    return density + log_drift_factor(time, a * share, drift, sv)


@final
@dataclass(frozen=True)
class Diffusion(TimedModel):
    """The parameters are `a`, `z`, `t0` and `sv`, fitted as logarithms and as the log odds of z.

    In the `simple` model, sv is 0.
    """

    simple: bool = False

    aliases: ClassVar[Mapping[str, str]] = {"caution": "a", "bias": "z"}
    shares = ("z",)
    relative = True
    most_choices = 2
    takes_offers = True

    @property
    def coordinates(self) -> Mapping[str, float]:
        return {"a": 0.3, "z": 0.2, "t0": 0.2} | ({} if self.simple else {"sv": 0.5})

    def start(self, rt: NDArray[np.float64]) -> list[float]:
        fastest, median = np.quantile(rt, [0.05, 0.5])
        t0 = 0.7 * fastest
        return [math.log(2.6 * math.sqrt(median - t0)), 0.0, math.log(t0), math.log(0.5)][: len(self.coordinates)]

    def constrain(self, coordinates: Tensor, start: Tensor | None = None) -> Parameters:
        log_a, odds, log_t0, *log_sv = coordinates[..., None].unbind(-2)
        odds = odds if start is None else odds + start[..., 1, :] - start[..., 0, :]
        a, sv = log_a.clamp(-4, 5).exp(), log_sv[0].clamp_max(4).exp() if log_sv else torch.zeros_like(log_a)
        return {"a": a, "z": odds.clamp(-8, 8).sigmoid(), "t0": log_t0.exp(), "sv": sv}

    def priors(self, typical_rt: float) -> Mapping[str, str]:
        return {"a": "lognormal(0.4, 1)", "z": "logitnormal(0, 1)", "t0": t0_prior(typical_rt), "sv": "halfnormal(1.5)"}

    def drifts(self, evidence: Tensor) -> Tensor:
        return evidence - evidence.flip(-1)

    def drifts_among(self, evidence: Tensor, offered: Tensor) -> Tensor:
        return 2 * centred(evidence, offered)

    def starts_among(self, start: Tensor, offered: Tensor) -> Tensor:
        return start.take_along_dim(offered_pair(offered)[..., None], -2)

    def _log_ending(self, time: Tensor, share: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        density = log_ending(time, parameters["a"], share, drift, parameters["sv"])
        return density.masked_fill(time <= SHORTEST, IMPOSSIBLE)

    def log_densities(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        density = self._log_ending(decision_time(rt, parameters), _shares(drift, parameters), drift, parameters)
        return only_offered(density, parameters, IMPOSSIBLE)

    def log_density(self, rt: Tensor, response: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        share, own = (ranked(values, response)[0] for values in (_shares(drift, parameters), drift))
        return self._log_ending(decision_time(rt, parameters), share, own, parameters).squeeze(-1)

    def log_survival(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        drift, parameters = _between_two(drift, parameters)
        a = parameters["a"]
        time = decision_time(rt, parameters)
        begun, time = time > SHORTEST, time / a.square()
        scaled = _shares(drift, parameters), drift * a, parameters["sv"] * a
        early = _only(begun & (time < _LONG), _early_survival, time.clamp_max(_LONG), *scaled)
        late = _only(
            time >= _LONG, partial(_late_survival, nodes=1 if self.simple else 16), time.clamp_min(_LONG), *scaled
        )
        return (early + late).clamp_max(0) - DECAY * rt

    def earliest(self, drift: Tensor, parameters: Parameters) -> Tensor:
        drift, parameters = _between_two(drift, parameters)
        return earliest_passage(parameters["a"] * _shares(drift, parameters), drift.abs() + 4 * parameters["sv"])

    def sample(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Exact: draw the boundary, and then paths to it alone until one has not touched the other."""
        offered = parameters.get(OFFERED, drift.new_ones(2)).expand_as(drift)
        drift, parameters = _between_two(drift, parameters)
        a, z, t0, sv = (parameters[name].expand(len(drift), 1)[:, 0] for name in ("a", "z", "t0", "sv"))
        scaled = a * (drift[:, 1] + sv * torch.empty_like(drift[:, 1]).normal_(generator=generator))
        up, speed = scaled > 0, scaled.abs().clamp_min(1e-12)
        follows = torch.expm1(-2 * speed * torch.where(up, z, 1 - z)) / torch.expm1(-2 * speed)
        second = (torch.empty_like(scaled).uniform_(generator=generator) < follows) == up
        share, time, waiting = torch.where(second, 1 - z, z), torch.empty_like(scaled), torch.arange(len(scaled))
        while len(waiting):
            own = share[waiting]
            time[waiting] = drawn = draw_passage(own, speed[waiting], generator).clamp_max(1e6)
            waiting = waiting[torch.empty_like(own).uniform_(generator=generator).log_() > _log_unhindered(drawn, own)]
        return t0 + a.square() * time, offered_pair(offered).gather(1, second.long()[:, None])[:, 0]


def _only(needed: Tensor, series: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
    """A series (...) where it is `needed` (..., 1), and else 0. A CPU skips the rest; a CUDA graph cannot."""
    if needed.is_cuda:
        return torch.where(needed[..., 0], series(*arguments), 0)
    shape = np.broadcast_shapes(*(values.shape[:-1] for values in arguments))
    rows, zeros = needed[..., 0].expand(shape), arguments[0].new_zeros(shape)
    if not rows.any():
        return zeros
    if rows.all():
        return series(*arguments).expand(shape)
    return zeros.masked_scatter(rows, series(*(values.expand(*shape, -1)[rows] for values in arguments)))


def _early_survival(time: Tensor, share: Tensor, drift: Tensor, sv: Tensor) -> Tensor:
    """The mass between the boundaries, from the start's copies less its reflections. Here a = 1."""
    z, drift = share[..., :1], drift[..., 1:]
    reach = (time * (1 + sv.square() * time)).sqrt()

    def total(sources: Tensor) -> Tensor:
        shift = sources - z
        centre = sources + (drift + shift * sv.square()) * time
        inside = log_mass_between(-centre / reach, (1 - centre) / reach)
        return (shift * drift + (shift * sv).square() / 2 + inside).logsumexp(-1)

    return log_difference(total(2 * _integers(-2, 2, time) + z), total(2 * _integers(-2, 3, time) - z))


def _late_survival(time: Tensor, share: Tensor, drift: Tensor, sv: Tensor, nodes: int) -> Tensor:
    """The mass that will still leave by each boundary (..., 2), from the first two modes. Here a = 1."""
    spread, points = 1 + sv.square() * time, _quadrature(nodes, time.device)
    offsets, weights = points.view(2, -1, *[1] * max(time.ndim, share.ndim, drift.ndim))
    squares = torch.addcmul((drift + share * sv.square()) / spread, sv / spread.sqrt(), offsets).square()
    first, second = (
        2 * wave * (wave * share).sin() * (weights / (squares + wave**2)).sum(0) for wave in (math.pi, 2 * math.pi)
    )
    modes = (first + second * (-1.5 * math.pi**2 * time).clamp_min(-300).exp()).log()
    leaving = modes - math.pi**2 / 2 * time + log_drift_factor(time, share, drift, sv)
    return torch.logaddexp(*leaving.unbind(-1))


@cache
def _quadrature(nodes: int, device: torch.device) -> Tensor:
    """Gauss-Hermite nodes and weights. They are kept, since a CUDA graph cannot copy them from the host."""
    offsets, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return torch.tensor(np.array([offsets, weights / weights.sum()]), device=device)
