"""Diffusion models with no closed form: collapsing bounds, a leak, a pulse of conflict, a varying start and t0.

Each is `pixeldrift.decision.ddm` with more parameters, and all of them are solved in the same way.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.decision.base import (
    COURSE,
    FRAME,
    IMPOSSIBLE,
    KNOTS,
    OFFERED,
    PULSE,
    SHORTEST,
    SPACING,
    Parameters,
    TimedModel,
    only_offered,
    ranked,
)
from pixeldrift.decision.ddm import DECAY, Diffusion, is_second, offered_pair
from pixeldrift.decision.dynamic.passage import REACH, Passage
from pixeldrift.decision.dynamic.process import Process
from pixeldrift.decision.dynamic.smooth import Smooth
from pixeldrift.decision.dynamic.stepped import Stepped

_PLAIN = Diffusion(simple=True)
_ROW = "row"  # among the parameters of a solved model: which of its diffusions they belong to


@final
@dataclass(frozen=True)
class _Extra:
    """A parameter that `ddm-simple` lacks: its prior, its SD between people, its start, and its coordinate's limits."""

    prior: str
    between: float
    start: float
    limits: tuple[float, float]


_EXTRAS = {
    "sv": _Extra("halfnormal(1.5)", 0.5, math.log(0.5), (-100, 4)),
    "sz": _Extra("beta(1.5, 3)", 0.4, -1.0, (-100, 4)),
    "st0": _Extra("lognormal(-3.2, 0.7)", 0.3, math.log(0.03), (-9, 0)),
    "amp": _Extra("lognormal(-2, 1)", 0.3, math.log(0.1), (-100, 2)),
    "tau": _Extra("lognormal(-2.5, 0.7)", 0.3, math.log(0.08), (-6, 3)),
    "collapse": _Extra("halfnormal(2)", 0.3, math.log(0.3), (-16, 4)),
    "leak": _Extra("normal(0, 2)", 0.5, 0.0, (-50, 50)),
}


