"""Carries paths through steps whose lengths differ from row to row, as sums of the interval's sine modes.

A mode only fades within a step, so all rows share the matrices that take modes to nodes, for a tilt, and back.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import final

import numpy as np
import torch
from torch import Tensor

from pixeldrift.decision.dynamic import solver
from pixeldrift.decision.dynamic.solver import TINY, sides

_FEWEST, _MOST = 16, 72  # modes
_FADED = 16.0  # the last mode falls by this exponent in a step, and by more after steep tilts
_RESOLVED = 4000.0  # over the number of nodes to the fourth power, the shortest clock that they resolve at a bound
_ROUGH = 0.4  # the share of a flux that its last modes may make up
_TAPER = (7 / 8, 1 / 2, 1 / 8)  # on the last modes, so that the other side's share, which alternates, cancels


@cache
def _waves(count: int) -> tuple[Tensor, Tensor]:
    """Wave numbers, and what each mode gives to each side's flux."""
    order = torch.arange(1, count + 1, dtype=torch.float64)
    waves = order * (math.pi / 2)
    exits = torch.stack([waves, -waves * (-1) ** order]) / 2
    exits[:, -len(_TAPER) :] *= exits.new_tensor(_TAPER)
    return waves, exits


@cache
def _matrices(count: int, nodes: int) -> tuple[Tensor, Tensor]:
    """From masses to modes, and back."""
    position, width = solver.nodes(torch.device("cpu"), nodes)
    shapes = (_waves(count)[0] * (1 + position[:, None])).sin()
    return shapes, (shapes * width[:, None]).T.contiguous()


def _faded(clock: Tensor, count: int) -> Tensor:
    """What is left (..., modes) of each mode after a clock (...)."""
    return (clock[..., None] * (_waves(count)[0].square() / -2)).clamp_min_(-200).exp_()


