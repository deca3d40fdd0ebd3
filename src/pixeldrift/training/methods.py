"""Trains an encoder. By default the cheapest way comes first, and held-out trials decide what else to try."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np
from numpy.typing import NDArray
from torch import nn

from pixeldrift.encoders import BUILT_IN
from pixeldrift.encoders.backbone import download_notice, is_published
from pixeldrift.errors import InputError
from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.inference.scores import sampled_units, standard_error
from pixeldrift.model.settings import CUSTOM, Settings, fingerprint
from pixeldrift.stimuli.fresh import Draw
from pixeldrift.stimuli.images import Stills
from pixeldrift.training.behaviour import NOTABLE, Trainer
from pixeldrift.training.encoded import Encoded
from pixeldrift.training.frozen.naming import MOST_EXAMPLES
from pixeldrift.training.frozen.readout import fit_frozen, to_freeze
from pixeldrift.training.network import Network
from pixeldrift.training.pretraining import Labelled, labelled_images, pretrain
from pixeldrift.training.start import adapt_input, describe_start, new_encoder, new_network
from pixeldrift.trials.trials import Trials

_WORTH_TRYING = 0.01  # nats a trial that another way might gain
_FROZEN = "It was then frozen, and only a regularised readout of its layers and of the pixels was fitted to behaviour."


@final
@dataclass(frozen=True)
class Given:
    """What a user may bring: an encoder of their own or from an earlier run, and a way to draw new stimuli."""

    encoder: nn.Module | None = None
    draw: Draw | None = None

    def module(self, settings: Settings) -> nn.Module | None:
        """The encoder if it is the user's own, which a run cannot build for itself."""
        return self.encoder if settings.encoder == CUSTOM else None


@final
@dataclass(frozen=True)
class _Candidate:
    """A model that was tried.

    Attributes:
        name, origin: What it is, in a few words, and where its encoder came from, in sentences.
        scores: Its log-likelihood of each validation trial, whose response it has not learned.
        taught: Whether its encoder has learned the labels.
        unnamed: See `Frozen`.
    """

    name: str
    origin: str
    encoded: Encoded
    scores: NDArray[np.float64]
    taught: bool
    unnamed: float


def train_encoder(trainer: Trainer, given: Given, first: Network) -> Encoded:
    """Train it as the settings say. `first` is the untrained network for a fit from scratch."""
    settings, method = trainer.settings, trainer.settings.training
    if method == "auto" and (settings.recipe == "paper" or settings.epochs or trainer.spec.recurrent):
        method = "scratch" if settings.encoder in (*BUILT_IN, CUSTOM) and not settings.reused else "fine-tuned"
    scratch = f"The encoder started from {describe_start(settings)}, and was trained on behaviour alone."
    if method == "scratch":
        return _described(trainer.train(given.encoder, first), method, scratch)
    ways = _Ways(trainer, given)
    if method == "fine-tuned":
        trainer.progress.say("Fine-tuning the encoder on behaviour.")
        encoder, origin = ways.pretrained()[:2] if ways.can_teach else ways.as_it_starts(settings)
        return _described(trainer.train(encoder), method, f"{origin} It was then fine-tuned on behaviour.")

    best = ways.best_frozen()
    frozen = f"{best.origin} {_FROZEN} {ways.others(best)}".strip()
    if method == "frozen" or not ways.can_learn or not ways.room_to_gain:
        return _described(best.encoded, "frozen", frozen)
    assert best.encoded.network is not None
    method, name = ("fine-tuned", "Fine-tuning") if best.taught else ("scratch", "Training from scratch")
    trainer.progress.say(f"{name} on behaviour, for as long as it may do better.")
    sound = trainer.sound(best.encoded.unbiased())
    score = float(best.scores.mean())
    rival = score if sound or score > trainer.floor + NOTABLE else -np.inf
    trained = (
        trainer.race(rival, best.encoded.network.encoder) if best.taught else trainer.race(rival, given.encoder, first)
    )
    if trained is None:
        return _described(best.encoded, "frozen", f"{frozen} {name} on behaviour fell behind, and was stopped.")
    gain = trained.held_out.within(ways.validation).log_lik() - best.scores
    figures = f"{name} on behaviour gave {gain.mean():+.3f} nats a validation trial against {best.name}"
    only_one_is_sound = not sound and trainer.sound(trained.held_out)
    units = sampled_units(trainer.trials.held_out_units(), trained.held_out.images(), ways.validation)
    if not gain.mean() > (0 if only_one_is_sound else 2 * standard_error(gain, *[] if units is None else [units])):
        return _described(best.encoded, "frozen", f"{frozen} {figures}, and was not kept.")
    origin = f"{best.origin} It was then fine-tuned on behaviour." if best.taught else scratch
    return _described(trained, method, f"{origin} {figures}.")


def _described(encoded: Encoded, method: str, description: str) -> Encoded:
    return replace(encoded, training=replace(encoded.training, method=method, description=description))


def _labels(trials: Trials) -> list[str]:
    """The labels that the images have: those that vary, and are often responses. A flanker may also be neutral."""
    rows, found = trials.rows("train"), []
    for name, column, least in [("target", "target", 0.5), ("distractor", "flanker", 0.1)]:
        labels = trials.frame[column].iloc[rows]
        if labels.isin(trials.labels).mean() < least or labels.nunique() < 2:
            break
        found.append(name)
    return found


