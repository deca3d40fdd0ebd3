"""The state of the sampler's chains: where they are, how they move, which trials they use, and what they have drawn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import final

import numpy as np
import torch
from torch import Tensor

from pixeldrift.inference.alone import as_group
from pixeldrift.inference.coordinates import Coordinates, Density, Point, covariance_factor
from pixeldrift.inference.coreset import choose_coreset
from pixeldrift.inference.hamiltonian import combine
from pixeldrift.inference.jumps import Modes
from pixeldrift.inference.moves import Moves, Tuning, fit_scale
from pixeldrift.inference.posterior import Likelihood, Prior, parts

_LONGER = 2.5  # the factor on the length of trajectories, once the chains have disagreed
_WORK = 14_000  # trials times chains, up to which much of a gradient's time is overhead
_STUCK = 8  # sweeps of warm-up without a move, after which a chain goes on from another's place


@final
@dataclass
class Chains:
    """`point` (chains, ...) and `draws` (chains, sweeps, ...) are in the model's own parameters.

    `weights` says how much each trial counts in the coreset.
    """

    likelihood: Likelihood
    coordinates: Coordinates
    tuning: Tuning
    weights: Tensor
    point: Point
    draws: Point
    modes: Modes | None = None

    @staticmethod
    def near(prior: Prior, likelihood: Likelihood, mode: Point, most: int, generator: torch.Generator) -> "Chains":
        """From 4 to `most` chains around a mode, with a rough coreset."""
        coordinates, step = Coordinates.around(prior, likelihood, mode, prior.positive), mode.group.new_tensor(0.25)
        factor = covariance_factor(coordinates.group_precision())
        tuning = Tuning(factor, (2 * step).repeat(prior.people), step, step, 10 * step)
        chains = Chains(likelihood, coordinates, tuning, likelihood.weight, mode, mode)
        chains.find_modes(generator)
        chains.choose_trials(mode, 1.0, None, generator)
        rows = chains.weights.nonzero()[:, 0]
        work = len(rows) * likelihood.subset(rows, chains.weights[rows]).cost + prior.people * len(prior.varying)
        chains.point = chains._scattered(mode, int(np.clip(_WORK / work, 4, most)), 0.6, generator)
        chains.forget()
        return chains

    @property
    def prior(self) -> Prior:
        return self.coordinates.prior

    def __len__(self) -> int:
        return len(self.point.group)

    @property
    def sweeps(self) -> int:
        """How many draws each chain has kept."""
        return self.draws.group.shape[1]

    def forget(self) -> None:
        self.draws = combine(lambda own: own[:, None][:, :0], self.point)

    def keep(self, seen: Density) -> None:
        """Add the states that `run` gave to the draws."""
        found = self.coordinates.leave(seen.point)
        self.draws = combine(lambda old, new: torch.cat([old, new.unflatten(0, (len(self), -1))], 1), self.draws, found)

    def thinned(self, count: int) -> Point:
        """At most about so many of the draws, chain by chain, along one axis."""
        step = math.ceil(len(self) * self.sweeps / count)
        draws: Point = combine(lambda own: own[:, ::step].flatten(0, 1), self.draws)
        return draws

    def run(
        self,
        sweeps: int,
        generator: torch.Generator,
        advance: Callable[[int], None],
        adapt: bool = False,
        short: bool = False,
        explore: bool = False,
    ) -> tuple[Density, int]:
        """The states of some sweeps, chain by chain, and the gradients that a sweep takes.

        While step sizes `adapt`, the first quarter of the states is left out. `short` trajectories are enough to find
        rough ones. For `explore`, see `Modes.jump`.
        """
        chosen = self._coreset()
        pieces = list(parts(chosen, len(self)))
        most_steps = 12 if short else max(32, math.ceil(7 * self.tuning.length))
        jump = partial(self.modes.jump, chosen.copies(self.modes.people), generator) if self.modes else None
        many = self.modes is not None and len(self.modes.people) > self.prior.people / 3
        moves, states = Moves(self.coordinates, pieces, self.tuning, generator, most_steps, many), []
        density = self.coordinates.density(pieces, self.coordinates.enter(self.point))
        for number in range(sweeps):
            own = partial(jump, explore and number < 0.7 * sweeps) if jump else None
            states.append(density := moves.sweep(density, 1.3 / math.sqrt(1 + number) * adapt, own))
            advance(1)
        stuck = (density.point.group == states[0].point.group).all(1)
        if adapt and sweeps >= _STUCK and stuck.any() and not stuck.all():
            # By a wall, as where t0 meets the fastest RT, the others' step size can be too long for any move at all.
            source = torch.where(stuck, (~stuck).nonzero()[0], torch.arange(len(self)))
            density = combine(lambda own: own[source], density)
        self.point = self.coordinates.leave(density.point)
        return combine(lambda *own: torch.stack(own, 1).flatten(0, 1), *states[sweeps // 4 * adapt :]), moves.gradients

    def rescale(self, seen: Density, anchor: bool) -> Point:
        """Fit the moves' scale to some states, after moving the `anchor` to them or not. Gives their parameters."""
        prior, draws = self.prior, self.coordinates.leave(seen.point)
        if anchor:
            self.coordinates = Coordinates.around(prior, self.likelihood, draws, prior.positive)
            seen = self.coordinates.density([], self.coordinates.enter(draws), fit=seen.fit)
        self.tuning.factor, self.tuning.length = fit_scale(self.coordinates, seen)
        return draws

    def retune(self, generator: torch.Generator) -> None:
        """Make the coordinates, the scale, the modes and the step sizes anew, from the draws so far.

        Chains that disagree have seen only part of a long ridge, so trajectories are made longer than those suggest.
        """
        draws = self.thinned(200)
        pieces = list(parts(self._coreset(), len(draws.group)))
        self.rescale(self.coordinates.density(pieces, self.coordinates.enter(draws)), anchor=True)
        self.tuning.length = self.tuning.length * _LONGER
        self.find_modes(generator)
        self.run(8, generator, lambda _: None, adapt=True, short=True)

    def _coreset(self) -> Likelihood:
        rows = self.weights.nonzero()[:, 0]
        return self.likelihood.subset(rows, self.weights[rows])

    def find_modes(self, generator: torch.Generator) -> None:
        self.modes = Modes.find(self.prior, self.likelihood, self.point, self.modes, generator)

    def choose_trials(
        self,
        draws: Point,
        spread: float,
        tolerance: float | None,
        generator: torch.Generator,
        people: Tensor | None = None,
    ) -> None:
        """Make everyone's coreset, or make that of some `people` again with more care, around some draws."""
        prior, likelihood = self.prior, self.likelihood
        count = int(np.clip(8 * self.coordinates.anchor.shape[1], 100, 400)) * (
            1 if not tolerance else 2 if people is None else 4
        )
        rows = (
            torch.arange(len(self.weights)) if people is None else torch.isin(likelihood.person, people).nonzero()[:, 0]
        )
        pilots = self._scattered(draws, count, spread, generator)
        if self.modes:  # the coreset must hold at each, whether or not a chain has been there
            pilots.group[::3], pilots.people[::3] = self.modes.visit(combine(lambda own: own[::3], pilots), generator)
        found = choose_coreset(likelihood.subset(rows, likelihood.weight[rows]), prior.coefficients(*pilots), tolerance)
        self.weights = self.weights.index_copy(0, rows, found)

    def _scattered(self, draws: Point, count: int, spread: float, generator: torch.Generator) -> Point:
        """So many points, each `spread` posterior SDs from one of the draws."""
        order = torch.randperm(len(draws.group), generator=generator).repeat(count)[:count]
        centre = self.coordinates.enter(combine(lambda own: own[order], draws))
        group, people = (spread * torch.randn(own.shape, generator=generator, dtype=own.dtype) for own in centre)
        return self.coordinates.leave(Point(centre.group + group @ self.tuning.factor.T, centre.people + people))

    def tensors(self) -> dict[str, dict[str, Tensor]]:
        """All that `restore` needs, by group."""

        def of(coordinates: Coordinates) -> dict[str, Tensor]:
            return {field.name: getattr(coordinates, field.name) for field in fields(Coordinates)[1:]}

        found = {"coordinates": of(self.coordinates), "tuning": vars(self.tuning), "coreset": {"weights": self.weights}}
        if self.modes:
            found |= {"modes": of(self.modes.coordinates), "jumping": {"people": self.modes.people}}
        return found | {"point": self.point._asdict(), "draws": self.draws._asdict()}

    @staticmethod
    def restore(prior: Prior, likelihood: Likelihood, tensors: dict[str, dict[str, Tensor]]) -> "Chains":
        coordinates, tuning = Coordinates(prior, **tensors["coordinates"]), Tuning(**tensors["tuning"])
        point, draws = Point(**tensors["point"]), Point(**tensors["draws"])
        modes = None
        if "modes" in tensors:
            modes = Modes(tensors["jumping"]["people"], Coordinates(as_group(prior), **tensors["modes"]))
        return Chains(likelihood, coordinates, tuning, tensors["coreset"]["weights"], point, draws, modes)
