"""When a diffusion ends, if its drift has a course of its own on each trial that is constant within each frame.

A jump in the drift is exactly one tilt, so with flat bounds and no leak there is no error from the steps. They are
fixed in seconds, and so differ between rows on the solver's clock. The density therefore spreads as a sum of the
interval's sine modes, which all rows share. A row is solved only as far as it is asked about.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import final

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pixeldrift.decision.base import SHORTEST
from pixeldrift.decision.ddm import log_ending
from pixeldrift.decision.dynamic import solver
from pixeldrift.decision.dynamic.passage import REACH, Passage
from pixeldrift.decision.dynamic.process import Process, averaged_over_drifts
from pixeldrift.decision.dynamic.solver import TINY, quadrature, sides
from pixeldrift.decision.wald import draw_passage

_LONGEST, _LONGEST_SMOOTH, _LONGEST_PULSED = 0.11, 0.022, 0.006  # step, in seconds, by what else changes within it
_FEWEST_MODES, _MOST_MODES = 16, 72
_FADED = 16.0  # the last mode falls by this exponent in a step, and by more after steep tilts
_RESOLVED = 4000.0  # over the number of nodes to the fourth power, the shortest clock that they resolve at a bound
_ROUGH = 0.03  # the share of a flux that its last modes may make up
_STEEPEST = 25.0  # a tilt. Only absurd parameters reach it
_PART = 2_000_000  # numbers, roughly, that are worked on at once
_DRAWN = 0.004  # the longest step of a drawn path, in seconds


@cache
def _modes(count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Wave numbers; the matrices from masses to modes and back; and what each mode gives to each side's flux."""
    position, width = solver.nodes(torch.device("cpu"), count * 3 // 2 + 8)
    order = torch.arange(1, count + 1, dtype=torch.float64)
    waves = order * (math.pi / 2)
    shapes = (waves * (1 + position[:, None])).sin()
    exits = torch.stack([waves, -waves * (-1) ** order]) / 2
    exits[:, -1] /= 2  # so that the other side's share of the missing modes, whose signs alternate, cancels
    return waves, shapes, (shapes * width[:, None]).T.contiguous(), exits


def _squares(process: Process, course: Tensor, start: Tensor, span: Tensor | float) -> tuple[Tensor, Tensor]:
    """Half the integral of (drift - side * pull)² over a time in one step, is the first less side times the second."""
    if not process.curved and process.bound == "flat":
        return (process["v"] + course).square() * (span / 2), torch.zeros_like(course)
    times = start + span * quadrature(2, start.device)[0].view(2, 1, 1)
    drift, pull = process.drift(times)[0] + course, process.pull(times)
    return (drift.square() + pull**2).expand(2, -1, -1).sum(0) * (span / 4), (drift * pull).expand(2, -1, -1).sum(0) * (
        span / 2
    )


def _log_flux(process: Process, course: Tensor, length: float, time: Tensor, side: Tensor, summed: bool) -> Tensor:
    """The log density at some times and sides (rows, queries). `course` (rows, steps) is for steps of some `length`.

    The rows must be in order of their latest time, the latest first. `summed` is as for `Passage.log_density`.
    """
    step, sign = (time.detach() / length).long(), sides(time.device)[side]
    edges = length * torch.arange(course.shape[1] + 1, dtype=time.dtype)[None]
    clock, (bound, _, bend) = process.clock(edges), process.bounds(edges[:, :-1])
    (drift, change), leak = process.drift(edges[:, :-1]), process.values.get("leak", 0.0)
    jump = course.diff(prepend=course[:, :1])
    slope, curve = -bound * jump, torch.zeros_like(jump)
    if process.curved:
        weights = torch.ones_like(edges[0, 1:])
        weights[:3] = weights.new_tensor(solver.GREGORY)[: len(weights)]
        steady = length * bound * (leak * (drift + course) - change)
        bent = (length * bound * (bend - leak**2 * bound) / 2).expand_as(jump)
        slope, curve = slope * (1 + length * leak / 2) + weights * steady, (weights * bent).clamp(-_STEEPEST, _STEEPEST)
    slope = slope.clamp(-_STEEPEST, _STEEPEST)
    even, odd = _squares(process, course, edges[:, :-1], length)

    start, share = process.starts()
    by_start, by_side = process.log_start_weight(drift[:, :1] + course[:, :1], start)
    by_start = by_start + share + (slope[:, :1] + curve[:, :1] * start) * start
    heaviest = by_start.detach().amax(1, keepdim=True)
    since = (process.clock(time) - clock.gather(1, step)).clamp_min(1e-14)
    flux = torch.zeros_like(time)
    if course.shape[1] > 1:
        inwards = -(sign * slope.gather(1, step) + 2 * curve.gather(1, step))
        tilts = slope[:, 1:], curve[:, 1:] if process.curved else None, -even[:, :-1]
        carried = _carried(
            start, (by_start - heaviest).exp(), clock.diff(), tilts, step, _FEWEST_MODES + 8 * (not summed)
        )
        flux = (_log_flux_by_modes if summed else _log_flux_by_nodes)(
            *carried, side, since.where(step > 0, 1.0), inwards
        ) + heaviest
    rows, queries = (step == 0).nonzero(as_tuple=True)
    if len(rows):  # there the start is a point, and no sum of modes would do
        zero, shares = time.new_zeros(()), (1 - sign[rows, queries, None] * start[rows]) / 2
        first = log_ending(since[rows, queries, None], zero + 2, shares, zero, zero) + by_start[rows]
        flux = flux.index_put((rows, queries), first.logsumexp(1))

    # The tilts count only by how they differ from those of a path that stays at the bound, whose weight is known.
    begun = length * step.to(time.dtype)
    now_even, now_odd = _squares(process, course.gather(1, step), begun, time - begun)
    flux = (
        flux + by_side.gather(1, side) - now_even + sign * (now_odd + ((odd - slope).cumsum(1) - odd).gather(1, step))
    )
    if process.curved:
        inwards = -(sign * steady.gather(1, step) + 2 * bent.gather(1, step))
        fresh = -sign * (length * leak * bound * jump).gather(1, step)
        error = _end_error(inwards, fresh, bent.gather(1, step), (time - begun) / length, clock.diff().gather(1, step))
        flux = flux - curve.cumsum(1).gather(1, step) - error * (step > 0)
    return (flux + process.log_squeeze(time) - 2 * process.bounds(time)[0].log()).clamp_max(15)


def _carried(
    start: Tensor,
    weight: Tensor,
    lengths: Tensor,
    tilts: tuple[Tensor, Tensor | None, Tensor],
    step: Tensor,
    fewest: int,
) -> tuple[Tensor, Tensor, int]:
    """The masses just after each tilt that is needed, each query's place among those, and the number of modes.

    The `tilts` are the slopes, curves and levels (rows, steps - 1) of the steps after the first.
    """
    faded = _FADED + 1.5 * float(tilts[0].detach().nan_to_num().abs().max())
    count = math.sqrt(8 * faded / max(float(lengths.detach().nan_to_num(1).min()), 1e-9)) / math.pi
    count = int(np.clip(4 * math.ceil(count / 4), fewest, _MOST_MODES))
    waves, to_modes, to_masses, _ = _modes(count)
    rates, running = waves.square() / -2, step.amax(1) >= torch.arange(1, lengths.shape[1])[:, None]
    counts = running.sum(1)
    sizes, (steps, rows) = counts.tolist(), running.nonzero(as_tuple=True)
    places = rows * tilts[0].shape[1] + steps
    slope, curve, level = (own if own is None else own.flatten()[places] for own in tilts)
    assert slope is not None
    factors = solver.tilts(slope, curve, level, len(to_modes))
    if torch.allclose(lengths[:, :1], lengths, rtol=1e-11, atol=0):  # as with flat bounds
        decay = (lengths[: sizes[0], :1] * rates).clamp_min(-200).exp()
        decays = [decay if size == len(decay) else decay[:size] for size in sizes]
    else:
        decays = list((lengths[rows, steps, None] * rates).clamp_min(-200).exp().split(sizes))
    modes = ((waves * (1 + start[: sizes[0], :, None])).sin() * weight[: sizes[0], :, None]).sum(1)

    def spread(number: int, masses: Tensor) -> Tensor:
        return (masses @ to_modes * decays[number + 1]) @ to_masses

    carried = torch.cat(list(solver.carry(modes * decays[0] @ to_masses, factors.split(sizes), spread)))
    index = (counts.cumsum(0) - counts)[(step - 1).clamp_min(0)] + torch.arange(len(step))[:, None] * (step > 0)
    return carried, index, count


def _log_flux_by_nodes(
    carried: Tensor, index: Tensor, count: int, side: Tensor, since: Tensor, inwards: Tensor
) -> Tensor:
    """The log flux at a clock `since` a tilt, whose slope at the bound is `inwards`. It holds even just after it."""
    position = solver.nodes(since.device, carried.shape[1])[0]
    shortest, images = _RESOLVED / len(position) ** 4, 1 + int(since.detach().nan_to_num().max().clamp_max(25).sqrt())

    def at(places: Tensor, side: Tensor, clock: Tensor) -> Tensor:
        exits = solver.leaving(1 - sides(clock.device)[side][..., None] * position, clock[..., None], images)
        return ((carried[places] * exits).sum(-1).abs() + TINY).log()

    flux, early = at(index, side, since.clamp_min(shortest)), (since < shortest).nonzero(as_tuple=True)
    if not len(early[0]):
        return flux

    # The nodes cannot resolve so short a time. But without what the tilt adds, the log flux is nearly straight in it.
    def added(clock: Tensor) -> Tensor:
        reach = inwards[early] * clock.sqrt()  # what follows is the log mean of exp(reach * a Maxwell variable)
        return reach * (math.sqrt(8 / math.pi) + reach * (1.5 - 4 / math.pi))

    first = torch.full_like(since[early], shortest)
    one, two = flux[early] - added(first), at(index[early], side[early], 2 * first) - added(2 * first)
    return flux.index_put(early, one + (two - one) * (since[early] / shortest - 1) + added(since[early]))


def _log_flux_by_modes(
    carried: Tensor, index: Tensor, count: int, side: Tensor, since: Tensor, inwards: Tensor
) -> Tensor:
    """The same for far less work. It is less exact just after a tilt, so it serves only for integrals over time."""
    waves, to_modes, _, exits = _modes(count)
    modes = ((carried @ to_modes)[:, None] * exits).flatten(0, 1).index_select(0, (2 * index + side).flatten())
    decays = (since.reshape(-1, 1) * (waves.square() / -2)).clamp_min_(-200).exp_()
    terms = modes * decays
    flux = terms.sum(1).view_as(since)
    # The missing modes have then not yet faded. Their sum is known, from the bend that the tilt made.
    scaled = (waves[-1] * (since / 2).sqrt()).clamp_max(10)
    missing = ((-scaled.square()).exp() - math.sqrt(math.pi) * scaled * scaled.erfc()) * (4 / math.pi / waves[-1])
    found = ((flux / (1 + missing * inwards).clamp_min(0.1)).abs() + TINY).log()
    # After a steep tilt, what is missing from one side can swamp the other. The last modes show where.
    last = terms.detach()[:, -2:].abs().sum(1).view_as(since)
    rough = (last > _ROUGH * flux.detach().abs()).nonzero(as_tuple=True)
    if not len(rough[0]):
        return found
    own = (values[rough] for values in (side, since, inwards))
    return found.index_put(rough, _log_flux_by_nodes(carried, index[rough], count, *own))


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
        changing = self.process.curved or self.process.bound != "flat"
        longest = _LONGEST_PULSED if "peak" in self.process else _LONGEST_SMOOTH if changing else _LONGEST
        return math.ceil(self.frame / longest - 1e-9)

    def log_density(self, time: Tensor, row: Tensor, side: Tensor, summed: bool = False) -> Tensor:
        shape = np.broadcast_shapes(time.shape, row.shape, side.shape)
        row = row.view(*[1] * (len(shape) - row.ndim), *row.shape)
        if not math.prod(shape):
            return time.expand(shape)
        # All that is asked of one row goes on one axis, so that it is solved once.
        axes = sorted(range(len(shape)), key=lambda axis: row.shape[axis] == 1)
        row = row.flatten()
        time, side = (own.expand(shape).permute(axes).reshape(len(row), -1) for own in (time, side))
        time, length = (
            time.nan_to_num(1.0).clamp(SHORTEST, self.frame * (self.course.shape[1] + 2)),
            self.frame / self._steps,
        )
        latest, order = time.detach().amax(1).sort(descending=True)
        values = torch.stack(list(self.process.values.values()), 1)

        def solve(values: Tensor, course: Tensor, time: Tensor, side: Tensor) -> Tensor:
            process = Process(self.process.bound, dict(zip(self.process.values, values.split(1, 1), strict=True)))
            frames = torch.arange(int(time.detach().max() / length) + 1) // self._steps
            course, sign = course[:, frames.clamp_max(course.shape[1] - 1)], sides(time.device)[side]

            def moved() -> Tensor:
                step, total = (time.detach() / length).long(), functional.pad(course.cumsum(1), (1, 0))
                so_far = length * total.gather(1, step) + course.gather(1, step) * (time - length * step.to(time.dtype))
                return sign * process.bounds(time)[0] - so_far

            return averaged_over_drifts(
                process, lambda own: _log_flux(own, course, length, time, side, summed), time, moved
            )

        size = max(
            8, int(_PART / ((24 if summed else 250) * time.shape[1] + 120 * (1 + float(latest.mean()) / length)))
        )
        course = self.course[:, : int(latest[0] / self.frame) + 2]
        found = solver.in_parts(solve, size, values[row[order]], course[row[order]], time[order], side[order])
        return found[order.argsort()].view([shape[axis] for axis in axes]).permute(np.argsort(axes).tolist())

    def rule(self, first: Tensor, last: Tensor, points: int = 0) -> tuple[Tensor, Tensor]:
        """A quadrature (..., points) between two times. It breaks at each step, where a density has a cusp."""
        length, (first, last) = self.frame / self._steps, torch.broadcast_tensors(first, last)
        first = first.clamp_min(0)
        last = last.maximum(first).clamp_max(self.frame * (self.course.shape[1] + 2))
        begins, ends = ((own.detach().nan_to_num() / length).floor() for own in (first.minimum(last), last))
        steps = begins[..., None] + torch.arange(int((ends - begins).max()) + 1)
        origins = length * steps.minimum(ends[..., None])
        low, high = (
            ((own[..., None] - origins).clamp(1e-14, length * (1 - 1e-12))).sqrt()[..., None] for own in (first, last)
        )
        nodes, weights = quadrature(points or math.ceil(3 + 40 * length), first.device)
        roots, span = low + (high - low) * nodes, (high - low).clamp_min(0) * (steps <= ends[..., None])[..., None]
        return (origins[..., None] + roots.square()).flatten(-2), (2 * span * roots * weights).flatten(-2)

    def around(self, time: Tensor, sd: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        last, length = (time + REACH * sd).maximum(sd), self.frame / self._steps
        widths = min(length / float(sd.detach().nan_to_num(1).min()), 2 * REACH)
        return *self.rule(time - REACH * sd, last, math.ceil(3 + 2 * widths)), last

    def _ended(self, times: Tensor, weights: Tensor, row: Tensor) -> Tensor:
        """The log of what a quadrature of both sides' densities leaves of 1."""
        density = self.log_density(times[..., None, :], row[..., None, None], torch.arange(2)[:, None], True)
        return (1 - (density.exp() * weights[..., None, :]).sum((-2, -1))).clamp_min(1e-9).log()

    def log_survival(self, time: Tensor, row: Tensor) -> Tensor:
        return self._ended(*self.rule(torch.zeros_like(time), time), row)

    def log_blurred_survival(self, time: Tensor, row: Tensor, sd: Tensor) -> Tensor:
        times, weights, _ = self.around(time, sd)
        weights = weights * torch.special.ndtr((time[..., None] - times) / sd[..., None])
        if (time > REACH * sd).any():
            before = self.rule(torch.zeros_like(time), time - REACH * sd)
            times, weights = (torch.cat(both, -1) for both in zip(before, (times, weights), strict=True))
        return self._ended(times, weights, row)

    def draw(self, row: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Follows each path in short steps, and allows for its touching a bound within one of them."""

        def normal(like: Tensor) -> Tensor:
            return torch.randn(like.shape, generator=generator).double()  # single precision draws far faster

        def uniform(like: Tensor) -> Tensor:
            return torch.empty_like(like).uniform_(generator=generator)

        own, steps = self.process.map(lambda values: values[row]), math.ceil(self.frame / _DRAWN)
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
