"""What training maximises: the model's log posterior, or else the naming of the target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import final

import torch
from torch import Tensor, nn

from pixeldrift.decision.overlap import overlapped
from pixeldrift.model.hierarchy import Hierarchy
from pixeldrift.model.likelihood import distinct_rows
from pixeldrift.model.regression import Regression
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.training.descent.recipes import Recipe
from pixeldrift.training.devices import exact_device
from pixeldrift.training.network import Network

_PAPER_START = {"b": -0.35, "A": -0.35, "t0": -0.9}  # log(b - A), log A and log t0


class Objective(nn.Module, ABC):
    """A network and whatever is trained beside it, with the training trials.

    Trials that have the same `condition`, if there is one, share one solution of the decision model in a step.
    """

    condition: Tensor | None = None

    def __init__(self, network: Network, trials: TrialTensors, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.trials, self.recipe = network, trials, recipe

    def place(self, device: torch.device) -> None:
        """Move the network to the device, and the rest to where it can have float64."""
        self.network.place(device)
        self.trials = self.trials.to(exact_device(device))
        for part in self.children():
            if part is not self.network:
                part.to(exact_device(device))

    def coefficients(self) -> list[Tensor]:
        """The weights that are not the network's."""
        return [weight for part in self.children() if part is not self.network for weight in part.parameters()]

    @abstractmethod
    def gains(self, rows: Tensor, encode: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
        """Each row's log-likelihood, and its share of the objective. `encode` gives the network's outputs for them."""

    @abstractmethod
    def log_lik(self, trials: TrialTensors, evidence: Tensor) -> Tensor:
        """The score of trials that are held out."""


def _firsts(condition: Tensor) -> tuple[Tensor, Tensor]:
    """The place of each condition's first trial, which is never padding, and which of those each trial goes with."""
    distinct, which = condition.unique(return_inverse=True)
    places = torch.arange(len(which), device=which.device)
    return torch.zeros_like(distinct).scatter_reduce_(0, which, places, "amin", include_self=False), which


@final
class Behaviour(Objective):
    """The evidence lower bound on the model's log posterior, as in the paper.

    While the network learns, a normal distribution stands in for the posterior of one person's coefficients, or in
    a group for that of each person's random effects. The spread between people stays at its prior's median.
    """

    def __init__(self, network: Network, trials: TrialTensors, recipe: Recipe, spec: Spec) -> None:
        super().__init__(network, trials, recipe)
        self.regression, self.hierarchy = Regression(spec), Hierarchy(spec)
        if spec.model.cost[1]:
            fixing = [trials.person, trials.image, trials.design, trials.match, trials.distractor, trials.offered]
            self.condition = distinct_rows(torch.column_stack(fixing))[1]
        group, effects = self.hierarchy.start(trials)
        fixed = group[:, : len(self.hierarchy.free)].clone()
        for place, own in enumerate(own for own in spec.coefficients if own.free):
            if (
                not recipe.adaptive
                and spec.decision.startswith("lba")
                and own.natural
                and own.predictor in _PAPER_START
            ):
                fixed[:, place] = _PAPER_START[own.predictor]
        uncertain = effects.shape[2] or fixed.shape[1]
        # Each row of a Cholesky factor is scaled as a whole, by the exponential of its diagonal.
        factors = (
            torch.full((effects.shape[1], uncertain), 0.03 if recipe.adaptive else 0.1).double().log().diag_embed()
        )
        self.normal = nn.ParameterDict({"fixed": fixed, "effects": effects, "factors": factors})

    def point(self) -> tuple[Tensor, Tensor]:
        """The group's vector and people's effects at the means, as one draw."""
        return self._group(self.normal["fixed"]), self.normal["effects"]

    def _group(self, fixed: Tensor) -> Tensor:
        return torch.cat([fixed, self.hierarchy.centre[fixed.shape[1] :].expand(len(fixed), -1)], 1)

    def gains(self, rows: Tensor, encode: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
        first, condition = (slice(None), None) if self.condition is None else _firsts(self.condition.to(rows)[rows])
        drawn, outputs = overlapped(lambda: self._draw(rows[first]), encode)
        (own, coefficients, prior), rt, response = drawn, self.trials.rt[rows], self.trials.response[rows]
        predictors = self.regression.predictors(coefficients, self.regression.entries(own, outputs[first, :, :-1]))
        distribution = self.regression.distribution(
            self.regression.parameters_of(predictors, own.offered), own.low, own.high
        )
        gain = log_lik = distribution.log_density(rt, response, condition).mean(0)
        if self.recipe.auxiliary:
            chosen = response[:, None] == torch.arange(outputs.shape[1], device=rows.device)
            gain = gain - self.recipe.auxiliary * (outputs[..., -1] - chosen.double()).square().sum(1)
        return log_lik, gain + prior

    def _draw(self, rows: Tensor) -> tuple[TrialTensors, Tensor, Tensor]:
        """The trials, draws of their coefficients, and one trial's share of the prior. None needs the encoder."""
        hierarchy, trials, raw = self.hierarchy, self.trials[rows], self.normal["factors"]
        log_scales = raw.diagonal(dim1=1, dim2=2)
        factors = log_scales.exp()[..., None] * (
            raw.tril(-1) + torch.eye(raw.shape[1], dtype=raw.dtype, device=raw.device)
        )

        def steps(own: Tensor) -> Tensor:
            """In mirrored pairs, which cancels the noise that is linear in them."""
            noise = torch.randn(self.recipe.pairs, len(own), raw.shape[1], dtype=raw.dtype, device=raw.device)
            step = torch.einsum("stc,tdc->std", noise, own)
            return torch.cat([step, -step])

        (group, effects), for_prior = self.point(), steps(factors)
        if len(hierarchy.varying):
            places, own = hierarchy.varying, steps(factors.index_select(0, trials.person))
            people = hierarchy.log_prior_of_people(effects + for_prior, hierarchy.covariance_root(group))
            people = people - hierarchy.strain(hierarchy.coefficients(group, effects)).square() / 2
            prior = hierarchy.log_prior(group).sum() + people.sum(1).mean()
        else:
            places, own = hierarchy.free, steps(factors[:1].expand(len(rows), -1, -1))
            prior = hierarchy.log_prior(self._group(self.normal["fixed"] + for_prior[:, 0])).mean()
        means = hierarchy.coefficients(group, effects).index_select(1, trials.person)
        coefficients = means.expand(len(own), -1, -1).index_add(2, places, own).permute(2, 0, 1)
        # The prior and the entropy count once per data set.
        return trials, coefficients, (prior + log_scales.sum()) / len(self.trials)

    @torch.no_grad()
    def log_lik(self, trials: TrialTensors, evidence: Tensor) -> Tensor:
        coefficients = self.hierarchy.coefficients(*self.point())[:, trials.person].permute(2, 0, 1)
        return self.regression.log_lik(coefficients, trials, evidence)[0]


@final
class Target(Objective):
    """Cross-entropy on the target, with the shared evidence as logits. No response or RT plays a part.

    The auxiliary loss is a cross-entropy on the distractor. A neutral one favours no response.
    """

    def gains(self, rows: Tensor, encode: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
        trials, outputs = self.trials[rows], encode()
        log_lik, neutral = self.log_lik(trials, outputs), 1 - trials.distractor.sum(-1, keepdim=True)
        distractor = trials.distractor + neutral / trials.distractor.shape[-1]
        return log_lik, log_lik + self.recipe.auxiliary * (outputs[..., -1].log_softmax(-1) * distractor).sum(-1)

    def log_lik(self, trials: TrialTensors, evidence: Tensor) -> Tensor:
        return (evidence[..., 0].log_softmax(-1) * trials.match).sum(-1)
