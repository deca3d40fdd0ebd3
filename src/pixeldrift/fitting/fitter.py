"""Fits a model to a table: the blind baseline, training with its retries, calibration and the verdict."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, final

import numpy as np
import pandas as pd
import torch
from torch import nn

from pixeldrift.data.store import ImageStore
from pixeldrift.data.tables import table_hash
from pixeldrift.data.trials import Trials
from pixeldrift.fitting import diagnostics
from pixeldrift.fitting.calibration import Calibration, calibrate
from pixeldrift.fitting.checkpoint import Checkpoint
from pixeldrift.fitting.devices import CPU, Feed, exact_device
from pixeldrift.fitting.diagnostics import Check, Comparison, Verdict
from pixeldrift.fitting.estimates import parameter_table
from pixeldrift.fitting.loop import History, train
from pixeldrift.fitting.model import Model
from pixeldrift.fitting.prediction import Prediction
from pixeldrift.fitting.recipes import Recipe, choose_recipe
from pixeldrift.fitting.settings import Settings, Spec
from pixeldrift.fitting.settle import settle
from pixeldrift.fitting.start import adapt_input, new_model
from pixeldrift.fitting.tensors import TrialTensors, tensors_of
from pixeldrift.progress import Progress
from pixeldrift.version import __version__

_MOST_ATTEMPTS = 3


@final
@dataclass(frozen=True)
class Attempt:
    """One try at a fit. An encoder has a recipe and a history; all but the paper's recipe end in a calibration."""

    prediction: Prediction
    recipe: Recipe | None
    history: History | None
    calibration: Calibration | None

    def summary(self) -> dict[str, Any]:
        parts = {"recipe": self.recipe, "history": self.history, "calibration": self.calibration}
        return {name: part and asdict(part) for name, part in parts.items()}


@final
@dataclass(frozen=True)
class Fit:
    """A finished fit, with all that its run folder and its report need."""

    trials: Trials
    settings: Settings
    store: ImageStore | None
    kept: Attempt
    attempts: int
    comparison: Comparison
    verdict: Verdict
    parameters: pd.DataFrame


