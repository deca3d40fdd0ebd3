"""One person's coefficients: their layout, their prior, and the distribution of trials that they give."""

from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pixeldrift.decision import MODELS
from pixeldrift.decision.observed import Observed
from pixeldrift.errors import InputError
from pixeldrift.fitting.settings import Spec
from pixeldrift.fitting.tensors import TrialTensors

MOST_COEFFICIENTS = 400

# Each prior is (mean, SD of one person or of the population's mean, guess at the SD between people).
_LAPSE = (-5.0, 1.5, 1.0)  # log odds: 0.06% to 7%
_GAIN = (1.0, 1.0, 0.25)
_MODE = (0.0, 0.3, 1.0)
_OFFSET = (0.0, 3.0, 0.5)  # added to an encoder's evidence
_MATCH, _MISMATCH, _RESPONSE = (2.5, 3.0, 0.8), (0.5, 3.0, 0.8), (1.5, 3.0, 0.8)
_EFFECT = (0.0, 1.5, 0.4)  # of a condition, or of one SD of a number

# How many people's worth of weight the guess at the spread between people carries.
_GUESS_WEIGHT = 3.0


@final
class Coefficients(nn.Module):
    """The vector is: decision coordinates, lapse log odds, readout loadings, then condition drifts.

    Condition drifts form a (design columns, roles) matrix. The roles are matching the target and not, or
    else the responses.
    """

    prior_mean: Tensor
    prior_precision: Tensor
    guess: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.decision, self.matched, self.prior_scale = MODELS[spec.decision], spec.matched, spec.prior_scale
        self.roles = ["match", "mismatch"] if spec.matched else list(spec.labels)
        intercepts = [_MATCH, _MISMATCH] if spec.matched else [_RESPONSE] * len(self.roles)
        groups = [
            [(0.0, np.inf, spread) for spread in self.decision.spread],  # the decision model has its own prior
            [_LAPSE],
            ([_GAIN] + [_MODE] * spec.loadings)[: spec.loadings],
            ([_OFFSET] * len(self.roles) if spec.canvas else intercepts) * spec.intercept
            + [_EFFECT] * len(self.roles) * sum(len(term.cells) for term in spec.terms),
        ]
        self.sizes = [len(group) for group in groups]
        if sum(self.sizes) > MOST_COEFFICIENTS:
            raise InputError(
                f"--vary gives each person {sum(self.sizes):,} coefficients, and the limit is {MOST_COEFFICIENTS}. "
                "Add columns instead of crossing them, or use a number as a slope."
            )
        mean, sd, spread = torch.tensor([prior for group in groups for prior in group], dtype=torch.float64).T
        self.register_buffer("prior_mean", mean.clone(), persistent=False)
        self.register_buffer("prior_precision", sd**-2, persistent=False)
        self.register_buffer("guess", torch.diag(_GUESS_WEIGHT * spread**2), persistent=False)

    def start(self, rt: NDArray[np.float64]) -> Tensor:
        """A person's coefficients before fitting."""
        return torch.cat([self.prior_mean.new_tensor(self.decision.start(rt)), self.prior_mean[self.sizes[0] :]])

    def named(self, values: Tensor) -> dict[str, Tensor]:
        """The decision parameters and the lapse rate, on their natural scales."""
        coordinates, lapse, _, _ = values.split(self.sizes, -1)
        return {**self.decision.constrain(coordinates), "lapse": lapse[..., 0].sigmoid()}

    def drift(self, values: Tensor, evidence: Tensor | None, design: Tensor, match: Tensor) -> Tensor:
        """Drifts (..., K) from coefficients (..., C) and the readout's evidence (..., K, outputs)."""
        _, _, loadings, conditions = values.split(self.sizes, -1)
        parts: list[Tensor] = []
        if evidence is not None and self.sizes[2]:
            parts.append((evidence * loadings[..., None, :]).sum(-1))
        elif evidence is not None:
            parts.append(evidence[..., 0].expand(*values.shape[:-1], -1))
        if self.sizes[3]:
            by_role = (conditions.unflatten(-1, (-1, len(self.roles))) * design[..., None]).sum(-2)
            parts.append(torch.lerp(by_role[..., 1:], by_role[..., :1], match) if self.matched else by_role)
        return sum(parts[1:], parts[0])

    def distribution(self, values: Tensor, evidence: Tensor | None, trials: TrialTensors) -> Observed:
        parameters = self.named(values)
        lapse = parameters.pop("lapse")
        drift = self.drift(values, evidence, trials.design, trials.match)
        return Observed(self.decision, drift, parameters, lapse, trials.low, trials.high)

    def population(self, mean: Tensor, factor: Tensor) -> Tensor:
        """The covariance between people that best explains their posteriors."""
        centred = mean - mean.mean(0)
        return (self.guess + centred.T @ centred + (factor @ factor.mT).sum(0)) / (_GUESS_WEIGHT + len(mean))

    def expected_log_prior(self, mean: Tensor, factor: Tensor) -> Tensor:
        """The expected log prior, up to a constant, under Gaussian posteriors (people, C).

        `factor` holds their Cholesky factors. One person has the prior itself. Several are drawn from a
        Gaussian population whose mean has that prior; its mean and covariance are maximised out.
        """
        count = self.sizes[0]
        centre = mean.mean(0)
        distance = (centre - self.prior_mean).square()
        total: Tensor | float = 0.0
        if len(mean) == 1:
            distance = distance + factor[0].square().sum(1)
            step = factor[0, :count, :count].T * count**0.5  # a cubature rule, exact for cubics
            points = centre[:count] + torch.cat([step, -step])
        else:
            root = torch.linalg.cholesky_ex(self.population(mean, factor)).L
            total = -(_GUESS_WEIGHT + len(mean)) * root.diagonal().log().sum()
            points = centre[:count]
        return total + self.decision.log_prior(points, self.prior_scale).mean() - distance @ self.prior_precision / 2

    def prior_curvature(self) -> Tensor:
        """Roughly, the prior's precision matrix. That of the decision coordinates is taken as 1."""
        return torch.diag(torch.where(self.prior_precision > 0, self.prior_precision, 1.0))
