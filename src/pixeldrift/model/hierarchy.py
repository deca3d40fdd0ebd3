"""The prior of the whole model: the fixed effects, the spread between people, and people given that spread."""

import math
from typing import final

import torch
from torch import Tensor, nn
from torch.nn import functional

from pixeldrift.decision.observed import OMITTED
from pixeldrift.model.defaults import CLOSEST, CLOSEST_SD
from pixeldrift.model.draws import Draws
from pixeldrift.model.priors import Prior, Priors, link_of
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors

LKJ = 2.0
"""The shape of the prior on the correlations between people's effects. 1 would be flat."""

MOST_CORRELATED = 24
"""Of more random effects than this, only the first so many intercepts and effects are correlated."""


@final
class Hierarchy(nn.Module):
    """The group's parameters are one unconstrained vector: free fixed effects, then SDs, then correlations.

    An SD is its prior's median times exp(x), and each correlation's x gives a partial correlation tanh(x). So all
    of those start at 0.

    Attributes:
        sizes: How many fixed effects, SDs and correlations the vector has.
        free, varying: The coefficients whose fixed effect is estimated, and those that differ between people.
        positive: Those that are the logarithm of a parameter's value.
        centre, width: Roughly, the mean and the SD of the prior on each entry of the vector.
        items: For each random intercept by item, its levels' places among the free fixed effects.
    """

    free: Tensor
    varying: Tensor
    positive: Tensor
    centre: Tensor
    width: Tensor
    _held: Tensor
    _scales: Tensor
    _medians: Tensor
    _units: Tensor
    _pairs: Tensor
    _shape: Tensor

    def __init__(self, spec: Spec, most_correlated: int = MOST_CORRELATED) -> None:
        super().__init__()
        self.spec, self.people, coefficients = spec, len(spec.windows), spec.coefficients
        links = [link_of(spec.model, own.predictor) if own.natural else "identity" for own in coefficients]
        free = [place for place, own in enumerate(coefficients) if own.free]
        varying = [place for place, own in enumerate(coefficients) if own.between]
        varying.sort(key=lambda place: bool(coefficients[place].product))  # intercepts first
        self.items: dict[tuple[str, str], list[int]] = {}
        for number, own in enumerate(coefficients[place] for place in free):
            if own.item:
                self.items.setdefault((own.parameter, own.product[0][0]), []).append(number)

        # One level of an item has no prior of its own. Its SD's prior says how wide it is.
        effects = [
            (Prior.parse(coefficients[place].prior), links[place]) if coefficients[place].prior else None
            for place in free
        ]
        sds = [coefficients[place].between for place in varying]
        sds += [coefficients[free[levels[0]]].item for levels in self.items.values()]
        self._priors = Priors([*effects, *((Prior.parse(text), "log") for text in sds)])
        moments = [
            entry[0].moments(entry[1])
            if entry
            else (0.0, math.exp(Prior.parse(coefficients[place].item).moments("log")[0]))
            for place, entry in zip(free, effects, strict=True)
        ]
        # The prior on the LBA's b is on b itself, though its coefficient is that of b - A.
        first = {own.predictor: place for place, own in reversed(list(enumerate(coefficients)))}
        floors = (
            spec.model.floor(own.predictor) if own.natural else None for own in (coefficients[place] for place in free)
        )
        self._floors = {number: first[name] for number, name in enumerate(floors) if name}
        self._gaps = [(free[number], floor) for number, floor in self._floors.items() if spec.keeps_gap]

        correlated = min(len(varying), most_correlated)
        row, column = torch.tril_indices(correlated, correlated, -1)
        shape = LKJ + (correlated - 2 - column.double()) / 2
        self.sizes = [len(free), len(sds), len(shape)]
        scales = shape.new_tensor([own.scale for own in coefficients])
        centre, width = shape.new_tensor(moments).reshape(-1, 2).T * scales[free]
        medians = shape.new_tensor([Prior.parse(text).moments("log")[0] for text in sds])
        buffers = {
            "free": row.new_tensor(free),
            "varying": row.new_tensor(varying),
            "positive": row.new_tensor([place for place, link in enumerate(links) if link == "log"]),
            "centre": functional.pad(centre, (0, len(sds) + len(shape))),
            "width": torch.cat([width, torch.ones_like(medians), (2 * shape) ** -0.5]),
            "_held": shape.new_tensor([own.value for own in coefficients]),
            "_scales": scales[free],
            "_medians": medians,
            "_units": medians.exp() * functional.pad(scales[varying], (0, len(self.items)), value=1),
            "_pairs": row * len(varying) + column,
            "_shape": shape,
        }
        for name, values in buffers.items():
            self.register_buffer(name, values.clone(), persistent=False)

    def fixed_effects(self, group: Tensor) -> Tensor:
        """(draws, coefficients), from the group's vectors (draws, size). It includes those that are held."""
        return self._held.expand(len(group), -1).index_copy(1, self.free, group[:, : self.sizes[0]])

    def sds(self, group: Tensor) -> Tensor:
        """(draws, SDs): those between people, and then those between items."""
        return group[:, self.sizes[0] : self.sizes[0] + self.sizes[1]].exp() * self._units

    def covariance_root(self, group: Tensor) -> Tensor:
        """(draws, varying, varying): the lower Cholesky factor of the covariance between people."""
        count = len(self.varying)
        partial = group.new_zeros(len(group), count**2).index_copy(1, self._pairs, group.split(self.sizes, 1)[2])
        partial = partial.view(len(group), count, count)
        rest = -partial.cosh().log()  # the log of what each partial correlation leaves of its row's length
        identity = torch.eye(count, dtype=group.dtype, device=group.device)
        return self.sds(group)[:, :count, None] * (partial.tanh() + identity) * (rest.cumsum(2) - rest).exp()

    def coefficients(self, group: Tensor, effects: Tensor) -> Tensor:
        """Each person's (draws, people, coefficients), from their random effects (draws, people, varying)."""
        return self.fixed_effects(group)[:, None].expand(-1, effects.shape[1], -1).index_add(2, self.varying, effects)

    def log_prior(self, group: Tensor) -> Tensor:
        """(draws): the log density of the group's vectors, up to a constant."""
        fixed, log_sds, partial = group.split(self.sizes, 1)
        values = torch.cat([fixed / self._scales, log_sds + self._medians], 1)
        total = -2 * torch.matmul(partial.cosh().log(), self._shape)
        for number, floor in self._floors.items():
            values[:, number] = whole = torch.logaddexp(fixed[:, number], self.fixed_effects(group)[:, floor])
            total = total + fixed[:, number] - whole
        total = total + self._priors.forward(values)
        for number, places in enumerate(self.items.values(), len(self.varying)):
            sd, levels = self.sds(group)[:, number], fixed[:, places[0] : places[-1] + 1]
            total = total - (levels / sd[:, None]).square().sum(1) / 2 - len(places) * sd.log()
        return total

    @staticmethod
    def log_prior_of_people(effects: Tensor, root: Tensor) -> Tensor:
        """(draws, people): the log density of random effects, given `covariance_root`, up to a constant."""
        standard = torch.linalg.solve_triangular(root, effects.mT, upper=False)
        density: Tensor = -standard.square().sum(1) / 2 - root.diagonal(dim1=1, dim2=2).log().sum(1, keepdim=True)
        return density

    def strain(self, coefficients: Tensor) -> Tensor:
        """(..., people): by how many SDs each person's b is too close to their A. It adds -strain² / 2 to the prior."""
        strain = 0 * coefficients[..., 0]
        for place, floor in self._gaps:
            shortfall = coefficients[..., floor] - coefficients[..., place] + math.log(CLOSEST)
            strain = torch.maximum(strain, shortfall / CLOSEST_SD)
        return strain

    def draws(self, group: Tensor, effects: Tensor) -> Draws:
        return Draws(self.fixed_effects(group), effects, self.covariance_root(group), self.varying)

    def start(self, trials: TrialTensors) -> tuple[Tensor, Tensor]:
        """One draw of the group's vector and of people's effects, which roughly matches each person's RTs."""
        spec, answered = self.spec, trials.response != OMITTED
        rt, person = trials.rt[answered].cpu().numpy(), trials.person[answered].cpu().numpy()
        own = (rt[person == index] for index in range(self.people))
        rough = torch.tensor(
            [spec.model.start(times if len(times) >= 10 else rt) for times in own], dtype=torch.float64
        )
        people = self.fixed_effects(self.centre[None]).repeat(self.people, 1)
        for place, name in enumerate(spec.model.coordinates):
            if name == "t0" and spec.fixed.get("lapse") == 0:  # nothing then explains a response before t0
                rough[:, place].clamp_(max=math.log(0.8 * rt.min()))
            for index, coefficient in enumerate(spec.coefficients):
                if coefficient.predictor == name and coefficient.natural:
                    people[:, index] = rough[:, place]
        group, mean = self.centre.clone(), people.mean(0)
        fixed = slice(self.sizes[0])
        group[fixed] = mean[self.free].clamp(*(self.centre[fixed] + side * 1.5 * self.width[fixed] for side in (-1, 1)))
        return group[None], (people - mean)[None, :, self.varying]
