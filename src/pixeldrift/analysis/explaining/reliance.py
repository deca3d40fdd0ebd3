"""Whether a model has learned anything from the pixels."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np
import torch
from torch import Tensor

from pixeldrift.analysis.explaining.observer import advantage, trial_parameters
from pixeldrift.inference.scores import FEWEST_IMAGES, standard_error
from pixeldrift.model.draws import Draws
from pixeldrift.model.prediction import Prediction

_SWAPS, _DRAWS = 24, 40


@final
@dataclass(frozen=True)
class Reliance:
    """How much a model's decisions owe to the image.

    Attributes:
        gain, error: Nats a held-out trial from seeing the image, and the standard error.
        spread: The SD by which images move the evidence for one response against the others, with all else held.
        doubt: The posterior SD of that effect's size, as a share of it.
    """

    gain: float
    error: float
    spread: float
    doubt: float

    @property
    def learned(self) -> bool:
        return self.gain > 2 * self.error

    @property
    def absent(self) -> bool:
        """Whether even the sign of the images' effect is unknown.

        A map would still have a shape, as that of the labels that an encoder learned, which owes nothing to behaviour.
        """
        return not (self.learned or self.doubt < 0.5)


def measure_reliance(prediction: Prediction, held_out: Draws, random: np.random.Generator) -> Reliance:
    """From the posterior's `prediction` of some trials, which the fit with the `held_out` draws has not seen.

    The model is compared with itself when it does not know the image, and so averages over those of other trials.
    """
    columns, trials = prediction.evidence, prediction.trials
    assert columns is not None
    orders = [np.arange(len(trials)), *(random.permutation(len(trials)) for _ in range(_SWAPS))]
    # The trial's own image is one of those that it might have shown. Counting it keeps the gain on the safe side.
    each = np.array([replace(prediction, draws=held_out, evidence=columns[order]).log_lik() for order in orders])
    gain, image = each[0] - np.logaddexp.reduce(each) + np.log(len(each)), trials.image.numpy()
    error = standard_error(gain, *[image] * (len(np.unique(image)) >= FEWEST_IMAGES))

    def effect(people: Tensor) -> Tensor:
        own, other = (trial_parameters(prediction.regression, people, trials, columns[order]) for order in orders[:2])
        return (advantage(own) - advantage(other)).flatten()

    effects = torch.stack([effect(people) for people in prediction.draws.thinned(_DRAWS).people()])
    mean = effects.mean(0)
    sizes = effects @ mean / mean.square().sum().clamp_min(1e-300)
    return Reliance(float(gain.mean()), error, float((mean.square().mean() / 2).sqrt()), float(sizes.std(correction=0)))
