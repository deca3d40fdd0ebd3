"""Chooses how an encoder is trained, from how many images and trials there are, and trains it so."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np
import torch
from torch import nn

from pixeldrift.encoders import BUILT_IN
from pixeldrift.encoders.backbone import is_published
from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.inference.scores import standard_error
from pixeldrift.model.building import build_spec
from pixeldrift.model.labels import COLUMNS, label_evidence
from pixeldrift.model.settings import CUSTOM, Settings, fingerprint
from pixeldrift.model.spec import Readout
from pixeldrift.model.tensors import tensors_of
from pixeldrift.stimuli.fresh import Draw
from pixeldrift.stimuli.images import Stills
from pixeldrift.training.behaviour import Trainer
from pixeldrift.training.encoded import Encoded, Problem, Training
from pixeldrift.training.frozen import encode, fit_naming, fit_readout, read_out
from pixeldrift.training.network import Network
from pixeldrift.training.pretraining import labelled_images, pretrain
from pixeldrift.training.start import describe_start, new_network
from pixeldrift.trials.trials import Trials

_FEW_IMAGES, _MANY_IMAGES = 64, 10_000  # distinct ones in training
_WORTH_FINE_TUNING = 4000  # distinct training images
_NAMES_WELL = 0.02  # nats of cross-entropy on the target
_NAMING_IMAGES = 4500


@final
@dataclass(frozen=True)
class Given:
    """What a user may bring: an encoder of their own or from an earlier run, and a way to draw new stimuli.

    `labels_given` decides whether a frozen model is given the labels, for a refit that must be of the same kind.
    """

    encoder: nn.Module | None = None
    draw: Draw | None = None
    labels_given: bool | None = None

    def module(self, settings: Settings) -> nn.Module | None:
        """The encoder if it is the user's own, which a run cannot build for itself."""
        return self.encoder if settings.encoder == CUSTOM else None


def choose_training(trials: Trials, settings: Settings, given: Given) -> str:
    """`scratch`, `frozen`, `fine-tuned`, or `either` where validation is to choose between the last two."""
    if settings.training != "auto":
        return settings.training
    assert trials.stimuli is not None
    images = len(np.unique(trials.stimuli.index[trials.rows("train")]))
    if settings.recipe == "paper" or settings.epochs:
        return "scratch" if settings.encoder in (*BUILT_IN, CUSTOM) and not settings.reused else "fine-tuned"
    if not _teachable(settings, given):
        return "frozen"
    few = images <= _FEW_IMAGES and not trials.share_of_new_images("validation") > 0.5
    if few or images >= _MANY_IMAGES or not _labels(trials):
        return "scratch"
    return "either" if images >= _WORTH_FINE_TUNING else "frozen"


def _teachable(settings: Settings, given: Given) -> bool:
    """Whether pre-training on the labels is both possible and needed."""
    fixed = given.encoder is not None and not any(weight.requires_grad for weight in given.encoder.parameters())
    return not (fixed or settings.reused or is_published(settings.encoder))


def _labels(trials: Trials) -> list[str]:
    """The labels that the images have: those that vary, and are often responses. A flanker may also be neutral."""
    rows, found = trials.rows("train"), []
    for name, column, least in [("target", "target", 0.5), ("distractor", "flanker", 0.1)]:
        labels = trials.frame[column].iloc[rows]
        if labels.isin(trials.labels).mean() < least or labels.nunique() < 2:
            break
        found.append(name)
    return found


