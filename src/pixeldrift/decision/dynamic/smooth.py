"""When a diffusion ends, if its drift and its bounds change smoothly.

The steps are the same for every process on the solver's clock, short at first and then longer, so the matrices are
constants. The tilts are then the trapezoid rule for a path's weight. Its leading error, which comes from the path's
last approach to the bound, vanishes at one point in each step. The density is taken there, and a spline joins those.
"""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, final

import numpy as np
import torch
from torch import Tensor

from pixeldrift.decision.base import SHORTEST
from pixeldrift.decision.ddm import log_drift_factor
from pixeldrift.decision.dynamic import solver
from pixeldrift.decision.dynamic.passage import REACH, Passage, pick
from pixeldrift.decision.dynamic.process import Process, averaged_over_drifts
from pixeldrift.decision.dynamic.solver import TINY, quadrature, sides
from pixeldrift.decision.wald import log_passage

STEPS = 48
_SHORTEST, _GROWTH = 0.005, 0.135  # steps grow logistically, from this length to the longest
_LONGEST = {"flat": 0.2, "linear": 0.8, "exponential": 0.8}  # the clock runs ever faster as bounds collapse
_PHASE = 0.65694  # a zero of Hurwitz's zeta function at -1/2
_NEXT, _AFTER = 0.02955, 0.03853  # there, that function at -1, and at -3/2 times the root of 8 / pi
_SQUARED = -0.012  # the factor on the error's term in the tilt's square, by comparison with an integral equation
_LATE, _MODES = 0.3, 8  # the clock from which a closed form is a sum of modes, and their number
_STEEPEST = 7.0  # a tilt. Only absurd parameters reach it, and all of them together cannot overflow
_PART = 400  # rows, whose steps fit in a CPU's cache
_MANY = 500  # rows, from which it pays to look for equal ones
_AROUND, _BETWEEN = 24, 80  # points in the integrals over a varying non-decision time, and over a window
_EARLY = 0.003  # in units of a², the time from which the points of a window are even in its logarithm
_POINTS, _SLICES = 3, 8  # in each cell of the spline: for its mass, and for a draw


@final
class _Grid:
    """The constants. The spline's knots are at `_PHASE` of each step, and a cell ends at each knot."""

    def __init__(self, bound: str, device: torch.device) -> None:
        from scipy.interpolate import CubicSpline

        self._longest = _LONGEST[bound]
        steps = torch.arange(STEPS, dtype=torch.float64, device=device)
        self.edges, self.knots = self.clock(steps), self.clock(steps + _PHASE)
        self.lengths, self.paces = self.pace(self.edges), self.pace(self.knots)
        self.stretch, self.widths = _GROWTH * (1 - self.paces / self._longest), self.lengths.clone()
        self.widths[:3] *= steps.new_tensor(solver.GREGORY)
        self.wander = self.lengths.square() / (24 * self.widths)
        position = solver.nodes(device)[0][None, :, None]
        self.spreads = solver.spread_from(position, self.edges.diff()[1:, None, None], 4).unbind()
        distance = 1 - position.mT * sides(device)[:, None]
        self.exits = solver.leaving(distance, (self.knots - self.edges)[1:, None, None], 4)
        self.back = [spread.T for spread in (self.spreads[-1], *self.spreads[::-1])]  # the first meets only zeros

        self.waves, late = (1 + steps[:_MODES]) * (np.pi / 2), self.knots[self.knots > _LATE]
        self.faded = self.waves[:, None] / 2 * (self.waves[:, None].square() * late / -2).clamp_min(-200).exp()

        self.ends = torch.cat([steps[:1], steps + _PHASE])
        points, weights = quadrature(2, device)
        self.between = self.clock(self.ends[:-1] + self.ends.diff() * points[:, None])
        self.spans = self.pace(self.between) * self.ends.diff() * weights[:, None]

        spline, origins = CubicSpline(np.arange(STEPS), np.eye(STEPS)), np.arange(STEPS) - 1.0
        powers = [spline(origins, order) / factorial for order, factorial in enumerate([1, 1, 2, 6])]
        self.powers = torch.tensor(np.stack(powers, 1).reshape(-1, STEPS).T.copy(), device=device)
        self.differences = torch.tensor(np.gradient(np.eye(STEPS), axis=1), device=device)
        self.onwards = torch.eye(STEPS, dtype=steps.dtype, device=device) + _PHASE * self.differences
        points, weights = quadrature(_POINTS, device)
        low, span = self.ends[:-1].sqrt(), self.ends.sqrt().diff()  # in the root, since a density can begin at once
        roots = low + span * points[:, None]
        self.inside = self.clock(roots.square().flatten())
        self.to_inside = torch.tensor(spline(roots.square().flatten().cpu().numpy() - _PHASE).T, device=device)
        self.log_shares = (self.pace(self.inside) * (2 * roots * span * weights[:, None]).flatten()).log()

    def clock(self, place: Tensor) -> Tensor:
        """The clock after so many steps."""
        return (_SHORTEST / self._longest * (_GROWTH * place).expm1()).log1p() * (self._longest / _GROWTH)

    def place(self, clock: Tensor) -> tuple[Tensor, Tensor]:
        """The inverse of `clock`, up to the last knot, and the cell that it lies in."""
        place = ((clock * (_GROWTH / self._longest)).expm1() * (self._longest / _SHORTEST)).log1p() / _GROWTH
        return place, (place.detach().nan_to_num() + (1 - _PHASE)).long().clamp(0, STEPS - 1)

    def pace(self, clock: Tensor) -> Tensor:
        """The length of a step at this clock."""
        return self._longest - (self._longest - _SHORTEST) * (clock * (-_GROWTH / self._longest)).exp()


