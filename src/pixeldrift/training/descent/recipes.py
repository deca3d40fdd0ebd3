"""Training schedules: the paper's, and the default one for each kind of encoder."""

import math
from dataclasses import dataclass, replace
from typing import Literal, final

from pixeldrift.encoders.recurrent import RECURRENT
from pixeldrift.model.settings import Settings


@final
@dataclass(frozen=True)
class Recipe:
    """How an encoder is trained.

    Attributes:
        images, trials: The most distinct images, and the most trials, in one step.
        epochs, fewest_steps: The planned length is whichever is longer.
        rate, posterior_rate: Peak learning rates of the network and of the posterior.
        orthogonal: Whether the encoder's matrices take orthogonalised steps rather than Adam's.
        auxiliary: The weight of a squared-error loss on the person's choices, through a readout of its own.
        pairs: Mirrored pairs of posterior draws per trial.
        adaptive: Whether to start from the data, anneal, stop on validation, correct for leakage and retry.
        encoder_pace: The share of `rate` at which the encoder itself learns.
    """

    images: int
    trials: int
    epochs: int
    fewest_steps: int
    rate: float
    posterior_rate: float
    decay: float
    orthogonal: bool
    auxiliary: float
    pairs: int
    augment: Literal["shift", "warp", "wide warp"] | None
    adaptive: bool
    encoder_pace: float = 1.0


_PAPER = Recipe(
    images=256, trials=256, epochs=200, fewest_steps=0, rate=1e-3, posterior_rate=1e-3, decay=0.0,
    orthogonal=False, auxiliary=0.0, pairs=5, augment="warp", adaptive=False,
)  # fmt: skip
_COMPACT = Recipe(
    images=64, trials=2048, epochs=12, fewest_steps=1500, rate=5e-3, posterior_rate=1e-2, decay=0.3,
    orthogonal=True, auxiliary=4.0, pairs=1, augment="shift", adaptive=True,
)  # fmt: skip
_FAST = {
    "compact": _COMPACT,
    RECURRENT: _COMPACT,
    "paper": replace(
        _COMPACT, images=256, epochs=22, fewest_steps=1000, rate=1.2e-3, decay=1.0, orthogonal=False, auxiliary=0.5,
        augment="wide warp",
    ),
}  # fmt: skip
_OWN = replace(_COMPACT, rate=1e-3, decay=0.05, orthogonal=False)


def choose_recipe(settings: Settings, images: int) -> Recipe:
    """The recipe for some settings and a number of distinct training images."""
    recipe = _PAPER if settings.recipe == "paper" else _FAST.get(settings.encoder, _OWN)
    if not settings.augment:
        # Without augmentation, only stronger decay keeps a network from learning single trials by heart.
        recipe = replace(recipe, augment=None, decay=1.0 if recipe.orthogonal else recipe.decay)
    if images <= recipe.images:  # every step sees every image, so far fewer steps are needed
        recipe = replace(recipe, fewest_steps=min(recipe.fewest_steps, 600))
    return replace(recipe, epochs=settings.epochs, fewest_steps=0) if settings.epochs else recipe


def control_recipe(recipe: Recipe) -> Recipe:
    """For the control of a fit that has no steps to match. Naming the target is learned in a third of the time."""
    steps = max(recipe.fewest_steps // 3, 300)
    return replace(recipe, auxiliary=0.0, epochs=math.ceil(recipe.epochs / 3), fewest_steps=steps)


def pretraining_recipe(settings: Settings, images: int, fresh: bool) -> Recipe:
    """For naming the target and the distractor of so many images."""
    recipe = choose_recipe(replace(settings, epochs=None), images)
    steps = 1200 if fresh or images > 1000 else 400
    return replace(recipe, auxiliary=0.5, epochs=4, fewest_steps=steps, decay=min(recipe.decay, 0.3))


def tuning_recipe(recipe: Recipe, settings: Settings) -> Recipe:
    """A short and gentle version, for an encoder that is already trained."""
    pace = 0.3 if settings.encoder in _FAST else 0.05
    return (
        replace(recipe, encoder_pace=pace)
        if settings.epochs
        else replace(recipe, epochs=6, fewest_steps=300, encoder_pace=pace)
    )


def planned_epochs(recipe: Recipe, steps_per_epoch: int) -> int:
    return max(recipe.epochs, math.ceil(recipe.fewest_steps / steps_per_epoch))