@final
@dataclass(frozen=True)
class DynamicDiffusion(TimedModel):
    """`extras` names its parameters beyond `a`, `z` and `t0`.

    Attributes:
        bound: One of `BOUNDS`. Any but "flat" needs the extra `collapse`.
        absent: The extras that are held at 0, and so need no work.
        sampled: Whether it will be given a `COURSE`.
        passage: Its diffusions, once it is `solved`.
    """

    extras: tuple[str, ...]
    bound: str = "flat"
    absent: tuple[str, ...] = ()
    sampled: bool = False
    passage: Passage | None = field(default=None, compare=False, repr=False)

    aliases: ClassVar[Mapping[str, str]] = Diffusion.aliases
    shares = ("z", "sz")
    unbounded = ("leak",)
    relative = True
    most_choices = 2
    takes_offers = True

    @property
    def coordinates(self) -> Mapping[str, float]:
        return {**_PLAIN.coordinates, **{name: _EXTRAS[name].between for name in self.extras}}

    @property
    def cost(self) -> tuple[float, float]:
        if self.sampled:
            return 1.0, 6.0 + 4 * self._has("st0")
        return 1.0 + 5 * self._has("st0"), 100.0 * (1 + 2 * (self._has("sv") and self._has("leak")))

    @property
    def pulsed(self) -> bool:
        return "amp" in self.extras

    def _has(self, name: str) -> bool:
        return name in self.extras and name not in self.absent

    def start(self, rt: NDArray[np.float64]) -> list[float]:
        log_a, odds, log_t0 = _PLAIN.start(rt)
        if self._has("st0"):  # the fastest responses then come before the mean of t0
            t0 = float(np.quantile(rt, 0.05)) * 0.9
            log_a, log_t0 = math.log(2.6 * math.sqrt(np.median(rt) - t0)), math.log(t0)
        return [log_a, odds, log_t0, *(_EXTRAS[name].start for name in self.extras)]

    def constrain(self, coordinates: Tensor, start: Tensor | None = None) -> Parameters:
        parameters = _PLAIN.constrain(coordinates[..., :3], start)
        for name, values in zip(self.extras, coordinates[..., 3:, None].unbind(-2), strict=True):
            values, link = values.clamp(*_EXTRAS[name].limits), self.link(name)
            parameters[name] = values.exp() if link == "log" else values.sigmoid() if link == "logit" else values
        return parameters

    def priors(self, typical_rt: float) -> Mapping[str, str]:
        return {**_PLAIN.priors(typical_rt), **{name: _EXTRAS[name].prior for name in self.extras}}

    def drifts(self, evidence: Tensor) -> Tensor:
        return _PLAIN.drifts(evidence)

    def drifts_among(self, evidence: Tensor, offered: Tensor) -> Tensor:
        return _PLAIN.drifts_among(evidence, offered)

    def starts_among(self, start: Tensor, offered: Tensor) -> Tensor:
        return _PLAIN.starts_among(start, offered)

    def process(self, drift: Tensor, parameters: Parameters) -> Process:
        """The diffusions, with values (..., 1). The upper bound is the second response's."""

        def of_the_two(values: Tensor) -> Tensor:
            if OFFERED not in parameters:
                return values
            values, offered = torch.broadcast_tensors(values, parameters[OFFERED])
            return values.gather(-1, offered_pair(offered))

        names = ["a", "z", *filter(self._has, ["sv", "sz", "leak"]), *["collapse"] * (self.bound != "flat")]
        values = {"v": of_the_two(drift)[..., 1:], **{name: parameters[name] for name in names}}
        if PULSE in parameters:
            values |= {"peak": parameters["amp"] * of_the_two(parameters[PULSE]).diff(), "tau": parameters["tau"]}
        if KNOTS in parameters:
            values |= {f"knot {place}": own for place, own in enumerate(parameters[KNOTS].split(1, -1))}
            values["spacing"] = parameters[SPACING]
        return Process(self.bound, dict(zip(values, torch.broadcast_tensors(*values.values()), strict=True)))

    def solved(self, drift: Tensor, parameters: Parameters) -> tuple["DynamicDiffusion", Parameters]:
        if self.passage is not None:
            return self, parameters
        process = self.process(drift, parameters)
        row = torch.arange(process["v"].numel(), device=drift.device).view_as(process["v"])
        kept = {name: parameters[name] for name in ("a", "z", "t0", "st0", OFFERED) if name in parameters}
        process, kept = process.map(torch.flatten), {**kept, _ROW: row}
        if COURSE not in parameters:
            return replace(self, passage=Smooth.solve(process)), kept
        course = parameters[COURSE].expand(*row.shape[:-1], -1).reshape(row.numel(), -1)
        return replace(self, passage=Stepped(process, course, float(parameters[FRAME].flatten()[0]))), kept

    def _solution(self, drift: Tensor, parameters: Parameters) -> tuple[Passage, Tensor]:
        model, solved = self.solved(drift, parameters)
        assert model.passage is not None
        return model.passage, solved[_ROW]

    def _log_ending(self, rt: Tensor, side: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        (passage, row), time = self._solution(drift, parameters), rt[..., None] - parameters["t0"]
        if self._has("st0"):
            return passage.log_blurred_density(time, row, side, parameters["st0"])
        return torch.where(time > SHORTEST, passage.log_density(time.clamp_min(SHORTEST), row, side), IMPOSSIBLE)

    def log_densities(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        density = self._log_ending(rt, is_second(drift, parameters).long(), drift, parameters)
        return only_offered(density, parameters, IMPOSSIBLE)

    def log_density(self, rt: Tensor, response: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        side = ranked(is_second(drift, parameters).long(), response)[0]
        return self._log_ending(rt, side, drift, parameters)[..., 0]

    def log_survival(self, rt: Tensor, drift: Tensor, parameters: Parameters) -> Tensor:
        (passage, row), time = self._solution(drift, parameters), rt[..., None] - parameters["t0"]
        if self._has("st0"):
            survival = passage.log_blurred_survival(time, row, parameters["st0"])
            begun = time > -REACH * parameters["st0"]
        else:
            survival, begun = passage.log_survival(time.clamp_min(SHORTEST), row), time > SHORTEST
        return torch.where(begun, survival, 0)[..., 0].clamp_max(0) - DECAY * rt

    def _integrand(self, low: Tensor, high: Tensor, drift: Tensor, parameters: Parameters) -> tuple[Tensor, Tensor]:
        """The quadrature is in decision time."""
        model, solved = self.solved(drift, parameters)
        assert model.passage is not None
        t0, row = (solved[name].expand_as(solved[_ROW])[..., 0] for name in ("t0", _ROW))
        sd = solved["st0"].expand_as(solved[_ROW])[..., 0] if self._has("st0") else torch.zeros_like(t0)
        reach, side = REACH * sd, is_second(drift, solved).long()
        ends = ((low - t0 - reach)[..., None], (high - t0 + reach)[..., None])
        time, masses = (own.movedim(-1, 0) for own in model.passage.between(*ends, row[..., None], side))
        rt = t0 + time[..., 0]
        if self._has("st0"):  # each decision time gives a normal RT, which the window cuts
            first, last = (low - rt) / sd, (high - rt) / sd
            inside = (torch.special.ndtr(last) - torch.special.ndtr(first)).clamp_min(1e-12)
            shift = ((-first.square() / 2).exp() - (-last.square() / 2).exp()) / math.sqrt(math.tau)
            masses, rt = masses + inside.log()[..., None], rt + sd * shift / inside
        return rt, only_offered(masses, solved, 2 * IMPOSSIBLE)

    def sample(self, drift: Tensor, parameters: Parameters, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        passage, row = self._solution(drift, parameters)
        time, side = passage.draw(row[:, 0], generator)
        if self._has("st0"):
            time = time + parameters["st0"][..., 0] * torch.empty_like(time).normal_(generator=generator)
        offered = parameters.get(OFFERED, drift.new_ones(2)).expand_as(drift)
        return time + parameters["t0"][..., 0], offered_pair(offered).gather(1, side[:, None])[:, 0]
