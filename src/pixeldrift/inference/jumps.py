"""Finds the people whose own posterior has several modes, and jumps between those.

Real data often have them. A fast response may be a lapse or a decision, and each reading gives its own t0. Or a high
threshold with a high drift fits as well as a low one with a low drift. Hamiltonian moves rarely cross from one to the
other, so chains that start together would agree with each other and still be wrong.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from pixeldrift.inference.alone import Alone, as_group, restored, seen_by
from pixeldrift.inference.coordinates import Coordinates, Point
from pixeldrift.inference.posterior import Likelihood, Prior, log_lik_by_person

_KEPT = 10  # modes for each person, of which some may be the same
_BORROWED, _SCATTERED = 6, 24  # the most starts from other people's values, or at random for someone alone
_SEARCHED = 50_000  # those starts times the trials
_WIDER = 2.5  # the factor on the group's SDs in a search. People at far modes would widen them, and so keep each other
_DEEPEST = 8.0  # nats below a person's best mode, beyond which another does not matter
_MOST_STEPS, _FLAT = 20, 0.05  # of a climb, which ends when a step gains fewer nats
_SHARES = torch.tensor([0.1, 0.4, 1.0], dtype=torch.float64)[:, None, None]  # of a Newton step


@final
@dataclass(frozen=True)
class Modes:
    """The `people` who have several, and `coordinates` anchored at everyone's first, then their second, and so on."""

    people: Tensor
    coordinates: Coordinates

    @staticmethod
    def find(
        prior: Prior, likelihood: Likelihood, point: Point, earlier: "Modes | None", generator: torch.Generator
    ) -> "Modes | None":
        """Climb from the chains' states, from their mean, from the `earlier` modes, and from unlike values.

        If there were earlier modes, the search is wider. A state that is far from any mode counts as one, so that
        its chain can jump away. Gives None if nobody has two.
        """
        if not len((prior := as_group(prior)).varying):
            return None
        point = seen_by(prior, point)
        group, size = _widened(prior, point.group.mean(0, keepdim=True)), len(prior.varying)
        states = (prior.coefficients(*point) - prior.fixed_effects(group))[..., prior.varying]
        mean = Point(group, states.mean(0, keepdim=True))
        first, height = _climb(prior, likelihood, mean, lambda effects: effects[..., 0].isfinite())
        around = Coordinates.around(prior, likelihood, Point(group, first), prior.positive)

        def standard(effects: Tensor) -> Tensor:
            return around.enter(Point(group.expand(len(effects), -1), effects)).people.nan_to_num(0, 0, 0)

        def far(effects: Tensor) -> Tensor:
            return standard(effects).square().sum(2) > size + 4 * math.sqrt(2 * size)  # 4 SDs of a chi-square

        cost = likelihood.subset(torch.arange(1), likelihood.weight[:1]).cost  # a climb takes each trial on its own
        count = int(_SEARCHED * (4 if earlier else 1) / len(likelihood.weight) / cost)
        starts = [states, _unlike(prior, Point(group, first), generator)[: max(1, count)]]
        if earlier:
            known = (earlier.coordinates.anchor - prior.fixed_effects(group))[:, prior.varying]
            starts.append(first.repeat(_KEPT, 1, 1).index_copy(1, earlier.people, known.view(_KEPT, -1, size)))
        found, heights = _climb(prior, likelihood, Point(group, torch.cat(starts)), far)
        high = heights > torch.maximum(height, heights.amax(0)) - _DEEPEST
        places = torch.cat([first, torch.where(high[..., None], found, first), states])
        distant = far(places)
        # Some states are in a tail by chance, so one alone must be twice as far.
        people = (distant[: -len(states)].any(0) | far((first + states) / 2).any(0)).nonzero()[:, 0]
        places = torch.where(distant[..., None], places, first)
        if not len(people):
            return None
        anchors = Point(group, places[_spread_out(standard(places)[:, people]), people].flatten(0, 1)[None])
        copies = likelihood.copies(people.repeat(_KEPT))
        return Modes(people, Coordinates.around(prior, copies, anchors, prior.positive))

    def visit(self, point: Point, generator: torch.Generator) -> Point:
        """The same draws, but in each these people are near one of their modes, taken at random."""
        tries = self._near(point := seen_by(self.coordinates.prior, point), generator)
        return self._with(point, tries, torch.zeros_like(tries[..., 0]), generator)

    def jump(self, likelihood: Likelihood, generator: torch.Generator, explore: bool, point: Point) -> Point:
        """Choose among each person's present effects and one draw from each other mode, by importance weights.

        `likelihood` has copies of just these people. The present effects stand in for the draw of a mode that is
        chosen by how likely it was to give them, which makes the move exact. To `explore`, every other chain jumps as
        if the group were wider. That is not exact: it spreads the chains out at the start of warm-up.
        """
        point = seen_by(prior := self.coordinates.prior, point)
        group = point.group.clone()
        if explore:
            group[::2] = _widened(prior, group[::2])
        tries = torch.cat([point.people[None, :, self.people], self._near(Point(group, point.people), generator)])
        proposal = self.coordinates.log_normal(group, tries.repeat(1, 1, _KEPT, 1)).unflatten(2, (_KEPT, -1))
        heights = _heights(prior, likelihood, Point(group.repeat(len(tries), 1), tries.flatten(0, 1)))
        weights = (heights.view(tries.shape[:3]) - proposal.logsumexp(2)).nan_to_num(-torch.inf, neginf=-torch.inf)
        weights.scatter_(0, 1 + _pick(proposal[0].movedim(1, 0), generator), -torch.inf)
        return self._with(point, tries, weights, generator)

    def _near(self, point: Point, generator: torch.Generator) -> Tensor:
        """(modes, draws, people, varying): random effects from the normal at each mode, given each draw's group."""
        group, people = self.coordinates.enter(Point(point.group, point.people[:, self.people.repeat(_KEPT)]))
        noise = torch.randn(people.shape, generator=generator, dtype=people.dtype)
        return torch.unflatten(self.coordinates.leave(Point(group, noise)).people, 1, (_KEPT, -1)).movedim(1, 0)

    def _with(self, point: Point, tries: Tensor, log_weights: Tensor, generator: torch.Generator) -> Point:
        chosen = tries.take_along_dim(_pick(log_weights, generator)[..., None], 0)[0]
        return restored(self.coordinates.prior, Point(point.group, point.people.index_copy(1, self.people, chosen)))


