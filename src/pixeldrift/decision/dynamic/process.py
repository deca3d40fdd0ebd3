"""A diffusion's bounds, drift and start, as the solver needs them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from pixeldrift.decision.dynamic.solver import quadrature, sides
from pixeldrift.decision.dynamic.spline import spline, spline_integral

BOUNDS = ("flat", "linear", "exponential")

_STARTS = 12  # points that stand for a range of starts
_LATEST = 30.0  # an exponential bound's rate times the time, beyond which nothing is left


@final
@dataclass(frozen=True)
class Process:
    """The bounds start at a / 2 either side of 0, and are `flat`, or shrink by 1 - collapse t or exp(-collapse t).

    `values` broadcast against any times. They are `v`, `a` and `z`, and those of `collapse`, `leak`, `sv`, `sz`, `peak`
    and `tau` that the model has. A pulse adds peak * (t / tau) * exp(1 - t / tau) to the mean position.
    A smooth course adds a `spline` to the drift, with the values `spacing`, `knot 0`, `knot 1` and so on.
    """

    bound: str
    values: Mapping[str, Tensor]

    def __getitem__(self, name: str) -> Tensor:
        return self.values[name]

    def __contains__(self, name: str) -> bool:
        return name in self.values

    @property
    def curved(self) -> bool:
        """Whether its paths need a tilt at every step, even if the drift has no course."""
        return "leak" in self or "peak" in self or "spacing" in self or self.bound == "exponential"

    @property
    def plain(self) -> bool:
        """Whether nothing but a course changes with time."""
        return self.bound == "flat" and not self.curved

    def map(self, change: Callable[[Tensor], Tensor]) -> "Process":
        return Process(self.bound, {name: change(values) for name, values in self.values.items()})

    def bounds(self, time: Tensor) -> tuple[Tensor, Tensor | float, Tensor | float]:
        """The upper bound, and its first and second derivatives. `time` must be before the bounds meet."""
        first = self["a"] / 2
        if self.bound == "flat":
            return first, 0.0, 0.0
        rate = self["collapse"]
        if self.bound == "linear":
            return first * (1 - rate * time).clamp_min(1e-9), -first * rate, 0.0
        bound = first * (-(rate * time).clamp_max(_LATEST)).exp()
        return bound, -rate * bound, rate.square() * bound

    def clock(self, time: Tensor) -> Tensor:
        """The integral of 1 / bound² up to a time."""
        if self.bound == "linear":
            time = time / (1 - self["collapse"] * time).clamp_min(1e-9)
        elif self.bound == "exponential":
            time = (2 * (self["collapse"] * time).clamp_max(_LATEST)).expm1() / (2 * self["collapse"])
        return time * (4 / self["a"].square())

    def time(self, clock: Tensor) -> Tensor:
        """The inverse of `clock`."""
        flat = clock * (self["a"].square() / 4)
        if self.bound == "flat":
            return flat
        rate = self["collapse"]
        return flat / (1 + rate * flat) if self.bound == "linear" else (2 * rate * flat).log1p() / (2 * rate)

    def drift(self, time: Tensor) -> tuple[Tensor, Tensor | float]:
        """The drift at x = 0, and its derivative."""
        drift, change = self["v"], 0.0
        if "spacing" in self:
            added, change = spline(self._knots(), self["spacing"], time)  # type: ignore[assignment]
            drift = drift + added
        if "peak" not in self:
            return drift, change
        age = time / self["tau"]
        height = (math.e * self["peak"] / self["tau"]) * (-age.clamp_max(100)).exp()
        return drift + height * (1 - age), change + height * (age - 2) / self["tau"]

    def _knots(self) -> Tensor:
        return torch.stack([values for name, values in self.values.items() if name.startswith("knot")], -1)

    def moved(self, time: Tensor) -> Tensor:
        """How far the drift has moved the mean position by then, without any pulse."""
        smooth = spline_integral(self._knots(), self["spacing"], time) if "spacing" in self else 0.0
        return self["v"] * time + smooth

    def pull(self, time: Tensor) -> Tensor | float:
        """How fast a path at either bound is drawn away from it by the leak, less how fast that bound closes in."""
        bound, slope, _ = self.bounds(time)
        return slope + self["leak"] * bound if "leak" in self else slope

    def starts(self) -> tuple[Tensor, Tensor]:
        """The starts between -1 and 1, and their log weights, on the last axis. `sz` is a share of the widest range."""
        centre = 2 * self["z"] - 1
        if "sz" not in self:
            return centre, torch.zeros_like(centre)
        points, weights = quadrature(_STARTS, centre.device)
        starts = centre + self["sz"] * (1 - centre.abs()) * (2 * points - 1)
        return starts, weights.log().expand_as(starts)

    def log_rise(self, clock: Tensor, side: Tensor) -> Tensor:
        """Up to a constant, the log density at a bound (-1 or 1) if there were no drift and no other bound.

        Every log density begins in this way, and differs from it by something smooth.
        """
        centre = 2 * self["z"] - 1
        distance = 1 - side * centre
        if "sz" not in self:
            return (distance.square() / -2) / clock - 1.5 * clock.log()
        reach, pace = self["sz"] * (1 - centre.abs()), clock.reciprocal()
        return ((distance - reach).square() / -2) * pace + (-(-2 * distance * reach * pace).expm1() * pace.sqrt()).log()

    def log_start_weight(self, drift: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
        """The part of a path's log weight that is set at time 0, by its start and (rows, 2) by its side."""
        bound = self["a"] / 2
        slope, curve = bound * drift, -bound * self.pull(torch.zeros_like(bound)) / 2
        return -(slope + curve * start) * start, slope * sides(bound.device) + curve

    def log_squeeze(self, time: Tensor) -> Tensor:
        """The part of it that comes from the paths' being drawn together."""
        squeeze = (2 * self.bounds(time)[0] / self["a"]).log() / 2
        return squeeze + self["leak"] * time / 2 if "leak" in self else squeeze


def averaged_over_drifts(
    process: Process, log_density: Callable[[Process], Tensor], ends: Callable[[], tuple[Tensor, Tensor]]
) -> Tensor:
    """A log density (rows, ...), averaged over the drifts of different trials if they have an `sv`.

    `ends` gives the time at which each of those paths ends, and its position less what a course has added to it.
    """
    middle = log_density(process)
    if "sv" not in process:
        return middle
    own = process.map(lambda values: values.view(-1, *[1] * (middle.ndim - 1)))
    if not process.values.keys() & {"leak", "sz", "peak"}:  # the drift acts only through how far the path has come
        time, reached = ends()
        slope, sharpness = reached - own["a"] * (own["z"] - 0.5) - own.moved(time), time
    else:  # the log density is very nearly a parabola in the drift, which two more drifts fix
        step = (3 * process["sv"].square() + 0.01).sqrt()
        below, above = (
            log_density(Process(process.bound, {**process.values, "v": process["v"] + side * step})) for side in (-1, 1)
        )
        step = step.view_as(own["v"])
        slope, sharpness = (above - below) / (2 * step), ((2 * middle - above - below) / step.square()).clamp_min(0)
    spread = 1 + own["sv"].square() * sharpness
    return middle + ((own["sv"] * slope).square() / spread - spread.log()) / 2