@final
@dataclass(frozen=True)
class Carried:
    """The `modes` just after each tilt. Those of a step begin at its `offsets`, and have the rows that still run.

    `lengths` (rows, steps) are on the clock, and `tilts` (rows, steps, terms) are as `solver.tilts` takes them.
    """

    modes: Tensor
    offsets: Tensor
    lengths: Tensor
    tilts: Tensor
    summed: bool

    @staticmethod
    def of(start: Tensor, weight: Tensor, lengths: Tensor, tilts: Tensor, step: Tensor, summed: bool) -> "Carried":
        """From weighted starts (rows, starts), as far as some steps (rows, queries). The longest rows come first."""
        faded = _FADED + 1.5 * float(tilts[..., 1].detach().nan_to_num().abs().max())
        count = math.sqrt(8 * faded / max(float(lengths.detach().nan_to_num(1).min()), 1e-9)) / math.pi
        count = int(np.clip(4 * math.ceil(count / 4), _FEWEST, _MOST))
        to_modes, to_masses = _matrices(count, count + (8 if summed else 4))
        # Only a sum needs the modes after the last tilt. A single density takes that one on finer nodes.
        running = (step.amax(1) - int(not summed)).clamp_min(0) >= torch.arange(lengths.shape[1])[:, None]
        sizes = [size for size in running.sum(1).tolist() if size]
        modes = [((_waves(count)[0] * (1 + start[..., None])).sin() * weight[..., None]).sum(1)]
        even = torch.allclose(lengths[:, :1], lengths, rtol=1e-11, atol=0)  # as with flat bounds
        fading, each = _faded(lengths[:, 0], count), lengths.unbind(1)
        for number, (size, tilt) in enumerate(zip(sizes[1:], tilts.transpose(0, 1).contiguous()[1:], strict=False)):
            fading = fading[:size] if even else _faded(each[number][:size], count)
            masses = (modes[-1][:size] * fading) @ to_masses * solver.tilts(tilt[:size], len(to_modes))
            modes.append(masses @ to_modes)
        return Carried(torch.cat(modes), torch.tensor([0, *sizes]).cumsum(0), lengths, tilts, summed)

    def log_flux(self, step: Tensor, side: Tensor, since: Tensor, inwards: Tensor, wanted: Tensor) -> Tensor:
        """The log flux (rows, queries, points) at a clock `since` the tilt of a step, where it is `wanted`.

        `inwards` (rows, queries, 1) is that tilt's slope at the bound. The others but `since` are (rows, queries).
        """
        row = torch.arange(len(step))[:, None].expand_as(step)
        if self.summed:
            flux, rough = self._by_modes(self.offsets[step * wanted] + row, side, since, inwards)
        else:
            flux, rough = torch.zeros_like(since), torch.ones_like(since, dtype=torch.bool)
        places = (rough & wanted[..., None]).nonzero(as_tuple=True)
        if not len(places[0]):
            return flux
        row, step, side, inwards = (own[places[:2]] for own in (row, step, side, inwards[..., 0]))
        return flux.index_put(places, self._by_nodes(row, step, side, since.expand_as(flux)[places], inwards))

    def _by_modes(self, index: Tensor, side: Tensor, since: Tensor, inwards: Tensor) -> tuple[Tensor, Tensor]:
        """It takes little work, but is less exact just after a tilt. Also says where it is too rough to use."""
        count = self.modes.shape[1]
        (waves, exits), fading = _waves(count), _faded(since, count)
        modes = self.modes.index_select(0, index.flatten()).view(*index.shape, -1) * exits[side]
        flux = modes @ fading[:, 0].mT if since.shape[1] == 1 else (modes[:, :, None] * fading).sum(3)
        # The missing modes have then not yet faded. Their sum is known, from the bend that the tilt made.
        scaled = (waves[-2] * (since / 2).sqrt()).clamp_max(10)
        missing = ((-scaled.square()).exp() - math.sqrt(math.pi) * scaled * scaled.erfc()) * (4 / math.pi / waves[-2])
        # After a steep tilt, what is missing from one side can swamp the other. The last modes show where.
        last = modes.detach()[..., -3:-1].abs().sum(2, keepdim=True) / _ROUGH
        rough = last * fading.detach()[..., -3] > flux.detach()
        return (flux / (1 + missing * inwards).clamp_min(0.1)).clamp_min(TINY).log(), rough

    def _by_nodes(self, row: Tensor, step: Tensor, side: Tensor, since: Tensor, inwards: Tensor) -> Tensor:
        """The same for some queries, all on one axis. It holds even just after the tilt."""
        count = self.modes.shape[1]
        position = solver.nodes(since.device, nodes := max(44, count * 3 // 2 + 8))[0]
        before = self.modes[self.offsets[step - 1] + row] * _faded(self.lengths[row, step - 1], count)
        masses = before @ _matrices(count, nodes)[1] * solver.tilts(self.tilts[row, step], nodes)
        shortest, longest = _RESOLVED / nodes**4, float(since.detach().nan_to_num().max())
        images = int(math.sqrt(min(longest, 25))) + (longest > 0.05)

        def at(masses: Tensor, side: Tensor, clock: Tensor) -> Tensor:
            exits = solver.leaving(1 - sides(clock.device)[side][:, None] * position, clock[:, None], images)
            return ((masses * exits).sum(1).abs() + TINY).log()

        flux, early = at(masses, side, since.clamp_min(shortest)), (since < shortest).nonzero(as_tuple=True)
        if not len(early[0]):
            return flux

        # The nodes cannot resolve so short a time. But without what the tilt adds, the log flux is nearly straight.
        def added(clock: Tensor) -> Tensor:
            reach = inwards[early] * clock.sqrt()  # what follows is the log mean of exp(reach * a Maxwell variable)
            return reach * (math.sqrt(8 / math.pi) + reach * (1.5 - 4 / math.pi))

        first = torch.full_like(since[early], shortest)
        one, two = flux[early] - added(first), at(masses[early], side[early], 2 * first) - added(2 * first)
        return flux.index_put(early, one + (two - one) * (since[early] / shortest - 1) + added(since[early]))