def _unlike(prior: Prior, mode: Point, generator: torch.Generator) -> Tensor:
    """Starts (starts, people, varying): the effects of the most unusual people or, with no others, random ones."""
    if isinstance(prior, Alone):
        spread = prior.model.width.clamp_max(1.5) * torch.where(torch.isin(prior.varying, prior.positive), 0.4, 0.2)
        return mode.people + spread * torch.randn(_SCATTERED, 1, len(spread), generator=generator, dtype=spread.dtype)
    others = torch.cat([0 * mode.people[0, :1], mode.people[0]])[:, None]
    unusual = _spread_out(others / prior.covariance_root(mode.group).norm(dim=2))[1 : 1 + _BORROWED, 0]
    return others[unusual].expand(-1, prior.people, -1)


def _widened(prior: Prior, group: Tensor) -> Tensor:
    sds = prior.sizes[0] + torch.arange(len(prior.varying))
    return group.index_copy(1, sds, group[:, sds] + math.log(_WIDER))


def _pick(log_weights: Tensor, generator: torch.Generator) -> Tensor:
    """(1, ...): a random place on the first axis, in proportion to its weight."""
    return (log_weights - torch.empty_like(log_weights).exponential_(generator=generator).log()).argmax(0, keepdim=True)


def _spread_out(places: Tensor) -> Tensor:
    """(_KEPT, people): the first of places (starts, people, varying), and then each the farthest from those before."""
    distances, everyone = torch.cdist(places.movedim(1, 0), places.movedim(1, 0)), torch.arange(places.shape[1])
    chosen = torch.zeros_like(everyone)[None]
    for _ in range(_KEPT - 1):
        chosen = torch.cat([chosen, distances[everyone, chosen].amin(0).argmax(1)[None]])
    return chosen


def _heights(prior: Prior, likelihood: Likelihood, point: Point) -> Tensor:
    """(draws, people): each person's log posterior, given the group."""
    coefficients, root = prior.coefficients(*point), prior.covariance_root(point.group)
    heights = prior.log_prior_of_people(point.people, root) - prior.strain(coefficients).square() / 2
    return (heights + log_lik_by_person(likelihood, coefficients)).nan_to_num(-torch.inf, neginf=-torch.inf)


def _climb(
    prior: Prior, likelihood: Likelihood, starts: Point, wanted: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Newton's method on effects (starts, people, varying) under one group, while they gain and are `wanted`.

    Gives where each ended, and its height there.
    """
    group, effects = starts.group, starts.people.clone()
    heights, going = effects.new_full(effects.shape[:2], -torch.inf), wanted(effects)
    for step in range(_MOST_STEPS):
        if not going.any():
            break
        own, here = likelihood.copies(going.nonzero()[:, 1]), Point(group, effects[going][None])
        before = heights[going] if step else _heights(prior, own, here)[0]
        around = Coordinates.around(prior, own, here, prior.positive)
        straight, standard = around.enter(here)
        tries = around.leave(Point(straight.expand(len(_SHARES), -1), standard * (1 - _SHARES)))
        after, best = torch.cat([before[None], _heights(prior, own, tries)]).max(0)
        effects[going], heights[going] = torch.cat([here.people, tries.people])[best, torch.arange(len(best))], after
        going = going.masked_scatter(going, after > before + _FLAT) & wanted(effects)
    return effects, heights