_grid = cache(_Grid)


class _Carry(torch.autograd.Function):
    """The flux (steps, 2, rows) after each tilt (steps, rows, 3) of some masses (rows, nodes).

    The gradient is written out, because it can then reuse its memory.
    """

    @staticmethod
    def forward(ctx: Any, masses: Tensor, tilts: Tensor, grid: _Grid) -> Tensor:
        factors = solver.tilts(tilts)
        carried = torch.empty_like(factors)
        for now, factor, spread in zip(carried, factors, [None, *grid.spreads], strict=True):
            masses = (now.copy_(masses) if spread is None else torch.mm(masses, spread, out=now)).mul_(factor)
        ctx.grid = grid
        ctx.save_for_backward(factors, carried)
        return grid.exits @ carried.mT

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, Tensor, None]:
        (factors, carried), grid = ctx.saved_tensors, ctx.grid
        slopes, later = slope.contiguous().mT @ grid.exits, torch.zeros_like(carried[0])
        for now, factor, spread in zip(slopes.unbind()[::-1], factors.unbind()[::-1], grid.back, strict=True):
            torch.mul(now.addmm_(later, spread), factor, out=later)
        return later, slopes.mul_(carried) @ solver.powers(slope.device).T, None


def _log_flux(process: Process) -> Tensor:
    """The log density (rows, 2, STEPS) of each side at the knots, per unit of the clock. Values are (rows, 1)."""
    device = process["a"].device
    grid, side = _grid(process.bound, device), sides(device)[:, None]
    time = process.time(grid.edges)
    (bound, _, bend), (drift, change) = process.bounds(time), process.drift(time)
    leak, scale = process.values.get("leak", 0.0), grid.widths * bound**3
    slope = (scale * (leak * drift - change)).clamp(-_STEEPEST, _STEEPEST)
    curve = (scale * (bend - leak**2 * bound) / 2).clamp(-_STEEPEST, _STEEPEST)
    # Tilts at points overstate the variance of a path's weight, so some is taken out (Takahashi and Imada, 1984).
    wander = grid.wander.minimum(1 / (1 + 8 * (slope.abs() + curve.abs())))
    damped = 1 - 4 * wander * curve
    tilts = torch.stack([own.T for own in (0 * slope, slope * damped, curve * damped)], 2)

    start, share = process.starts()
    by_start, by_side = process.log_start_weight(drift[:, :1], start)
    by_start = by_start + share + (slope[:, :1] + curve[:, :1] * start) * start
    heaviest = by_start.detach().amax(1, keepdim=True)
    masses = solver.spread_from(start[..., None], grid.edges[1].view(1, 1, 1), 0)
    masses = (masses * (by_start - heaviest).exp()[..., None]).sum(1)
    later = _Carry.apply(masses, tilts[1:], grid).permute(2, 1, 0).clamp_min(TINY).log() + heaviest[..., None]
    first = (log_passage(grid.knots[0], 1 - side * start[:, None], 0.0) + by_start[:, None]).logsumexp(2, keepdim=True)

    # The tilts count only by how they differ from those of a path that stays at the bound, whose weight is known.
    flux = torch.cat([first, later], 2) - (wander * slope.square() + curve).cumsum(1)[:, None]
    flux = flux - side * slope.cumsum(1)[:, None]
    flux = flux - _end_error(grid, flux, slope, curve)
    both = process.map(lambda values: values[..., None])
    time = both.time(grid.between)
    drift, pull, span = both.drift(time)[0], both.pull(time), grid.spans * both.bounds(time)[0].square()
    even = process.log_squeeze(process.time(grid.knots)) - (span * (drift.square() + pull**2)).sum(1).cumsum(1) / 2
    return flux + by_side[..., None] + even[:, None] + side * (span * drift * pull).sum(1).cumsum(1)[:, None]