@final
class _Ways:
    """The ways to come by an encoder that learns nothing from behaviour.

    Attributes:
        can_learn, can_teach: Whether the encoder is untrained and may change, and whether it has labels to learn.
        room_to_gain: Whether the images' own trials leave their drifts so open that another encoder could matter.
    """

    def __init__(self, trainer: Trainer, given: Given) -> None:
        trials, settings = trainer.trials, trainer.settings
        self._trainer, self._given, self._labels = trainer, given, _labels(trials)
        self._draw = (given.draw or trials.stimuli.fresh) if isinstance(trials.stimuli, Stills) else None
        self.validation, image = trials.rows("validation"), trainer.table.image.numpy()
        self._tried: list[_Candidate] = []
        self._missing = ""
        fixed = given.encoder is not None and not any(weight.requires_grad for weight in given.encoder.parameters())
        self.can_learn = not (fixed or trainer.spec.moving or settings.reused or is_published(settings.encoder))
        self.can_teach = self.can_learn and bool(self._labels)
        # Estimating K drifts from n trials costs a new trial about K / 2n nats.
        seen = np.bincount(image[trials.rows("train")], minlength=image.max() + 1)[image[self.validation]]
        self.room_to_gain = bool(np.mean(len(trainer.spec.labels) / 2 / seen.clip(1)) > _WORTH_TRYING)

    def best_frozen(self) -> _Candidate:
        """Pre-training comes first where new stimuli can be drawn. The other way follows if labels are still missed."""
        ways = [self._taught, self._untaught] if self._draw else [self._untaught, self._taught]
        for way in ways if self.can_teach else [self._untaught]:
            self._tried.append(way())
            if self._tried[-1].unnamed < _WORTH_TRYING:
                break
        return max(self._tried, key=lambda own: own.scores.mean())

    def others(self, best: _Candidate) -> str:
        """In sentences, what else was tried."""
        others = (
            f"With {own.name}, the fit was {(best.scores - own.scores).mean():.3f} nats a validation trial worse."
            for own in self._tried
            if own is not best
        )
        return " ".join([*others, self._missing]).strip()

    def as_it_starts(self, settings: Settings) -> tuple[nn.Module, str]:
        """The encoder that some settings name, and where it came from."""
        trainer, encoder = self._trainer, self._given.encoder
        if encoder is None:
            encoder = new_encoder(replace(trainer.spec, encoder=settings.encoder), settings)
            adapt_input(encoder, trainer.feed, trainer.table[trainer.trials.rows("train")])
        return encoder, f"The encoder started from {describe_start(settings)}."

    def pretrained(self) -> tuple[nn.Module, str, Labelled]:
        """The encoder after it has learned to name the labels, where it came from, and the images that taught it."""
        trainer, encoder = self._trainer, self._given.encoder
        labelled = labelled_images(trainer, self._labels, self._draw)
        settings, count = trainer.settings, len(labelled.training.image.unique())
        images = f"{count:,} {'newly drawn' if labelled.fresh else 'training'} images"
        trainer.progress.say(f"Pre-training the encoder on the labels of {images}.")
        example = labelled.feed.store.digests(np.arange(2))[0].hex()
        name = fingerprint(trainer.trials, settings, encoder, trainer.feed.device.type, example)
        checkpoint = Checkpoint(trainer.checkpoints and trainer.checkpoints / f"{name}-labels.safetensors")
        origin = (
            f"The encoder started from {describe_start(settings)}. "
            f"It was pre-trained to name the {' and '.join(self._labels)} of {images}."
        )
        return pretrain(labelled, trainer.spec, settings, encoder, checkpoint, trainer.progress), origin, labelled

    def _taught(self) -> _Candidate:
        encoder, origin, labelled = self.pretrained()
        return self._freeze(
            "an encoder that was pre-trained on the labels", self._trainer.settings, encoder, origin, labelled, True
        )

    def _untaught(self) -> _Candidate:
        """The encoder as it starts, or the published backbone if that is allowed, can be had, and may help."""
        settings, progress, found = self._trainer.settings, self._trainer.progress, None
        if settings.backbone and self.room_to_gain:
            if notice := download_notice(settings.backbone):
                progress.say(f"{notice} To do without, pass --no-pretrained.")
            try:
                found = self.as_it_starts(published := replace(settings, encoder=settings.backbone))
                settings = published
            except InputError:
                self._missing = f"The weights of {settings.backbone} could not be downloaded, so they were not tried."
                progress.say(self._missing)
        drawn = self._draw and self._labels
        labelled = labelled_images(self._trainer, self._labels, self._draw, MOST_EXAMPLES) if drawn else None
        return self._freeze(
            describe_start(settings), settings, *(found or self.as_it_starts(settings)), labelled, False
        )

    def _freeze(
        self, name: str, settings: Settings, encoder: nn.Module, origin: str, labelled: Labelled | None, taught: bool
    ) -> _Candidate:
        network = new_network(replace(to_freeze(self._trainer.spec), encoder=settings.encoder), settings, encoder)
        frozen = fit_frozen(self._trainer, network, self._labels, labelled)
        scores = frozen.encoded.unbiased().within(self.validation).log_lik()
        return _Candidate(name, origin, frozen.encoded, scores, taught, frozen.unnamed)
