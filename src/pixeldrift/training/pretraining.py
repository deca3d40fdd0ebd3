"""Teaches an encoder to name a stimulus's target and distractor, which costs no human trials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import final

import numpy as np
import torch
from torch import nn

from pixeldrift.errors import InputError
from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.model.settings import Settings
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors, label_weights
from pixeldrift.progress import Progress
from pixeldrift.stimuli.fresh import Draw, draw_unseen
from pixeldrift.training.behaviour import Trainer
from pixeldrift.training.descent.loop import train
from pixeldrift.training.descent.objectives import Target
from pixeldrift.training.descent.recipes import pretraining_recipe
from pixeldrift.training.devices import Feed
from pixeldrift.training.start import adapt_input, new_network

_POOL_BYTES = 800_000_000  # 16,000 images of 128 pixels
_MOST_FRESH, _CHECKED = 16_000, 500


@final
@dataclass(frozen=True)
class Labelled:
    """Distinct images with their labels: some to learn from, and some to check on. No response or RT is used."""

    feed: Feed
    training: TrialTensors
    checking: TrialTensors
    fresh: bool


def labelled_images(trainer: Trainer, named: Sequence[str], draw: Draw | None, most: int = _MOST_FRESH) -> Labelled:
    """Up to `most` new images if the task can draw them, and otherwise the table's own. None is held out.

    They must have the labels that are `named`.
    """
    trials, tensors, spec, feed = trainer.trials, trainer.table, trainer.spec, trainer.feed
    assert isinstance(feed, Feed)
    if draw is None:
        labelled = trials.frame["target"].to_numpy() != ""
        training, checking = (
            tensors[rows[labelled[rows]]] for rows in (trials.rows("train"), trials.rows("validation"))
        )
        # An image that has several targets appears once with each, so that checking shows the image not to fix it.
        pairs = [torch.column_stack([part.image, part.match.argmax(1)]).numpy() for part in (training, checking)]
        training, checking = (
            part[np.unique(own, axis=0, return_index=True)[1]]
            for part, own in zip((training, checking), pairs, strict=True)
        )
        return Labelled(feed, training, checking, False)
    assert spec.canvas is not None
    count = max(4 * _CHECKED, min(most, _POOL_BYTES // (3 * spec.canvas.size**2)))
    unseen = np.setdiff1d(tensors.image[trials.rows("validation", "test")], tensors.image[trials.rows("train")])
    held_out = set(feed.store.digests(unseen))
    with trainer.progress.task("Drawing new stimuli", count) as advance:
        store, labels = draw_unseen(draw, count, spec.canvas, spec.labels, held_out, trainer.settings.seed, advance)
    match, distractor = label_weights(labels, spec)
    if "distractor" in named and not distractor.any():
        raise InputError(
            "The trials have flankers, so the table that draw returns needs a 'flanker' with those labels."
        )
    rows = np.resize(trials.rows("train"), len(store))  # which lend each image a person and a window
    drawn = replace(tensors[rows], image=torch.arange(len(store)), match=match, distractor=distractor)
    checked = min(_CHECKED, len(store) // 4)
    return Labelled(Feed(store, feed.device), drawn[np.arange(checked, len(store))], drawn[np.arange(checked)], True)


def pretrain(
    labelled: Labelled,
    spec: Spec,
    settings: Settings,
    encoder: nn.Module | None,
    checkpoint: Checkpoint,
    progress: Progress,
) -> nn.Module:
    """The encoder after training by cross-entropy, from the weights that a fit from scratch would start with."""
    feed, training, checking = labelled.feed, labelled.training, labelled.checking
    network = new_network(spec, settings, encoder)
    network.place(feed.device)
    adapt_input(network, feed, training)
    recipe = pretraining_recipe(settings, len(training), labelled.fresh)
    recipe = recipe if training.distractor.any() else replace(recipe, auxiliary=0.0)
    train(
        Target(network, training, recipe), feed, checking if len(checking) else training,
        seed=[settings.seed], floor=-math.log(len(spec.labels)), checkpoint=checkpoint, progress=progress,
    )  # fmt: skip
    return network.encoder
