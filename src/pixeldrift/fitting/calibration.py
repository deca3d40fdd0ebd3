"""Refits the posterior on a trained encoder's evidence, after taking out what the encoder learned by heart.

A network pulls each training trial's evidence a little towards that trial's own response and RT. Left
in, the pull looks like a less noisy observer, and it moves b by 10% and t0 by 40 ms. Validation trials
are free of it, but too few to fix those parameters alone. So the pull is measured and removed: to first
order it is a leverage times the trial's score, and the leverage is what makes evidence and score covary
more on training trials than on validation trials.
"""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from pixeldrift.fitting.model import Model
from pixeldrift.fitting.settle import Settling, settle
from pixeldrift.fitting.tensors import TrialTensors

_LARGEST_LEVERAGE = 0.5  # for an image that is shown once; n trials share it
_LEFT_OVER = 0.15  # the share of the pull that a first-order correction is assumed to miss


@final
@dataclass(frozen=True)
class Calibration:
    """The leverage on the favoured response and on the others, and the weight of a training trial."""

    settling: Settling
    leverage: tuple[float, float] = (0.0, 0.0)
    training_weight: float = 1.0


def measure_pull(
    evidence: Tensor, score: Tensor, trained: Tensor, largest: float
) -> tuple[Tensor, tuple[float, float]]:
    """The pull on each trial's evidence (trials, K), and the two leverages that give it."""
    favoured = torch.zeros_like(evidence).scatter_(1, evidence.argmax(1, keepdim=True), 1.0)
    pull, leverages = torch.zeros_like(evidence), []
    for role in (favoured, 1 - favoured):
        own = score * role
        covariance = ((evidence - (evidence * role).sum() / role.sum()) * own).sum(1)
        excess = covariance[trained].mean() - covariance[~trained].mean()
        leverage = float((excess / own[trained].square().sum(1).mean()).nan_to_num().clamp(0, largest))
        pull += leverage * own * trained[:, None]
        leverages.append(leverage)
    return pull, (leverages[0], leverages[1])


def calibrate(model: Model, trials: TrialTensors, evidence: Tensor, trained: Tensor, seed: int) -> Calibration:
    """Fit the posterior to training and validation trials. `trained` marks those that the encoder learned from."""
    count = int(trained.sum())
    largest = _LARGEST_LEVERAGE * len(trials.image[trained].unique()) / count
    probe = evidence.clone().requires_grad_()
    (score,) = torch.autograd.grad(model.log_lik(trials, probe).sum(), probe)
    pull, leverage = measure_pull(evidence[..., 0], score[..., 0], trained, largest)
    corrected = evidence.clone()
    corrected[..., 0] -= pull
    # An error that all training trials share does not average away, so together they count for less.
    weight = 1 / (1 + count * (_LEFT_OVER * leverage[0]) ** 2)
    weights = torch.ones_like(trials.rt).masked_fill_(trained, weight)
    return Calibration(settle(model, trials, corrected, seed, weights), leverage, weight)
