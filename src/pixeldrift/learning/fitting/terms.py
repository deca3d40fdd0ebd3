"""Hierarchical models whose columns are made here, and not by a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, final

import torch
from torch import Tensor

from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.inference.coordinates import Point
from pixeldrift.inference.mode import Mode, find_mode
from pixeldrift.inference.sampler import EFFORTS, Sample, sample
from pixeldrift.learning.fitting.quadratic import Quadratic, is_nearly_quadratic, mode_by_quadratics
from pixeldrift.model.defaults import between_people
from pixeldrift.model.hierarchy import Hierarchy
from pixeldrift.model.likelihood import Likelihood
from pixeldrift.model.regression import Regression
from pixeldrift.model.spec import Coefficient, Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.progress import Progress
from pixeldrift.psychometrics.scoring import Floats

INTERVAL = 0.9

_ROUGH = 300  # trials a person, on which a search for the mode begins


class Term(NamedTuple):
    """A column of `drift`, `gain`, `caution` or `t0`; the SD of its prior; and a guess at its SD between people."""

    parameter: str
    name: str
    values: Floats
    sd: float
    between: float


@final
@dataclass(frozen=True)
class Fitted:
    """A model at its mode."""

    spec: Spec
    hierarchy: Hierarchy
    likelihood: Likelihood
    mode: Mode

    def log_lik(self, trials: TrialTensors) -> Floats:
        """Of any trials at the mode, which is how held-out ones are scored."""
        return Likelihood.of(self.likelihood.regression, trials, None).log_lik(self.mode.coefficients[None])[0].numpy()


def with_terms(spec: Spec, trials: TrialTensors, terms: Sequence[Term]) -> tuple[Spec, TrialTensors]:
    """A model that has only intercepts, and its trials, with more terms. In a race, each drift takes them."""
    added, columns = [], [trials.design]
    for term in terms:
        predictor = spec.model.aliases.get(term.parameter, term.parameter)
        priors = {"prior": f"normal(0, {term.sd})", "between": between_people(term.between) * (len(spec.windows) > 1)}
        intercepts = [own for own in spec.coefficients if own.predictor == predictor]
        for own in intercepts or [Coefficient(predictor, "", predictor)]:  # a gain has no intercept
            added.append(replace(own, term=term.name, product=[(term.name, 0)], natural=False, **priors))  # type: ignore[arg-type]
            columns.append(torch.tensor(term.values)[:, None])
    return replace(spec, coefficients=[*spec.coefficients, *added]), replace(trials, design=torch.cat(columns, 1))


def fit_mode(spec: Spec, trials: TrialTensors, weight: Tensor | None = None, start: Fitted | None = None) -> Fitted:
    """The search begins at the coefficients of the same names in `start`."""
    # People are few beside the terms in time, so only their values at the average time are correlated.
    steady = sum(not own.product or own.term == "level" for own in spec.coefficients if own.between)
    hierarchy, likelihood = Hierarchy(spec, steady), Likelihood.of(Regression(spec), trials, None, weight)
    point = Point(*hierarchy.start(trials))
    if start:
        known = dict(zip((own.name for own in start.spec.coefficients), start.mode.coefficients.T, strict=True))
        rough = zip(spec.coefficients, hierarchy.coefficients(*point)[0].T, strict=True)
        point = point_at(hierarchy, torch.stack([known.get(own.name, values) for own, values in rough], 1))
    elif (step := len(trials) // hierarchy.people // _ROUGH) > 2:
        rows = torch.arange(0, len(trials), step)
        point = find_mode(hierarchy, likelihood.subset(rows, likelihood.weight[rows]), point).point
    mode = mode_by_quadratics(hierarchy, likelihood, point) if is_nearly_quadratic(hierarchy, likelihood) else None
    return Fitted(spec, hierarchy, likelihood, mode or find_mode(hierarchy, likelihood, point))


def point_at(hierarchy: Hierarchy, coefficients: Tensor) -> Point:
    """A start at which people have these coefficients (people, coefficients), and the group their means and SDs."""
    group, mean, (fixed, sds, _) = hierarchy.centre[None].clone(), coefficients.mean(0), hierarchy.sizes
    effects = (coefficients - mean)[None, :, hierarchy.varying]
    spread = effects.square().mean(1).sqrt() / hierarchy.sds(group)
    group[:, :fixed] = mean[hierarchy.free]
    group[:, fixed : fixed + sds] = torch.where(spread > 1e-6, spread.log().clamp_min(-1), 0)
    return Point(group, effects)


def draw(hierarchy: Hierarchy, likelihood: Likelihood | Quadratic, start: Point, progress: Progress) -> Sample:
    """From the posterior, starting near its mode."""
    effort = replace(EFFORTS["auto"], exact=isinstance(likelihood, Quadratic))  # which is smaller than any coreset
    return sample(hierarchy, likelihood, start, effort, 0, Checkpoint(None), progress.bars_only())


def people_and_group(hierarchy: Hierarchy, draws: Point) -> Floats:
    """Coefficients (draws, people, coefficients). A group's fixed effects follow as one more person."""
    group = hierarchy.fixed_effects(draws.group)[:, None][:, : int(hierarchy.people > 1)]
    return torch.cat([hierarchy.coefficients(*draws), group], 1).numpy()
