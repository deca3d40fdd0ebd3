"""A whole fit: build the model, encode the stimuli, sample the posterior, summarise it and check it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import final

import torch

from pixeldrift.analysis.verdict import Verdict
from pixeldrift.inference import sampler
from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.inference.coordinates import Coordinates
from pixeldrift.inference.sampler import Sample
from pixeldrift.inference.scores import FEWEST_IMAGES
from pixeldrift.model.settings import Settings, fingerprint
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import tensors_of
from pixeldrift.progress import Progress
from pixeldrift.runs.checking.baselines import Baseline, fit_baseline, fit_labels
from pixeldrift.runs.checking.checks import Comparison, is_sound, judge
from pixeldrift.runs.checking.predictive import Predictive
from pixeldrift.runs.predicting import FittedModel
from pixeldrift.runs.specifying import refuse_unidentified, specify
from pixeldrift.runs.summary import Summary, summarise_draws
from pixeldrift.stimuli.movies import Movies
from pixeldrift.training.behaviour import Trainer
from pixeldrift.training.courses import encode_frames
from pixeldrift.training.devices import Feed, feed_for
from pixeldrift.training.encoded import Encoded
from pixeldrift.training.energies import MovieFeed
from pixeldrift.training.frames import FrameFeed
from pixeldrift.training.methods import Given, train_encoder
from pixeldrift.training.movies import encode_movies
from pixeldrift.training.start import new_network
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials


@final
@dataclass(frozen=True)
class Fit:
    """A finished fit, with all that its run folder and its report need."""

    trials: Trials
    encoded: Encoded
    sample: Sample
    model: FittedModel
    summary: Summary
    comparison: Comparison
    predictive: Predictive
    verdict: Verdict


def fit_model(
    trials: Trials, settings: Settings, given: Given, device: torch.device, checkpoints: Path | None, progress: Progress
) -> Fit:
    """Fit and judge a model. Bad input is refused before any training."""
    encoded, baseline, feed = _encode(trials, settings, specify(trials, settings), given, device, checkpoints, progress)
    name = checkpoints and checkpoints / f"{fingerprint(trials, settings, encoded.network)}-draws.safetensors"
    sample = _sample(trials, settings, encoded, Checkpoint(name), progress)
    with progress.task("Checking the fit", None):
        spec, posterior = encoded.held_out.spec, encoded.problem.hierarchy.draws(*sample.draws).rounded()
        model = FittedModel(spec, encoded.network, posterior, encoded.held_out.draws.rounded())
        modelled = replace(encoded.unbiased(), draws=posterior).within(trials.rows(*SPLITS))
        summary = summarise_draws(modelled, encoded.problem.hierarchy, sample, settings.interval)
        labels = None
        if feed and len(feed.store) >= FEWEST_IMAGES and (trials.frame["target"] != "").any() and not spec.withheld:
            labels = fit_labels(trials, settings, spec)
        split = "test" if len(trials.rows("test")) else "validation"
        comparison = Comparison.of(split, trials, replace(encoded.held_out, draws=model.held_out), baseline)
        merged = feed.store.count_merged() if feed and not trials.options.task else 0
        if encoded.training.history:  # an encoder that learned from some trials would look too good on those
            predictive = Predictive.of(trials, modelled.within(trials.rows(split)), split, comparison.units)
        else:
            predictive = Predictive.of(trials, modelled, "modelled", None)
        verdict = judge(
            settings.seed, comparison, predictive, encoded.training, sample.diagnostics, summary, labels, merged
        )
    return Fit(trials, encoded, sample, model, summary, comparison, predictive, verdict)


def _encode(
    trials: Trials,
    settings: Settings,
    spec: Spec,
    given: Given,
    device: torch.device,
    checkpoints: Path | None,
    progress: Progress,
) -> tuple[Encoded, Baseline, Feed | None]:
    """The model with its columns, its baseline, and its images if they are still."""
    network = new_network(spec, settings, given.encoder) if spec.canvas else None  # which tries the encoder
    with ThreadPoolExecutor(1) as background:
        if network is not None:
            network.place(device)
        warming = network is not None and background.submit(network.warm_up, device)
        feed = feed_for(trials.stimuli, spec, device, progress, resident=True)
        progress.say(trials.describe())
        with progress.task("Fitting a baseline to compare with", None):
            baseline = fit_baseline(trials, settings, spec)
        if warming:
            warming.result()
    if feed is None or network is None:
        with progress.task("Fitting without the test trials", None):
            return (
                Encoded.with_fixed_columns(spec, tensors_of(trials, spec), trials.rows("train", "validation")),
                baseline,
                None,
            )
    if isinstance(trials.stimuli, Movies):
        progress.say(trials.stimuli.description)
    if isinstance(feed, FrameFeed) and spec.frames:
        return encode_frames(trials, settings, spec, network, feed, progress), baseline, None
    if isinstance(feed, MovieFeed):
        with progress.task("Fitting the readout", None):
            return encode_movies(trials, settings, spec, feed), baseline, None
    floor = float(baseline.prediction.within(trials.rows("validation")).log_lik().mean())
    trainer = Trainer(
        trials,
        settings,
        spec,
        feed,
        floor,
        lambda prediction: is_sound(Comparison.of("validation", trials, prediction, baseline)),
        checkpoints,
        progress,
    )
    encoded = train_encoder(trainer, given, network)
    progress.say(encoded.training.description)
    return encoded, baseline, feed if isinstance(feed, Feed) else None


def _sample(trials: Trials, settings: Settings, encoded: Encoded, checkpoint: Checkpoint, progress: Progress) -> Sample:
    """The posterior given all modelled trials. The paper's recipe uses its training trials alone."""
    likelihood = encoded.likelihood(trials.rows(*SPLITS[: 1 if settings.recipe == "paper" else None]))
    prior = encoded.problem.hierarchy
    refuse_unidentified(
        trials.columns.name, prior.spec, Coordinates.around(prior, likelihood, encoded.mode, prior.positive)
    )
    return sampler.sample(
        prior, likelihood, encoded.mode, sampler.EFFORTS[settings.inference], settings.seed, checkpoint, progress
    )
