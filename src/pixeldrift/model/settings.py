"""The settings of a fit."""

import hashlib
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import final

from PIL import ImageColor
from torch import nn

from pixeldrift.decision import MODELS, decision_model, diffusions
from pixeldrift.decision.base import DecisionModel, TimedModel
from pixeldrift.decision.dynamic.process import BOUNDS
from pixeldrift.encoders.backbone import Architecture, is_published
from pixeldrift.encoders.mst import MST
from pixeldrift.encoders.recurrent import RECURRENT
from pixeldrift.errors import InputError, listing
from pixeldrift.io.pictures import Canvas
from pixeldrift.trials.trials import Trials
from pixeldrift.version import __version__

CUSTOM = "custom"
"""The name under which a user's own encoder is recorded."""

BACKBONE = "timm:resnet18.a1_in1k"
"""The published network that the default may use."""

MST_UNITS = 20
"""The radial units of the MST encoder."""


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"--{option} '{value}' is not one of {listing(choices, 10)}.")


@final
@dataclass(frozen=True)
class Settings:
    """The options of `pixeldrift.fit` that decide its result.

    `reused` is the canvas of an earlier run's encoder. `backbone` is a published network that may be used instead.
    """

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
    from_image: Sequence[str] = ("drift",)
    training: str = "auto"
    reused: Canvas | None = None
    share: float = 0.8
    formula: Sequence[str] = ()
    prior: Mapping[str, str] = field(default_factory=dict)
    fix: Mapping[str, float] = field(default_factory=dict)
    inference: str = "auto"
    interval: float = 0.9
    architecture: Architecture = None
    backbone: str | None = None
    bound: str = "flat"
    leak: bool = False

    @property
    def model(self) -> DecisionModel:
        return decision_model(self.decision, self.bound, self.leak)

    def __post_init__(self) -> None:
        check_choice("decision", self.decision, MODELS)
        check_choice("bound", self.bound, BOUNDS)
        changing = {
            "--leak": self.leak,
            "--bound": self.bound != "flat",
            "--encoder recurrent": self.encoder == RECURRENT,
            "--from-image course": "course" in self.from_image,
        }
        if (asked := [option for option, given in changing.items() if given]) and self.decision not in diffusions():
            raise InputError(
                f"{asked[0]} needs a diffusion, and --decision {self.decision} is none. "
                f"Pass --decision with one of {listing(diffusions())}."
            )
        if self.encoder == RECURRENT and self.training == "frozen":
            raise InputError("--encoder recurrent learns its time course from behaviour, so it cannot stay frozen.")
        check_choice("recipe", self.recipe, ["fast", "paper"])
        check_choice("training", self.training, ["auto", "scratch", "frozen", "fine-tuned"])
        check_choice("inference", self.inference, ["auto", "mcmc"])
        if not 0.5 <= self.interval <= 0.999:
            raise InputError(f"--interval must be a probability from 0.5 to 0.999, such as 0.95, not {self.interval}.")
        if self.encoder == MST and (self.training, self.recipe, self.epochs, self.augment) != (
            "auto",
            "fast",
            None,
            False,
        ):
            raise InputError("--encoder mst is fixed, so leave out --training, --recipe, --epochs and --augment.")
        if self.encoder != MST and self.share != Settings.share:
            raise InputError("--share is that of the expansion units in --encoder mst, so it needs that encoder.")
        if not 1 <= self.share * MST_UNITS <= MST_UNITS - 1:
            raise InputError(f"--share must be a proportion from 0.05 to 0.95, not {self.share}.")
        if self.training == "scratch" and (self.reused or is_published(self.encoder)):
            raise InputError("This encoder is already trained, so --training must be frozen or fine-tuned.")
        if self.recipe == "paper" and self.training in ("frozen", "fine-tuned"):
            raise InputError("--recipe paper trains from scratch. Leave --training out.")
        if sorted(self.from_image) not in (["drift"], ["drift", "start"], ["course"]):
            raise InputError(f"--from-image '{','.join(self.from_image)}' is not 'drift', 'drift,start' or 'course'.")
        if "start" in self.from_image and self.encoder == "none":
            raise InputError(
                "--from-image needs an encoder. With none, let a column set the starts: --vary start=COLUMN."
            )
        if "start" in self.from_image and not isinstance(MODELS[self.decision], TimedModel):
            raise InputError("Without RTs, a start and a drift have the same effect. Leave --from-image out.")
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


def named_values(option: str, given: str | Sequence[str] | Mapping[str, object] | None) -> dict[str, str]:
    """An option that is a mapping in Python, and one NAME=VALUE or more on the command line."""
    if isinstance(given, Mapping):
        return {str(name).strip(): str(value).strip() for name, value in given.items()}
    values: dict[str, str] = {}
    for entry in [given] if isinstance(given, str) else given or ():
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name or not value or values.setdefault(name, value) != value:
            raise InputError(f"--{option} '{entry}' is not NAME=VALUE, with each name once.")
    return values


def fixed_values(given: str | Sequence[str] | Mapping[str, object] | None) -> dict[str, float]:
    values = {}
    for name, text in named_values("fix", given).items():
        try:
            values[name] = float(text)
        except ValueError:
            values[name] = math.nan
        if not math.isfinite(values[name]):
            raise InputError(f"--fix {name}: '{text}' is not a number.")
    return values


def fingerprint(trials: Trials, settings: Settings, encoder: nn.Module | None, *more: object) -> str:
    """Stands for all that decides a fit's result, so that saved work is only ever taken up by the same fit."""
    stimuli = trials.stimuli
    about: list[object] = [__version__, trials.columns.digest, asdict(trials.options), trials.labels, trials.windows]
    about += [asdict(settings), stimuli and [stimuli.hashes, stimuli.extent], repr(encoder), more]
    about += [trials.samples.digest] if trials.samples else []
    digest = hashlib.sha256(json.dumps(about).encode() + (stimuli.index.tobytes() if stimuli else b""))
    for value in encoder.state_dict().values() if encoder is not None else ():
        digest.update(value.cpu().double().numpy().tobytes())
    return digest.hexdigest()[:16]
