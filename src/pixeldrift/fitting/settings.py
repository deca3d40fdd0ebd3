"""The settings of a fit, and the structure of the model that they give on a table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, final

import numpy as np
from PIL import ImageColor

from pixeldrift.data.pictures import Canvas
from pixeldrift.data.terms import Term, parse_terms
from pixeldrift.data.trials import Trials, response_times
from pixeldrift.data.windows import Windows
from pixeldrift.decision import MODELS
from pixeldrift.errors import InputError, counted, listing

CUSTOM = "custom"
"""The name under which a user's own encoder is recorded."""

_FEWEST_TRAINING_TRIALS = 20
_MOST_MODES = 5


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"--{option} '{value}' is not one of {listing(choices, 10)}.")


@final
@dataclass(frozen=True)
class Settings:
    """The options of `pixeldrift.fit` that decide its result."""

    encoder: str = "compact"
    decision: str = "lba"
    recipe: str = "fast"
    vary: Sequence[str] = ()
    seed: int = 0
    image_size: int = 128
    background: str = "gray"
    augment: bool = False
    pretrained: bool = True
    epochs: int | None = None

    def __post_init__(self) -> None:
        check_choice("decision", self.decision, MODELS)
        check_choice("recipe", self.recipe, ["fast", "paper"])
        if self.recipe == "paper" and self.encoder == "none":
            raise InputError("--recipe paper is a schedule for training an encoder, so it needs one.")
        if not 8 <= self.image_size <= 512:
            raise InputError(f"--image-size must be between 8 and 512 pixels, not {self.image_size}.")
        if self.epochs is not None and self.epochs < 1:
            raise InputError("--epochs must be 1 or more.")
        if self.seed < 0:
            raise InputError("--seed must be 0 or more.")
        try:
            ImageColor.getrgb(self.background)
        except ValueError as error:
            raise InputError(f"--background '{self.background}' is not a colour such as white or '#808080'.") from error


@final
@dataclass(frozen=True)
class Spec:
    """Everything about a model except its fitted numbers.

    Attributes:
        windows: The RT window of each participant, in the order of the posterior.
        matched: Whether condition drifts are coded as matching the target or not, rather than per response.
        intercept: Whether the condition design starts with a column of ones.
        loadings: How many of the readout's outputs each person weighs: the shared evidence, and then the
            ways in which people differ. With none, the shared evidence is the drift.
        prior_scale: The SD, in seconds, of the prior on the decision parameters.
    """

    encoder: str
    decision: str
    labels: Sequence[str]
    windows: Windows
    canvas: Canvas | None
    terms: Sequence[Term]
    matched: bool
    intercept: bool
    loadings: int
    prior_scale: float

    @staticmethod
    def from_json(fields: Mapping[str, Any]) -> "Spec":
        nested = {
            "canvas": fields["canvas"] and Canvas(**fields["canvas"]),
            "terms": [Term(**term) for term in fields["terms"]],
            "windows": {person: tuple(window) for person, window in fields["windows"].items()},
        }
        return Spec(**{**fields, **nested})

    @staticmethod
    def design(trials: Trials, settings: Settings) -> "Spec":
        """The model that some settings give on a table, or an error if the table cannot support one."""
        name, frame = trials.columns.name, trials.frame
        rts = response_times(frame)
        if frame["rt"].isna().all():
            trials.columns.require(trials.options.rt or "rt", "Name the column of response times with --rt.")
        if len(trials.rows("train")) < _FEWEST_TRAINING_TRIALS or not len(trials.rows("validation")):
            raise InputError(
                f"{name}: has {counted(len(trials.rows('train')), 'training trial')} and "
                f"{len(trials.rows('validation')):,} for validation, but a fit needs {_FEWEST_TRAINING_TRIALS} and 1. "
                + trials.describe()
            )
        canvas = None
        if settings.encoder != "none":
            if trials.stimuli is None:
                raise InputError(f"{name}: there are no images to fit. Pass --images or --task, or --encoder none.")
            if len(np.unique(trials.stimuli.index[trials.rows("train")])) < 2:
                raise InputError(f"{name}: every training trial shows the same image. Use --encoder none.")
            canvas = Canvas(settings.image_size, trials.stimuli.extent, settings.background)
        terms = parse_terms(settings.vary, trials.columns, (frame["reason"] == "").to_numpy())
        people = len(rts)
        bare = settings.recipe == "paper" and people == 1
        return Spec(
            encoder=settings.encoder,
            decision=settings.decision,
            labels=list(trials.labels),
            windows={person: trials.windows[person] for person in rts},
            canvas=canvas,
            terms=list(terms),
            matched=bool((frame["target"] != "").any() and (terms or canvas is None)),
            intercept=not bare or bool(terms),
            loadings=0 if bare or canvas is None else 1 + min(people - 1, _MOST_MODES),
            prior_scale=1.0
            if settings.recipe == "paper"
            else 4 * float(frame["rt"].iloc[trials.rows("train")].median()),
        )