def _end_error(grid: _Grid, flux: Tensor, slope: Tensor, curve: Tensor) -> Tensor:
    """The next terms of the trapezoid rule's error at each knot (Navot, 1961).

    A path that ends there was, a short while before, at a distance that grows as the root of that while.
    """
    slope, curve = (values * (grid.lengths / grid.widths) for values in (slope, curve))
    inwards = -(sides(flux.device)[:, None] * slope[:, None] + 2 * curve[:, None])
    growth = (flux @ grid.differences).clamp(-20, 20) / 3 - grid.stretch / 4
    now, bent = inwards @ grid.onwards, (curve @ grid.onwards)[:, None]
    later = now * growth - inwards @ grid.differences
    error = grid.paces * (3 * _NEXT * bent + _SQUARED * now.square()) + _AFTER * grid.paces.sqrt() * later
    return error.clamp(-0.5, 0.5)


def _log_flux_of_varying_drifts(process: Process) -> Tensor:
    """`_log_flux`, averaged over the drifts of different trials."""
    grid, side = _grid(process.bound, process["a"].device), sides(process["a"].device)[:, None]
    own = process.map(lambda values: values[..., None])
    time = own.time(grid.knots)
    if not process.plain:
        return averaged_over_drifts(process, _log_flux, lambda: (time, side * own.bounds(time)[0]))
    # Each start has a closed form, as in `pixeldrift.decision.ddm`. At these clocks its series need only a few terms.
    start, share = (values.T[..., None, None] for values in process.starts())
    distance, early = 1 - side * start, grid.knots[: STEPS - grid.faded.shape[1]]
    returning = (4 - distance) / distance * ((4 * distance - 8) / early).clamp_min(-200).exp()
    images = log_passage(early, distance, 0.0) + (1 - returning).clamp_min(TINY).log()
    modes = ((distance * grid.waves).sin() @ grid.faded).clamp_min(TINY).log()
    drifted = log_drift_factor(time, distance * own["a"] / 2, side * own["v"], own.values.get("sv", 0 * own["v"]))
    return (torch.cat([images, modes], -1) + (drifted + share)).logsumexp(0)


def _table(bound: str, names: list[str], rows: Tensor) -> Tensor:
    """(rows, 2, 2 STEPS + 2): for each side its spline's knots, each cell's mass, the tail's mass and its rate.

    The knots hold the log density less `Process.log_rise`, which no spline could follow.
    """
    grid, process = _grid(bound, rows.device), Process(bound, dict(zip(names, rows.split(1, 1), strict=True)))
    flux = _log_flux_of_varying_drifts(process).clamp_max(30)
    own, side = process.map(lambda values: values[..., None]), sides(rows.device)[:, None]
    knots = flux - own.log_rise(grid.knots, side)
    cells = knots @ grid.to_inside + (own.log_rise(grid.inside, side) + grid.log_shares)
    cells = cells.clamp(-500, 30).exp().unflatten(2, (_POINTS, STEPS)).sum(2)
    rate = ((flux[..., -2:-1] - flux[..., -1:]) / (grid.knots[-1] - grid.knots[-2])).clamp_min(1e-4)
    return torch.cat([knots, cells, flux[..., -1:].clamp_min(-500).exp() / rate, rate], 2)


