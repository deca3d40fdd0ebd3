"""A likelihood for inference that has only each person's slope and curvature at one point.

With thousands of trials a person, that is nearly all there is to know, and it costs far less than the trials do.
"""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

# Inference takes curvature from the squares of the trials' gradients. That is exact for pairs of normal observations
# which lie one SD to each side, and count so often that no coefficient moves them by much of that SD.
_PAIRS = 1e4


@final
@dataclass(frozen=True)
class Quadratic:
    """Its trials are stand-ins: each is a normal observation, `value`, of a `loading` times a person's coefficients.

    It has the methods of `pixeldrift.model.likelihood.Likelihood`, and its log-likelihood is right up to a constant.
    """

    person: Tensor
    weight: Tensor
    loading: Tensor
    value: Tensor

    @staticmethod
    def around(coefficients: Tensor, gradient: Tensor, information: Tensor) -> "Quadratic":
        """From each person's coefficients (people, n), and the gradient and information (people, n, n) there."""
        sizes, axes = torch.linalg.eigh(information)
        sizes = sizes.clamp_min(1e-6)[..., None]
        loading = axes.mT * (sizes / _PAIRS).sqrt()
        peak = (loading @ coefficients[..., None] + loading @ gradient[..., None] / sizes)[..., 0]
        value = torch.cat([peak - 1, peak + 1], 1).flatten()
        person = torch.arange(len(peak)).repeat_interleave(2 * peak.shape[1])
        return Quadratic(person, torch.full_like(value, _PAIRS / 2), loading.repeat(1, 2, 1).flatten(0, 1), value)

    @property
    def cost(self) -> float:
        return self.loading.shape[1] / 50

    def subset(self, rows: Tensor, weight: Tensor) -> "Quadratic":
        return Quadratic(self.person[rows], weight, self.loading[rows], self.value[rows])

    def copies(self, people: Tensor) -> "Quadratic":
        copy, rows = (people[:, None] == self.person).nonzero().T
        return Quadratic(copy, self.weight[rows], self.loading[rows], self.value[rows])

    def log_lik(self, coefficients: Tensor) -> Tensor:
        alone = coefficients.shape[1] == 1  # then one matrix product does it
        return self.log_lik_by_trial(coefficients if alone else coefficients.index_select(1, self.person))

    def log_lik_by_trial(self, coefficients: Tensor) -> Tensor:
        return (1 - (torch.einsum("...tc,tc->...t", coefficients, self.loading) - self.value).square()) / 2