@final
class Fitter:
    """One fit of one table. Creating it checks the input and reads the images, but trains nothing."""

    def __init__(
        self, trials: Trials, settings: Settings, encoder: nn.Module | None, device: torch.device, progress: Progress
    ) -> None:
        self._trials, self._settings, self._encoder = trials, settings, encoder
        self._device, self._progress = device, progress
        self._spec = Spec.design(trials, settings)
        self._tensors = tensors_of(trials, self._spec)
        self._fitted = trials.rows("train", "validation")
        self._model = self._new_model(attempt=0)
        self._feed = None
        if self._spec.canvas and trials.stimuli:
            with progress.task("Reading images", len(trials.stimuli)) as advance:
                self._feed = Feed(ImageStore(trials.stimuli, self._spec.canvas, advance), device)

    def _on_device(self, *splits: str) -> TrialTensors:
        return self._tensors[self._trials.rows(*splits)].to(exact_device(self._device))

    def _new_model(self, attempt: int) -> Model:
        torch.manual_seed(int(np.random.default_rng([self._settings.seed, attempt]).integers(2**62)))
        model = new_model(self._spec, self._settings, self._tensors[self._trials.rows("train")], self._encoder)
        model.place(self._device)
        return model

    def _fingerprint(self) -> str:
        """Names the checkpoints, so that one is only ever resumed by the fit that wrote it."""
        trials = self._trials
        about = [__version__, self._device.type, table_hash(trials.columns.table), asdict(trials.options)]
        about += [asdict(self._settings), trials.stimuli and trials.stimuli.hashes, repr(self._encoder)]
        digest = hashlib.sha256(json.dumps(about).encode() + self._tensors.image.numpy().tobytes())
        for value in self._encoder.state_dict().values() if self._encoder is not None else ():
            digest.update(value.cpu().double().numpy().tobytes())
        return digest.hexdigest()[:16]

    def run(self, checkpoints: Path | None) -> Fit:
        """Fit, keeping checkpoints in a folder if one is given."""
        trials, frame = self._trials, self._trials.frame
        with self._progress.task("Fitting a blind model to compare with", None):
            blind = self._fit_blind()
        if self._feed is None:
            with self._progress.task("Fitting", None):
                settling = settle(self._model, self._on_device("train", "validation"), None, self._settings.seed)
            prediction = Prediction.of(self._model, self._tensors, None, self._progress)
            kept, attempts = Attempt(prediction, None, None, Calibration(settling)), 1
        else:
            kept, attempts = self._train_until_sound(self._feed, blind, checkpoints)
        kept.prediction.model.place(CPU)
        comparison = Comparison.of("test" if len(trials.rows("test")) else "validation", frame, kept.prediction, blind)
        checks = [
            _check_convergence(kept, attempts),
            *self._check_behaviour(comparison),
            diagnostics.check_chance(frame, len(trials.labels)),
            diagnostics.check_exclusions(frame, list(self._spec.windows)),
            diagnostics.check_images(self._feed.store.count_merged() if self._feed and not trials.options.task else 0),
        ]
        if comparison.split != "test":
            checks.append(Check("Has test trials", "caution", "No: these checks use trials that the fit has seen."))
        verdict = Verdict([check for check in checks if check])
        parameters = parameter_table(kept.prediction.within(np.flatnonzero(frame["reason"] == "")))
        store = self._feed.store if self._feed else None
        return Fit(trials, self._settings, store, kept, attempts, comparison, verdict, parameters)

    def _fit_blind(self) -> Prediction:
        """The same decision model for each person, with one constant drift per response."""
        spec = replace(self._spec, encoder="none", canvas=None, terms=[], matched=False, intercept=True, loadings=0)
        tensors = tensors_of(self._trials, spec)
        model = new_model(spec, Settings(), tensors[self._fitted])
        model.place(self._device)
        settle(model, tensors[self._fitted].to(exact_device(self._device)), None, seed=0)
        return Prediction.of(model, tensors, None, self._progress)

    def _check_behaviour(self, comparison: Comparison) -> list[Check]:
        spec = self._spec
        checks = [
            check(comparison) for check in (diagnostics.check_accuracy, diagnostics.check_rt, diagnostics.check_drifts)
        ]
        if spec.canvas or spec.terms or spec.matched:
            checks.insert(0, diagnostics.check_blind(comparison, "the image" if spec.canvas else "the stimulus"))
        return checks

    def _train_until_sound(self, feed: Feed, blind: Prediction, checkpoints: Path | None) -> tuple[Attempt, int]:
        """Train, and try again if the fit fails its checks on validation trials. Test trials play no part."""
        frame, settings = self._trials.frame, self._settings
        training, validation = self._on_device("train"), self._on_device("validation")
        recipe = choose_recipe(settings, len(training.image.unique()))
        floor = float(blind.within(self._trials.rows("validation")).log_lik().mean())
        name = self._fingerprint() if checkpoints else ""
        model, fresh = self._model, True
        results: list[tuple[bool, float, Attempt]] = []
        for number in range(_MOST_ATTEMPTS if recipe.adaptive and not settings.epochs else 1):
            if number:
                # An encoder that has learned something trains on; one that has not starts afresh.
                fresh = not results[-1][1] > floor + 0.02
                recipe = replace(recipe, rate=recipe.rate / 2)
                self._progress.say(f"The fit failed its checks. Training {'afresh' if fresh else 'further'}.")
                previous, model = model, self._new_model(number)
                if not fresh:
                    model.load_state_dict(previous.state_dict())
            if fresh and recipe.adaptive:
                adapt_input(model, feed, training)
            checkpoint = Checkpoint(checkpoints and checkpoints / f"{name}-{number}.safetensors")
            history = train(
                model, feed, training, validation, recipe,
                seed=[settings.seed, number], floor=floor, checkpoint=checkpoint, progress=self._progress,
            )  # fmt: skip
            attempt = self._finish(model, feed, recipe, history)
            comparison = Comparison.of("validation", frame, attempt.prediction, blind)
            sound = all(check.status != "failed" for check in self._check_behaviour(comparison))
            sound &= math.isfinite(history.train[-1]) and comparison.log_lik.mean() > floor
            results.append((sound, float(np.nan_to_num(comparison.log_lik.mean(), nan=-np.inf)), attempt))
            if sound:
                break
        return max(results, key=lambda result: result[:2])[2], len(results)

    def _finish(self, model: Model, feed: Feed, recipe: Recipe, history: History) -> Attempt:
        prediction = Prediction.of(model, self._tensors, feed, self._progress)
        if not recipe.adaptive:
            return Attempt(prediction, recipe, history, None)
        fitted, device = prediction.within(self._fitted), exact_device(self._device)
        assert fitted.evidence is not None
        trained = torch.tensor(np.isin(fitted.rows, self._trials.rows("train")), device=device)
        with self._progress.task("Calibrating", None):
            calibration = calibrate(
                model, fitted.trials.to(device), fitted.evidence.to(device), trained, self._settings.seed
            )
        return Attempt(prediction, recipe, history, calibration)


def _check_convergence(kept: Attempt, attempts: int) -> Check:
    name, history = "Converged", kept.history
    if history and not math.isfinite(history.train[-1]):
        return Check(name, "failed", f"No: training broke down by epoch {history.last}. Try another --seed.")
    if kept.calibration and not kept.calibration.settling.converged:
        return Check(name, "caution", "Not quite: the decision parameters were still moving when the search ended.")
    if history is None:
        return Check(name, "ok", "Yes: the evidence lower bound stopped rising.")
    scores, leader = history.validation, history.best()
    if not kept.calibration and scores[leader] - scores[-1] > 0.05:
        text = f"It overfitted: validation was {scores[leader] - scores[-1]:.2f} nats per trial better at epoch "
        return Check(name, "caution", text + f"{history.epoch[leader]}. Use --recipe fast, or fewer --epochs.")
    if len(scores) < 2 or scores[-1] - max(scores[:-1]) > 0.05:
        return Check(
            name, "caution", f"Not quite: validation was still improving at epoch {history.last}. Raise --epochs."
        )
    retried = f", in the best of {attempts} attempts" if attempts > 1 else ""
    return Check(
        name,
        "ok",
        f"Yes: validation levelled off, and was best at epoch {history.epoch[leader]} of {history.last}{retried}.",
    )
