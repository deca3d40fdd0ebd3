"""A whole fit: the images, the blind baseline, the model and the verdict."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import final

import pandas as pd
import torch
from torch import nn

from pixeldrift.data.splits import SPLITS
from pixeldrift.data.store import ImageStore
from pixeldrift.data.trials import Trials
from pixeldrift.fitting import diagnostics
from pixeldrift.fitting.attempts import Attempt, Trainer
from pixeldrift.fitting.devices import CPU, Feed
from pixeldrift.fitting.diagnostics import Check, Comparison, Verdict
from pixeldrift.fitting.estimates import parameter_table
from pixeldrift.fitting.settings import Settings, Spec
from pixeldrift.progress import Progress


@final
@dataclass(frozen=True)
class Fit:
    """A finished fit, with all that its run folder and its report need."""

    trials: Trials
    store: ImageStore | None
    kept: Attempt
    comparison: Comparison
    verdict: Verdict
    parameters: pd.DataFrame


def fit_model(
    trials: Trials,
    settings: Settings,
    encoder: nn.Module | None,
    device: torch.device,
    checkpoints: Path | None,
    progress: Progress,
) -> Fit:
    """Fit and judge a model. Bad input is refused before any training."""
    spec = Spec.design(trials, settings)
    trainer = Trainer(trials, settings, spec, encoder, device, progress)
    with ThreadPoolExecutor(1) as background:
        warming = background.submit(trainer.first_model.warm_up, device)
        feed = Feed.of(trials.stimuli, spec.canvas, device, progress)
        progress.say(trials.describe())
        # The same decision model for each person, with one constant drift per response.
        constant = replace(
            spec, encoder="none", canvas=None, terms=[], matched=False, intercept=True, loadings=0, channels=1
        )
        with progress.task("Fitting a blind model to compare with", None):
            blind = Trainer(trials, Settings(), constant, None, device, progress).without_encoder().prediction
        warming.result()
    if feed is None:
        with progress.task("Fitting", None):
            kept = trainer.without_encoder()
    else:
        kept = trainer.until_sound(feed, blind, checkpoints)
    kept.prediction.model.place(CPU)

    frame, store = trials.frame, feed.store if feed else None
    comparison = Comparison.of("test" if len(trials.rows("test")) else "validation", frame, kept.prediction, blind)
    checks = [
        kept.check_convergence(),
        *diagnostics.check_behaviour(comparison),
        diagnostics.check_fast_errors(comparison),
        diagnostics.check_omissions(frame) if spec.timed else None,
        diagnostics.check_chance(frame, len(trials.labels)),
        diagnostics.check_exclusions(frame, list(spec.windows)),
        diagnostics.check_images(store.count_merged() if store and not trials.options.task else 0),
    ]
    if comparison.split != "test":
        checks.append(Check("Has test trials", "caution", "No: these checks use trials that the fit has seen."))
    verdict = Verdict([check for check in checks if check])
    return Fit(trials, store, kept, comparison, verdict, parameter_table(kept.prediction.within(trials.rows(*SPLITS))))
