"""Trains an encoder on people's choices and RTs, and tries again when the result fails its checks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import final

import numpy as np
import torch
from torch import nn

from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.inference.coordinates import Point
from pixeldrift.model.building import build_spec
from pixeldrift.model.columns import CALIBRATING, columns_of
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.settings import Settings, fingerprint
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors, tensors_of
from pixeldrift.progress import Progress
from pixeldrift.training.descent.loop import train
from pixeldrift.training.descent.objectives import Behaviour
from pixeldrift.training.descent.recipes import choose_recipe, tuning_recipe
from pixeldrift.training.devices import Feed
from pixeldrift.training.encoded import Encoded, Problem, Training
from pixeldrift.training.frames import FrameFeed
from pixeldrift.training.leakage import remove_leakage
from pixeldrift.training.network import Network, weights_of
from pixeldrift.training.start import adapt_input, new_network
from pixeldrift.trials.trials import Trials

NOTABLE = 0.05
"""A difference in log-likelihood, in nats per trial, that matters to training."""

_MOST_TRIES = 3


@final
@dataclass(frozen=True)
class Trainer:
    """`floor` is the baseline's validation score.

    `sound` says whether a model passes its checks on validation trials.
    """

    trials: Trials
    settings: Settings
    spec: Spec
    feed: Feed | FrameFeed
    floor: float
    sound: Callable[[Prediction], bool]
    checkpoints: Path | None
    progress: Progress

    @cached_property
    def table(self) -> TrialTensors:
        return tensors_of(self.trials, self.spec)

    def train(self, encoder: nn.Module | None, first: Network | None = None) -> Encoded:
        """From scratch with the untrained network `first`, or else by fine-tuning `encoder`.

        Test trials play no part.
        """
        trained = self.race(-math.inf, encoder, first)
        assert trained is not None
        return trained

    def race(self, rival: float, encoder: nn.Module | None, first: Network | None = None) -> Encoded | None:
        """`train`, but give up with None once a `rival`'s validation score is out of reach."""
        assert isinstance(self.feed, Feed)
        settings, table, tuning = self.settings, self.table, first is None
        training, validation = table[self.trials.rows("train")], table[self.trials.rows("validation")]
        recipe = choose_recipe(settings, len(training.image.unique()))
        recipe = tuning_recipe(recipe, settings) if tuning else recipe
        name = fingerprint(self.trials, settings, encoder, self.feed.device.type) if self.checkpoints else ""
        results: list[tuple[bool, float, Encoded]] = []
        start, earlier = 0, None
        for number in range(_MOST_TRIES if recipe.adaptive and not (settings.epochs or tuning) else 1):
            # An encoder that has learned something trains on; one that has not starts afresh.
            fresh = not number or results[-1][1] < self.floor + NOTABLE
            if number:
                recipe, start = replace(recipe, rate=recipe.rate / 2), number if fresh else start
                self.progress.say(f"The fit failed its checks. Training {'afresh' if fresh else 'further'}.")
            network = first if first is not None and not number else new_network(self.spec, settings, encoder, number)
            objective = Behaviour(network, training, recipe, self.spec)
            objective.place(self.feed.device)
            if earlier and not fresh:
                objective.load_state_dict(earlier)
            elif recipe.adaptive and not tuning:
                adapt_input(network, self.feed, training)
            checkpoint = Checkpoint(self.checkpoints and self.checkpoints / f"{name}-{number}.safetensors")
            history = train(
                objective, self.feed, validation,
                seed=[settings.seed, number], floor=self.floor, checkpoint=checkpoint, progress=self.progress,
                rival=rival,
            )  # fmt: skip
            if history.out_of_reach(rival):
                return None
            earlier, encoded = weights_of(objective), self._encode(objective)
            score = np.nan_to_num(encoded.held_out.within(self.trials.rows("validation")).log_lik().mean(), nan=-np.inf)
            sound = math.isfinite(history.train[-1]) and self.sound(encoded.held_out)
            before = [own.training.history for *_, own in results[start:] if own.training.history]
            described = replace(encoded.training, recipe=recipe, history=history, start=start, earlier=before)
            results.append((sound, float(score), replace(encoded, training=described)))
            if sound or math.isfinite(rival):
                break
        best = max(results, key=lambda result: result[:2])[2]
        return replace(best, training=replace(best.training, tries=len(results)))

    def _encode(self, objective: Behaviour) -> Encoded:
        """The trained network's columns. The paper's recipe fits its training trials alone, and as they are."""
        network, problem, table, rows = objective.network, Problem(self.spec), self.table, self.table.described()
        point, trials = Point(*(own.detach().cpu() for own in objective.point())), table[rows]
        with self.progress.task("Encoding images", len(trials.image.unique())) as advance:
            evidence = network.evidence(self.feed, trials, advance=advance)
        network.place()
        trained = torch.tensor(np.isin(rows, self.trials.rows("train")))
        if not objective.recipe.adaptive:
            return Encoded(problem, point, problem.predict(point, table, evidence), evidence, trained.double(), network)
        fitted = torch.tensor(np.searchsorted(rows, self.trials.rows("train", "validation")))
        with self.progress.task("Removing what the encoder learned by heart", None):
            score, images = problem.slopes(point, trials[fitted], evidence[fitted]), len(trials.image[trained].unique())
            corrected, leakage = remove_leakage(
                evidence[fitted], score, trained[fitted], images, network.columns.outputs
            )
            weight = torch.ones_like(trials.rt).masked_fill_(trained, leakage.training_weight)
            fitting = evidence.index_put((fitted,), corrected)
            calibrated = Problem(self._calibrated())
            network.columns = readout = calibrated.regression.spec.readout or network.columns
            evidence, fitting = (columns_of(own, trials, readout) for own in (evidence, fitting))
            point = calibrated.mode(
                trials[fitted], fitting[fitted], weight[fitted], calibrated.extend(problem, point)
            ).point
        held_out = calibrated.predict(point, table, evidence)
        return Encoded(calibrated, point, held_out, fitting, weight, network, Training(leakage=leakage))

    def _calibrated(self) -> Spec:
        assert self.spec.readout is not None
        readout = replace(self.spec.readout, columns=CALIBRATING)
        return build_spec(self.trials, self.settings, self.spec.canvas, readout)
