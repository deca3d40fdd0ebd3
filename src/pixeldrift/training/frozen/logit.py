"""A multinomial logit in which every response shares each column's weight."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor

_PRECISION = 1e-3  # of a weak prior, which keeps the weights finite where a column is never wrong


class Logit(NamedTuple):
    """The columns' weights, each response's constant, and the log-likelihood of all trials."""

    weights: Tensor
    constants: Tensor
    log_lik: float


def fit_logit(columns: Tensor, chosen: Tensor, offered: Tensor) -> Logit:
    """From columns (trials, K, C) and choices (trials, K), which are 1 at the choice, or all 0 where there is none.

    Weights are 0 or more: a prediction that leaves a trial out leans a little away from that trial's choice, and a
    negative weight would turn that into a gain.
    """
    sizes, start = [columns.shape[2], columns.shape[1]], np.zeros(sum(columns.shape[1:]))
    barred, counted = (offered == 0) * -1e9, chosen.sum(1, keepdim=True)

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights, constants = torch.tensor(flat).split(sizes)
        log_chances = (columns @ weights + constants + barred).log_softmax(1)
        excess = counted * log_chances.exp() - chosen
        slope = torch.cat([excess.flatten() @ columns.flatten(0, 1), excess.sum(0)]).numpy()
        return float(-(chosen * log_chances).sum()) + _PRECISION * float(flat @ flat) / 2, slope + _PRECISION * flat

    bounds = [(0.0, None)] * sizes[0] + [(None, None)] * sizes[1]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    weights, constants = torch.tensor(found.x).split(sizes)
    return Logit(weights, constants - constants.mean(), -float(found.fun))