def _solved_once(bound: str, names: list[str], rows: Tensor) -> Tensor:
    """`_table`, solved once for rows that are equal. Each of those still has a gradient of its own, by differences."""
    solve = partial(solver.in_parts, partial(_table, bound, names), _PART)
    if len(rows) < _MANY or rows.is_cuda:
        return solve(rows)
    mixed = rows.detach().numpy() @ np.sqrt(np.arange(2.0, len(names) + 2) + np.pi)
    first, which = map(torch.tensor, np.unique(mixed, return_index=True, return_inverse=True)[1:])
    distinct, sloped = rows.detach()[first], rows.requires_grad and torch.is_grad_enabled()
    if len(first) * (len(names) if sloped else 1) >= len(rows) or not distinct[which].equal(rows):
        return solve(rows)
    if not sloped:
        return solve(distinct)[which]
    shifts = torch.diag_embed(1e-5 * (distinct.abs() + 1e-3 * (distinct.abs() < 1e-3)))
    above, below = (solve((distinct[:, None] + sign * shifts).flatten(0, 1)) for sign in (1, -1))
    slopes = (above - below).view(*distinct.shape, -1) / (2 * shifts.sum(2, keepdim=True))
    # Each row's change is zero, but its gradient passes through its own slopes.
    places = which[:, None] * len(names) + torch.arange(len(names))
    change = torch.embedding_bag(
        slopes.flatten(0, 1),
        places.flatten(),
        torch.arange(len(rows)) * len(names),
        per_sample_weights=(rows - rows.detach()).flatten(),
    )[0]
    return solve(distinct)[which] + change.view(len(rows), 2, -1)


def _latest(time: Tensor, sd: Tensor) -> Tensor:
    """Where `Smooth.around` ends."""
    return (time + REACH * sd).maximum(sd + SHORTEST)