def train_encoder(trainer: Trainer, given: Given, first: Network) -> Encoded:
    """Train it by the method that the settings choose. `first` is the untrained network for a fit from scratch."""
    trials, settings = trainer.trials, trainer.settings
    method = choose_training(trials, settings, given)
    if method == "scratch":
        description = f"The encoder started from {describe_start(settings)}, and was trained on behaviour alone."
        return _described(trainer.train(given.encoder, first), "scratch", description)
    frozen, before = _frozen(trainer, given)
    if method == "frozen":
        return frozen
    assert frozen.network is not None
    trainer.progress.say("Fine-tuning the encoder on behaviour.")
    tuned = trainer.train(frozen.network.encoder)
    if method == "either":
        rows = trials.rows("validation")
        gain = tuned.held_out.within(rows).log_lik() - frozen.unbiased().within(rows).log_lik()
        figures = f"Fine-tuning gave {gain.mean():+.3f} nats a validation trial"
        if not gain.mean() > 2 * standard_error(gain):
            return _described(frozen, "frozen", f"{frozen.training.description} {figures}, and was not kept.")
        before += f" {figures}."
    return _described(tuned, "fine-tuned", f"{before} It was then fine-tuned on behaviour.")


def _described(encoded: Encoded, method: str, description: str) -> Encoded:
    return replace(encoded, training=replace(encoded.training, method=method, description=description))


def _frozen(trainer: Trainer, given: Given) -> tuple[Encoded, str]:
    """The model with a frozen encoder, and what was done to that encoder before it was frozen."""
    trials, settings, feed, progress, encoder = (
        trainer.trials,
        trainer.settings,
        trainer.feed,
        trainer.progress,
        given.encoder,
    )
    assert isinstance(trials.stimuli, Stills)
    assert trainer.spec.readout is not None
    labels = _labels(trials)
    spec = build_spec(
        trials, settings, trainer.spec.canvas, Readout(len(COLUMNS), trainer.spec.readout.channels, True, labels)
    )
    table, before = tensors_of(trials, spec), f"The encoder started from {describe_start(settings)}."
    draw, labelled, teach = given.draw or trials.stimuli.fresh, None, _teachable(settings, given)
    if labels:
        most = np.iinfo(int).max if teach else _NAMING_IMAGES
        labelled = labelled_images(trials, table, spec, feed, draw, most, settings.seed, progress)
        if teach:
            images = f"{len(labelled.training):,} {'newly drawn' if labelled.fresh else 'training'} images"
            progress.say(f"Pre-training the encoder on the labels of {images}.")
            name = fingerprint(
                trials, settings, encoder, feed.device.type, labelled.feed.store.digests(np.arange(2))[0].hex()
            )
            checkpoint = Checkpoint(trainer.checkpoints and trainer.checkpoints / f"{name}-labels.safetensors")
            encoder = pretrain(labelled, spec, settings, encoder, checkpoint, progress)
            before += f" It was pre-trained to name the {' and '.join(labels)} of {images}."
    description = f"{before} It was then frozen, and only a regularised readout was fitted to behaviour."
    network = new_network(spec, settings, encoder)
    with network.placed(feed.device):
        features = examples = encode(network, feed, np.arange(len(feed.store)), progress)
        if labelled and labelled.fresh:
            examples = encode(
                network, labelled.feed, np.arange(min(len(labelled.feed.store), _NAMING_IMAGES)), progress
            )
    with progress.task("Fitting the readout", None):
        # With new stimuli to learn from, any doubt about the target is in the images, and people share it.
        unsure = labelled and fit_naming(network, labelled, examples) > _NAMES_WELL and not labelled.fresh
        if unsure if given.labels_given is None else given.labels_given:
            network.columns = replace(network.columns, labels_given=True)
            spec = replace(spec, readout=network.columns)
            description += (
                f" The encoder cannot name the target of every held-out image, so the model is given the "
                f"{' and '.join(labels)}, and reads the rest from the pixels."
            )
        rows = trials.rows("train", "validation")
        left_out, mode = fit_readout(
            network, spec, features, table[rows], trials.share_of_new_images("validation") > 0.5
        )
    shown, problem = table.described(), Problem(spec)
    evidence = label_evidence(read_out(network, features)[table.image[shown]], table[shown], network.columns)
    fitting = evidence.index_put((torch.tensor(np.searchsorted(shown, rows)),), left_out)
    held_out = problem.predict(mode, table, evidence)
    return Encoded(problem, mode, held_out, fitting, None, network, Training("frozen", description)), before
