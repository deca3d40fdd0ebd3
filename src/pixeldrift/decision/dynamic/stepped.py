"""When a diffusion ends, if its drift has a course of its own on each trial that is constant within each frame.

A jump in the drift is exactly one tilt, so with flat bounds and no leak there is no error from the steps. They are
fixed in seconds, and so differ between rows on the solver's clock. A row is solved only as far as it is asked about.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pixeldrift.decision.base import SHORTEST
from pixeldrift.decision.ddm import log_ending
from pixeldrift.decision.dynamic import solver
from pixeldrift.decision.dynamic.modes import Carried
from pixeldrift.decision.dynamic.passage import REACH, Passage
from pixeldrift.decision.dynamic.process import Process, averaged_over_drifts
from pixeldrift.decision.dynamic.solver import TINY, quadrature, root_quadrature, sides
from pixeldrift.decision.wald import draw_passage

_LONGEST, _LONGEST_SMOOTH, _LONGEST_PULSED = 0.11, 0.022, 0.006  # step, in seconds, by what else changes within it
_STEEPEST = 25.0  # a tilt. Only absurd parameters reach it
_PART = 2_000_000  # numbers, roughly, that are worked on at once
_DRAWN = 0.004  # the step of a drawn path, in seconds, if anything changes within a frame
_UNBEGUN = -3.5  # SDs of the non-decision time, before which too few trials end to be worth solving for


def _squares(process: Process, course: Tensor, start: Tensor, span: Tensor | float) -> tuple[Tensor, Tensor | None]:
    """Half the integral of (drift - side * pull)² over a time in one step, is the first less side times the second."""
    if process.plain:
        return (process["v"] + course).square() / 2 * span, None
    times = start + span * quadrature(2, start.device)[0].view(2, *[1] * course.ndim)
    drift, pull = process.drift(times)[0] + course, process.pull(times)
    drift = drift.expand(np.broadcast_shapes(drift.shape, times.shape))
    return (drift.square() + pull**2).sum(0) * (span / 4), (drift * pull).sum(0) * (span / 2)


def _log_flux(
    process: Process, course: Tensor, length: float, step: Tensor, side: Tensor, phase: Tensor, summed: bool
) -> Tensor:
    """The log density (rows, queries, points) at some steps and sides (rows, queries), and at shares of those steps.

    `course` (rows, steps) is for steps of some `length`. The rows must be in order of their latest step, the latest
    first. Densities that will only be `summed` in a quadrature are found in a faster and rougher way.
    """
    edges = length * torch.arange(course.shape[1] + 1, dtype=course.dtype)[None]
    lengths, (bound, _, bend) = process.clock(edges).diff(), process.bounds(edges[:, :-1])
    (drift, change), leak = process.drift(edges[:, :-1]), process.values.get("leak", 0.0)
    jump, (even, odd) = course.diff(prepend=course[:, :1]), _squares(process, course, edges[:, :-1], length)
    slope, curve, level = -bound * jump, torch.zeros_like(jump), functional.pad(-even[:, :-1], (1, 0))
    if process.curved:
        weights = torch.ones_like(edges[0, 1:])
        weights[:3] = weights.new_tensor(solver.GREGORY)[: len(weights)]
        steady = length * bound * (leak * (drift + course) - change)
        bent = (length * bound * (bend - leak**2 * bound) / 2).expand_as(jump)
        # The weights correct for the rule's start, and so must not meet the jumps that came after it.
        later = (weights - 1) * length * bound * leak * (course - course[:, :1])
        slope = slope * (1 + length * leak / 2) + weights * steady - later
        curve = (weights * bent).clamp(-_STEEPEST, _STEEPEST)
    slope = slope.clamp(-_STEEPEST, _STEEPEST)

    def at(values: Tensor) -> Tensor:
        return values.gather(1, step)[..., None]

    start, share = process.starts()
    by_start, by_side = process.log_start_weight(drift[:, :1] + course[:, :1], start)
    by_start = by_start + share + (slope[:, :1] + curve[:, :1] * start) * start
    heaviest = by_start.detach().amax(1, keepdim=True)
    own, sign = process.map(lambda values: values[..., None]), sides(side.device)[side][..., None]
    begun, span = length * step[..., None].to(course.dtype), length * phase
    since = (own.clock(span) if process.bound == "flat" else own.clock(begun + span) - own.clock(begun)).clamp_min(
        1e-14
    )
    if course.shape[1] > 1:
        tilts = torch.stack([level, slope, *[curve] * process.curved], 2)
        carried = Carried.of(start, (by_start - heaviest).exp(), lengths, tilts, step, summed)
        flux = carried.log_flux(step.clamp_min(1), side, since, -(sign * at(slope) + 2 * at(curve)), step > 0)
    else:
        flux = since.new_zeros(*step.shape, since.shape[2])
    rows, queries = (step == 0).nonzero(as_tuple=True)
    if len(rows):  # there the start is a point, and no sum of modes would do
        zero, shares = since.new_zeros(()), (1 - sign[rows, queries] * start[rows]) / 2
        first = log_ending(since.expand_as(flux)[rows, queries, :, None], zero + 2, shares[:, None], zero, zero)
        flux = flux.index_put((rows, queries), (first + (by_start - heaviest)[rows, None]).logsumexp(2))

    # The tilts count only by how they differ from those of a path that stays at the bound, whose weight is known.
    now_even, now_odd = _squares(own, at(course), begun, span)
    known = (by_side + heaviest).gather(1, side)[..., None] - sign * at(slope.cumsum(1))
    if odd is not None and now_odd is not None:
        known = known + sign * (now_odd + at(odd.cumsum(1) - odd))
    if process.curved:
        inwards, fresh = -(sign * at(steady) + 2 * at(bent)), -sign * at(length * leak * bound * jump)
        error = _end_error(inwards, fresh, at(bent), phase, at(lengths))
        known = known - at(curve.cumsum(1)) - error * (step[..., None] > 0)
    time = begun if process.plain else begun + span
    return (flux - now_even + (known + own.log_squeeze(time) - 2 * own.bounds(time)[0].log())).clamp_max(15)


def _end_error(inwards: Tensor, fresh: Tensor, curve: Tensor, phase: Tensor, length: Tensor) -> Tensor:
    """The first two terms of the trapezoid rule's error at a `phase` of a step. They are values of Hurwitz's zeta.

    Of the tilt `inwards` that each step has, a part is `fresh`: it began with this step.
    """
    phase = phase.clamp_min(1e-12)
    root = (1 + phase).sqrt()
    half = phase.sqrt() + root * (0.5 - (1 + phase) * (2 / 3)) - 1 / (24 * root) + root**-5 / 2300
    whole = (phase * (1 - phase) - 1 / 6) / 2
    first = (inwards - fresh) * half + fresh * phase.sqrt() * (0.5 - phase * (2 / 3))
    return (first * (length * (8 / math.pi)).sqrt() + 3 * curve * length * whole).clamp(-0.5, 0.5)


@final
@dataclass(frozen=True)
class Stepped(Passage):
    """`process` has values (rows). `course` (rows, frames) adds to its drift, and the last `frame` lasts for ever."""

    process: Process
    course: Tensor
    frame: float

    @cached_property
    def _steps(self) -> int:
        """In a frame."""
        longest = _LONGEST_PULSED if "peak" in self.process else _LONGEST if self.process.plain else _LONGEST_SMOOTH
        return math.ceil(self.frame / longest - 1e-9)

    @property
    def _length(self) -> float:
        """Of a step, in seconds."""
        return self.frame / self._steps

    def _place(self, time: Tensor) -> Tensor:
        """A time in steps, no later than is ever needed."""
        return time.nan_to_num(1.0).clamp(SHORTEST, self.frame * (self.course.shape[1] + 2)) / self._length

    def _solve(self, row: Tensor, side: Tensor, step: Tensor, phase: Tensor, summed: bool) -> Tensor:
        """The log density (..., points) at each `phase` (..., points) of a step (...). All may share their phases."""
        shape, length = np.broadcast_shapes(step.shape, row.shape, side.shape), self._length
        row, points = row.view(*[1] * (len(shape) - row.ndim), *row.shape), phase.shape[-1]
        if not math.prod(shape):
            return phase.expand(*shape, points)
        # All that is asked of one row goes on one axis, so that it is solved once.
        axes = sorted(range(len(shape)), key=lambda axis: row.shape[axis] == 1)
        row = row.flatten()
        step, side = (own.expand(shape).permute(axes).reshape(len(row), -1) for own in (step, side))
        if shared := phase.ndim == 1:
            phase = phase.expand(len(row), 1, -1)
        else:
            phase = phase.expand(*shape, -1).permute(*axes, -1).reshape(len(row), -1, points)
        latest, order = step.amax(1).sort(descending=True)
        values = torch.stack(list(self.process.values.values()), 1)

        def solve(values: Tensor, course: Tensor, step: Tensor, side: Tensor, phase: Tensor) -> Tensor:
            process = Process(self.process.bound, dict(zip(self.process.values, values.split(1, 1), strict=True)))
            course = course[:, (torch.arange(int(step[0].max()) + 1) // self._steps).clamp_max(course.shape[1] - 1)]

            def ends() -> tuple[Tensor, Tensor]:
                total, now = (own.gather(1, step)[..., None] for own in (course.cumsum(1), course))
                time, moved = length * (step[..., None] + phase), length * (total - now * (1 - phase))
                bound = process.map(lambda values: values[..., None]).bounds(time)[0]
                return time, sides(time.device)[side][..., None] * bound - moved

            return averaged_over_drifts(
                process, lambda own: _log_flux(own, course, length, step, side, phase, summed), ends
            )

        each = (12 if shared and self.process.bound == "flat" else 30) * points if summed else 250
        size = max(8, int(_PART / (each * step.shape[1] + 100 * (1 + float(latest.double().mean())))))
        values, course = values[row[order]], self.course[:, : int(latest[0]) // self._steps + 1][row[order]]
        found = solver.in_parts(solve, size, values, course, step[order], side[order], phase[order])
        return found[order.argsort()].view(*(shape[axis] for axis in axes), -1).permute(*np.argsort(axes).tolist(), -1)

    def log_density(self, time: Tensor, row: Tensor, side: Tensor) -> Tensor:
        place = self._place(time)
        return self._solve(row, side, place.detach().long(), place.frac()[..., None], False)[..., 0]

    def _span(self, first: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
        """The steps (..., steps) that lie between two places, and a log weight that takes out any padding."""
        begins, ends = (own.detach().long()[..., None] for own in (first.minimum(last), last))
        steps = begins + torch.arange(int((ends - begins).max()) + 1)
        return steps.minimum(ends), (steps > ends).to(first.dtype)[..., None] * math.log(TINY)

    def between(self, first: Tensor, last: Tensor, row: Tensor, side: Tensor) -> tuple[Tensor, Tensor]:
        """It breaks at each step, where a density has a cusp."""
        first, last = torch.broadcast_tensors(self._place(first), self._place(last))
        (step, real), (nodes, weights) = self._span(first, last), quadrature(self._points(), first.device)
        low, high = ((own[..., None] - step).clamp(1e-12, 1 - 1e-12).sqrt()[..., None] for own in (first, last))
        roots, span = low + (high - low) * nodes, (high - low).clamp_min(TINY)
        density = self._solve(row[..., None], side[..., None], step, roots.square(), True)
        masses = density + ((2 * self._length * span * roots * weights).log() + real)
        return (self._length * (step[..., None] + roots.square())).flatten(-2), masses.flatten(-2)

    def _points(self, sd: Tensor | None = None) -> int:
        """In each step of a quadrature, whose integrand may have a normal factor with this SD."""
        widths = 0 if sd is None else min(self._length / float(sd.detach().nan_to_num(1).min()), 2 * REACH)
        return math.ceil(2 + max(1 + 30 * self._length, 2 * widths))

    def around(self, time: Tensor, row: Tensor, side: Tensor, sd: Tensor) -> tuple[Tensor, Tensor]:
        """It takes whole steps, which then share their points."""
        step, real = self._span(self._place(time - REACH * sd), self._place((time + REACH * sd).maximum(sd)))
        phase, weights = root_quadrature(self._points(sd))
        density = self._solve(row[..., None], side[..., None], step, phase, True)
        times, masses = self._length * (step[..., None] + phase), density + ((self._length * weights).log() + real)
        return times.flatten(-2), masses.flatten(-2)

    def _ended(self, last: Tensor, row: Tensor) -> Tensor:
        """The chance of having ended by then."""
        _, masses = self.between(0 * last[..., None], last[..., None], row[..., None], torch.arange(2))
        return masses.exp().sum((-2, -1))

    def log_survival(self, time: Tensor, row: Tensor) -> Tensor:
        return (1 - self._ended(time, row)).clamp_min(1e-9).log()

    def log_blurred_survival(self, time: Tensor, row: Tensor, sd: Tensor) -> Tensor:
        counts = (2 * (time / sd - _UNBEGUN)).clamp(0, 1)  # it fades in, so that the likelihood has no jump
        if not counts.any():  # as at the start of most RT windows
            return torch.mul(counts, 0).expand(np.broadcast_shapes(counts.shape, row.shape))
        times, masses = self.around(time[..., None], row[..., None], torch.arange(2), sd[..., None])
        ended = (masses.exp() * torch.special.ndtr((time[..., None, None] - times) / sd[..., None, None])).sum((-2, -1))
        if (before := self._place(time - REACH * sd).detach().floor()).any():
            ended = ended + self._ended(self._length * before, row)
        return torch.log((1 - counts * ended).clamp_min(1e-9))

    def draw(self, row: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Follows each path in short steps, and allows for its touching a bound within one of them."""

        def normal(like: Tensor) -> Tensor:
            return torch.randn(like.shape, generator=generator).double()  # single precision draws far faster

        def uniform(like: Tensor) -> Tensor:
            return torch.empty_like(like).uniform_(generator=generator)

        own, longest = self.process.map(lambda values: values[row]), _DRAWN
        if own.plain and len(row):  # a step is then exact, so long as it cannot touch both bounds
            longest = max(longest, float(own["a"].min() / 7) ** 2)
        steps = math.ceil(self.frame / longest)
        start, length = own["z"] - 0.5, self.frame / steps
        if "sz" in own:
            start = start + own["sz"] * (0.5 - start.abs()) * (2 * uniform(start) - 1)
        if "sv" in own:
            own = Process(own.bound, {**own.values, "v": own["v"] + own["sv"] * normal(start)})
        position, left = start * own["a"], torch.arange(len(row))
        time, side = torch.full_like(start, torch.inf), torch.zeros_like(row)
        for step in range(steps * (self.course.shape[1] + 2)):
            now = start.new_tensor(step * length)
            drift = (
                own.drift(now + length / 2)[0] + self.course[:, min(step // steps, self.course.shape[1] - 1)][row[left]]
            )
            damping = own["leak"] * (length / 2) if "leak" in own else 0.0
            moved = (position * (1 - damping) + drift * length + math.sqrt(length) * normal(position)) / (1 + damping)
            sign = (position + moved).sign()
            before, after = own.bounds(now)[0] - sign * position, own.bounds(now + length)[0] - sign * moved
            ends = uniform(moved) < (before * after * (-2 / length)).clamp_min(-40).exp()
            done, going = ends.nonzero()[:, 0], (~ends).nonzero()[:, 0]
            # Given both ends, the time of the touch is a first passage on another clock.
            passage = draw_passage(before[done].clamp_min(1e-9), after[done] / length, generator)
            time[left[done]], side[left[done]] = now + length / (1 + length / passage), (sign[done] > 0).long()
            position, left, own = moved[going], left[going], own.map(lambda values, going=going: values[going])  # type: ignore[misc]
            if not len(left):
                break
        return time, side
