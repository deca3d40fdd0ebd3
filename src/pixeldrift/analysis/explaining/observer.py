"""A fitted model as a differentiable function from pixels to decisions."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from pixeldrift.decision.base import OFFERED, Parameters, centred
from pixeldrift.decision.observed import Observed
from pixeldrift.errors import InputError
from pixeldrift.model.columns import columns_of
from pixeldrift.model.draws import Draws
from pixeldrift.model.regression import Regression
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.training.network import Network

_BATCH_PIXELS = 16 * 128**2  # a gradient keeps every layer's activity, so batches are small


@final
@dataclass(frozen=True)
class Observer:
    """`people` (people, coefficients) has each person's coefficients. The network may be on any device."""

    network: Network
    regression: Regression
    people: Tensor

    @property
    def batch(self) -> int:
        """How many images to differentiate at once."""
        return max(1, _BATCH_PIXELS // self.network.size**2)

    def parameters(self, images: Tensor, trials: TrialTensors, shown: Tensor) -> Parameters:
        """Each trial's, if it showed the image at its place in `shown`."""
        columns = self.network.eval()(images.clone())[..., :-1].cpu().double()[shown]  # an encoder may write in place
        columns = columns_of(columns, trials, self.network.columns)
        return trial_parameters(self.regression, self.people, trials, columns)

    def decisions(self, images: Tensor, trials: TrialTensors) -> Observed:
        """The distribution of each trial, if it showed the image in the same place."""
        parameters = self.parameters(images, trials, torch.arange(len(trials)))
        return self.regression.distribution(parameters, trials.low, trials.high)


def mean_coefficients(draws: Draws) -> Tensor:
    """Each person's posterior means (people, coefficients)."""
    return draws.thinned(200).people().mean(0)


def trial_parameters(regression: Regression, people: Tensor, trials: TrialTensors, columns: Tensor) -> Parameters:
    """Each trial's, from each person's coefficients and the columns that the encoder supplies."""
    entries = regression.entries(trials, columns)
    return regression.parameters_of(
        regression.predictors(people[trials.person].T[:, None], entries)[:, 0], trials.offered
    )


def advantage(parameters: Parameters) -> Tensor:
    """Each response's evidence (trials, K) less the mean of the others on offer, or 0 if it is not on offer."""
    offered = parameters.get(OFFERED, torch.ones_like(parameters["evidence"]))
    choices = offered.sum(-1, keepdim=True)
    return centred(parameters["evidence"], offered) * offered * choices / (choices - 1).clamp_min(1)


def gradient(values: Tensor, by: Tensor) -> Tensor:
    """That of the sum of some values that went through the encoder."""
    found = torch.autograd.grad(values.sum(), by, allow_unused=True)[0] if values.requires_grad else None
    if found is None:
        raise InputError(
            "No gradient reaches the pixels through this encoder. Write its forward() in torch operations, without "
            "no_grad() or detach()."
        )
    return found.nan_to_num(0.0, 0.0, 0.0)  # as from a square root in a flat region