@final
@dataclass(frozen=True)
class Smooth(Passage):
    """`process` has values (rows), and `table` is as `_table` gives it."""

    process: Process
    table: Tensor

    @staticmethod
    def solve(process: Process) -> "Smooth":
        rows = torch.stack(list(process.values.values()), 1)
        own = {name: process[name] for name in ("a", "z", "sz", "collapse") if name in process}
        return Smooth(Process(process.bound, own), _solved_once(process.bound, list(process.values), rows))

    @cached_property
    def _powers(self) -> Tensor:
        """The spline's coefficients, (rows x 2 x cells, 4)."""
        return (self.table[..., :STEPS] @ self._grid.powers).view(-1, 4)

    @cached_property
    def _left(self) -> Tensor:
        """The mass (rows, cells + 1) from each cell's start on. The last is the tail's."""
        return self.table[..., STEPS:-1].sum(1).flip(1).cumsum(1).flip(1)

    @cached_property
    def _log_total(self) -> Tensor:
        """Dividing by this takes out the error that all times share. Much less than 1 is mass before the first knot."""
        return self._left[:, 0].clamp_min(0.98).log()

    @property
    def _grid(self) -> _Grid:
        return _grid(self.process.bound, self.table.device)

    def _spline(self, place: Tensor, cell: Tensor, clock: Tensor, row: Tensor, side: Tensor) -> Tensor:
        """The log density per unit of the clock."""
        index, offset = (2 * row + side) * STEPS + cell, place - (cell + (_PHASE - 1))
        zeroth, first, second, third = self._powers.index_select(0, index.flatten()).view(*index.shape, 4).unbind(-1)
        value = zeroth.addcmul(offset, first.addcmul(offset, second.addcmul(offset, third)))
        return (value + self.process.map(lambda values: values[row]).log_rise(clock, 2 * side - 1)).clamp_max(30)

    def log_density(self, time: Tensor, row: Tensor, side: Tensor) -> Tensor:
        own = self.process.map(lambda values: values[row])
        clock, rate = own.clock(time), self.table[..., -1].flatten()[2 * row + side]
        inside = clock.minimum(self._grid.knots[-1])
        density = self._spline(*self._grid.place(inside), inside, row, side) - rate * (clock - inside)
        return density - (2 * own.bounds(time)[0].log() + self._log_total[row])

    def log_survival(self, time: Tensor, row: Tensor) -> Tensor:
        grid, clock = self._grid, self.process.map(lambda values: values[row]).clock(time)
        (place, cell), (points, weights) = grid.place(clock.minimum(grid.knots[-1])), quadrature(_POINTS, time.device)
        rest = (grid.ends[cell + 1] - place)[..., None, None]
        places = place[..., None, None] + rest * points
        clocks, side = grid.clock(places), torch.arange(2, device=row.device)[:, None]
        density = self._spline(places, cell[..., None, None], clocks, row[..., None, None], side).clamp_min(-500).exp()
        left = (density * (rest * weights * grid.pace(clocks))).sum((-2, -1)) + self._left[row, cell + 1]
        tail, rate = self.table[..., -2:][row].unbind(-1)
        late = (tail.log() - rate * (clock - grid.knots[-1]).clamp_min(0)[..., None]).logsumexp(-1)
        return torch.where(clock < grid.knots[-1], left.clamp_min(TINY).log(), late) - self._log_total[row]

    def between(self, first: Tensor, last: Tensor, row: Tensor, side: Tensor) -> tuple[Tensor, Tensor]:
        (points, weights), early = quadrature(_BETWEEN, first.device), _EARLY * self.process["a"][row].square()
        low, high = ((own.clamp_min(SHORTEST) + early).log()[..., None] for own in (first, last))
        shifted = (low + (high - low) * points).exp()
        times, shares = shifted - early[..., None], (shifted * (high - low) * weights).clamp_min(TINY).log()
        return times, self.log_density(times, row[..., None], side[..., None]) + shares

    def around(self, time: Tensor, row: Tensor, side: Tensor, sd: Tensor) -> tuple[Tensor, Tensor]:
        """The points are even in the root of the time, since a density rises much faster than it falls."""
        points, weights = quadrature(_AROUND, time.device)
        first = (time - REACH * sd).clamp_min(SHORTEST).sqrt()[..., None]
        span = _latest(time, sd).sqrt()[..., None] - first
        roots = first + span * points
        times, shares = roots.square(), (roots * (2 * span * weights) + TINY).log()
        return times, self.log_density(times, row[..., None], side[..., None]) + shares

    def log_blurred_survival(self, time: Tensor, row: Tensor, sd: Tensor) -> Tensor:
        times, masses = self.around(time[..., None], row[..., None], torch.arange(2, device=row.device), sd[..., None])
        later = masses + torch.special.log_ndtr((times - time[..., None, None]) / sd[..., None, None])
        return torch.logaddexp(later.logsumexp((-2, -1)), self.log_survival(_latest(time, sd), row))

    def draw(self, row: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        grid, masses = self._grid, self.table[..., STEPS:-1].flatten(1)[row]
        chosen = pick(masses, generator)
        side, cell = chosen // (STEPS + 1), chosen % (STEPS + 1)
        inside, uniform = cell.clamp_max(STEPS - 1), masses.new_empty(len(row)).uniform_(generator=generator)
        start, width = grid.ends[inside], grid.ends.diff()[inside] / _SLICES
        places = start[:, None] + width[:, None] * (torch.arange(_SLICES) + 0.5)
        clocks = grid.clock(places)
        density = self._spline(places, inside[:, None], clocks, row[:, None], side[:, None]) + grid.pace(clocks).log()
        clock = grid.clock(start + width * (pick(density.softmax(1), generator) + uniform))
        clock = torch.where(cell < STEPS, clock, grid.knots[-1] - (-uniform).log1p() / self.table[row, side, -1])
        return self.process.map(lambda values: values[row]).time(clock), side
