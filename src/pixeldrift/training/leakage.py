"""Takes out of a trained encoder's evidence what it learned by heart.

A network moves each training trial's evidence a little towards that trial's own response and RT. Left in, that leak
looks like a less noisy observer, and it moves b by 10% and t0 by 40 ms. Validation trials are free of it, but too few
to fix those parameters alone. So the leak is measured and removed: to first order it is a leverage times the trial's
score, and the leverage is what makes evidence and score covary more on training trials than on validation trials.
"""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from pixeldrift.training.frozen.ridge import MANY_REPEATS

_LARGEST_LEVERAGE = 0.5  # for an image that is shown once; n trials share it
_LEFT_OVER = 0.5  # the share of the leak that a first-order correction is assumed to miss


@final
@dataclass(frozen=True)
class Leakage:
    """The leverage on the favoured response and on the others, and how much a training trial counts."""

    leverage: tuple[float, float]
    training_weight: float


@final
@dataclass(frozen=True)
class Leak:
    """The leak into evidence (trials, K) is `leverage` times `direction`. `error` is the leverage's standard error."""

    direction: Tensor
    leverage: float
    error: float


def measure_leaks(evidence: Tensor, score: Tensor, trained: Tensor, largest: float, drift: Tensor) -> list[Leak]:
    """The leak into each trial's favoured response, which has the highest `drift`, and that into the others."""
    favoured = torch.zeros_like(evidence).scatter_(1, drift.argmax(1, keepdim=True), 1.0)
    leaks = []
    for which in (favoured, 1 - favoured):
        own = score * which
        covariance = ((evidence - (evidence * which).sum() / which.sum()) * own).sum(1)
        covariance = covariance / own[trained].square().sum(1).mean()
        excess = covariance[trained].mean() - covariance[~trained].mean()
        error = covariance.std() * (1 / trained.sum() + 1 / (~trained).sum()).sqrt()
        # With few validation trials the estimate is mostly noise, and is shrunk towards no correction.
        shrunk = excess * excess**2 / (excess**2 + error**2)
        leverage, doubt = (float(value.nan_to_num().clamp(0, largest)) for value in (shrunk, error))
        leaks.append(Leak(own * trained[:, None], leverage, doubt))
    return leaks


def remove_leakage(
    evidence: Tensor, score: Tensor, trained: Tensor, images: int, outputs: int
) -> tuple[Tensor, Leakage]:
    """The evidence (trials, K, columns) of training and validation trials, without the leak.

    `score` is the slope of each trial's log-likelihood by it. `trained` marks the trials that the encoder learned
    from, which show so many `images`.
    """
    count, corrected, found = int(trained.sum()), evidence.clone(), []
    if count > MANY_REPEATS * images:
        return evidence, Leakage((0.0, 0.0), 1.0)
    for place in range(0, evidence.shape[-1], outputs):  # each channel's shared output, and any pulse
        leaks = measure_leaks(
            evidence[..., place], score[..., place], trained, _LARGEST_LEVERAGE * images / count, evidence[..., 0]
        )
        corrected[..., place] -= sum(leak.leverage * leak.direction for leak in leaks)
        found += leaks
    # An error that all training trials share does not average away, so together they count for less.
    weight = 1 / (1 + count * ((_LEFT_OVER * found[0].leverage) ** 2 + found[0].error ** 2))
    return corrected, Leakage((found[0].leverage, found[1].leverage), weight)
