"""Turns each frame of a movie into evidence, and that into the samples on which the model puts its weights in time.

The encoder is frozen. Its readout is a ridge regression of the choices on the frames that came before them. The model
is fitted on evidence from readouts that left the trial out, which is as noisy as that of a new trial.
"""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from pixeldrift.decision.observed import OMITTED
from pixeldrift.encoders.inspect import refuse_looking_ahead
from pixeldrift.encoders.mst import MST
from pixeldrift.errors import InputError
from pixeldrift.model.regression import towards_second
from pixeldrift.model.settings import CUSTOM, Settings
from pixeldrift.model.spec import Frames, Spec
from pixeldrift.model.tensors import TrialTensors, tensors_of
from pixeldrift.progress import Progress
from pixeldrift.stimuli.movies import Movies
from pixeldrift.training.encoded import Encoded, Training
from pixeldrift.training.frames import FrameFeed
from pixeldrift.training.frozen.readout import MOST_FEATURES
from pixeldrift.training.frozen.ridge import Averages, Kernel
from pixeldrift.training.network import Network
from pixeldrift.training.start import adapt_input, describe_start
from pixeldrift.trials.samples import MOST_VALUES
from pixeldrift.trials.trials import Trials

_KNOTS, _FOLDS = 6, 5
_CROWDING = 1.5  # the power that puts knots closer together early on, when more trials are still being decided
_STILL_DECIDING = 0.9  # the quantile of the decision times at which the last knot lies, unless the movies end first
_OUTLASTING = 0.05  # the share of decisions that must outlast their movies, for that time to have a weight of its own


def plan_frames(trials: Trials) -> Frames:
    """The times at which a table's frames get their weights."""
    movies, rows = _movies(trials), trials.rows("train")
    rate, time = movies.require_rate(trials.columns.name), trials.decision_times(rows)
    ends = movies.lengths[rows] / rate
    span = min(ends.max(), np.quantile(time, _STILL_DECIDING))
    knots = np.unique((span * np.linspace(0, 1, np.clip(int(span * rate / 2), 1, _KNOTS)) ** _CROWDING).round(2))
    looped = float(ends.max()) * movies.cut
    frames = Frames(knots.tolist(), looped, bool(np.mean(time > ends.clip(looped)) > _OUTLASTING))
    count = rate * max(high for _, high in trials.windows.values())
    if len(trials) * count * (1 + len(frames.names)) > MOST_VALUES:
        raise InputError(
            f"{trials.columns.name}: {len(trials):,} trials of up to {count:,.0f} frames are too many to hold. "
            "End the RT window sooner with --rt-range, or fit fewer trials."
        )
    return frames


def _movies(trials: Trials) -> Movies:
    assert isinstance(trials.stimuli, Movies)
    return trials.stimuli


def encode_frames(
    trials: Trials, settings: Settings, spec: Spec, network: Network, feed: FrameFeed, progress: Progress
) -> Encoded:
    """Fit an untrained network's readout and the model's mode, without the test trials."""
    table, fitted = tensors_of(trials, spec), trials.rows("train", "validation")
    if settings.encoder == CUSTOM:
        refuse_looking_ahead(network.encoder, network.size, feed.device)
    elif not settings.reused:
        adapt_input(network.encoder, feed, table[fitted])
    random, units = np.random.default_rng(0), trials.held_out_units()
    rows = np.sort(random.permutation(fitted)[: MOST_FEATURES // network.readout.in_features])
    fold = random.permutation(len(trials))[rows if units is None else units[rows]] % _FOLDS

    with network.placed(feed.device), torch.no_grad():
        means, kept = _means_before_responses(trials, rows, network, feed, progress)
        with progress.task("Fitting the readout", None):
            time = torch.tensor(trials.decision_times(rows))
            readouts = _fit_readouts(means, table[rows], time, torch.tensor(fold), network, spec.withheld)
        network.readout.weight.view(network.choices, -1, means.shape[1])[:, 0] = readouts.weight[-network.choices :]
        network.readout.bias.view(network.choices, -1)[:, 0] = readouts.bias[-network.choices :]
        outputs = _outputs(trials, network, feed, readouts, kept, progress).unflatten(2, (_FOLDS + 1, -1))
    left_out = np.full(len(trials), _FOLDS)
    left_out[rows] = fold
    whole, fitting = (_samples(trials, spec, table, outputs[table.image, :, which]) for which in (_FOLDS, left_out))

    with progress.task("Fitting without the test trials", None):
        encoded = Encoded.with_fixed_columns(spec, replace(table, samples=fitting), fitted)
    held_out = encoded.problem.predict(encoded.mode, replace(table, samples=whole), None)
    origin = "is fixed" if spec.encoder == MST else f"started from {describe_start(settings)}, and was frozen"
    description = f"The encoder {origin}. A regularised readout turns each frame into evidence."
    if not readouts.weight[-network.choices :].any():
        description += " It found nothing in the frames that predicts the choices."
    training = Training("by frame" if spec.encoder == MST else "frozen", description)
    samples = encoded.held_out.trials.samples
    return replace(encoded, held_out=held_out, samples=samples, network=network, training=training)


def _means_before_responses(
    trials: Trials, rows: NDArray[np.int64], network: Network, feed: FrameFeed, progress: Progress
) -> tuple[Tensor, dict[int, Tensor]]:
    """Each row's mean features (rows, features), and those of every frame of as many movies as fit in memory."""
    movies, kept, room = _movies(trials), {}, MOST_FEATURES
    seen = np.ceil(trials.decision_times(rows) * movies.require_rate(trials.columns.name)).astype(int)
    means, distinct = torch.empty(len(rows), network.readout.in_features), np.unique(movies.index[rows])
    each = feed.by_frame(network.eval().features, distinct, network.chunk(feed.device))
    with progress.task("Encoding movies", len(distinct)) as advance:
        for movie, features in zip(distinct.tolist(), each, strict=True):
            for place in np.flatnonzero(movies.index[rows] == movie):
                means[place] = features[: seen[place]].mean(0)
            if (room := room - features.numel()) > 0:
                kept[movie] = features.cpu()
            advance(1)
    return means, kept


def _fit_readouts(
    means: Tensor, trials: TrialTensors, time: Tensor, fold: Tensor, network: Network, withheld: bool
) -> nn.Linear:
    """From features to each response's evidence: first without each fold in turn, and last with all trials.

    A diffusion that reaches its bound at some `time` has had a mean drift of about bound / time, with an error whose
    variance is 1 / time. So this is weighted least squares on that drift.
    """
    root, centre = time.sqrt()[:, None], (time / time.sum()).float() @ means
    drift = (functional.one_hot(trials.response.clamp_min(0), network.choices) - 0.5) * trials.offered / root
    decided, places = (trials.response != OMITTED) | withheld, torch.arange(len(trials))
    kernel = Kernel(means.sub_(centre).mul_(root.float()), list(network.widths.values()), places, network.fine_grids)
    found = [
        kernel.fit(Averages.of(places, drift, (decided & (fold != own))[:, None].double())) for own in range(_FOLDS + 1)
    ]
    readouts = nn.Linear(len(centre), len(found) * network.choices)
    for weight, ridge in zip(readouts.weight.split(network.choices), found, strict=True):
        weight[:] = ridge.weights.T if ridge and found[-1] else 0
    readouts.bias[:] = -readouts.weight @ centre
    return readouts


def _outputs(
    trials: Trials, network: Network, feed: FrameFeed, readout: nn.Linear, kept: dict[int, Tensor], progress: Progress
) -> Tensor:
    """A readout's outputs (movies, frames, outputs), with zeros after each movie. Some features are `kept`."""
    movies = _movies(trials)
    outputs = torch.zeros(len(movies), movies.lengths.max(), readout.out_features)
    others = np.setdiff1d(np.arange(len(movies)), list(kept))
    each = feed.by_frame(network.eval().features, others, network.chunk(feed.device))
    with progress.task("Encoding movies", len(movies)) as advance:
        for movie in range(len(movies)):
            features = kept.pop(movie) if movie in kept else next(each)
            outputs[movie, : len(features)] = readout(features.to(readout.weight.device))
            advance(1)
    return outputs


@torch.no_grad()
def with_frames(
    trials: Trials, spec: Spec, table: TrialTensors, network: Network, feed: FrameFeed, progress: Progress
) -> TrialTensors:
    """The table of some trials, with the samples that a fitted network gives them."""
    with network.placed(feed.device):
        outputs = _outputs(trials, network, feed, network.readout, {}, progress).unflatten(2, (network.choices, -1))
    return replace(table, samples=_samples(trials, spec, table, outputs[..., 0][table.image]))


def _samples(trials: Trials, spec: Spec, table: TrialTensors, outputs: Tensor) -> Tensor:
    """`TrialTensors.samples`, from each frame's evidence (trials, frames, K). A frame is shared between two knots."""
    assert spec.frames is not None
    plan, rate = spec.frames, _movies(trials).require_rate(trials.columns.name)
    evidence = (outputs * towards_second(table.offered)[:, None]).sum(2)
    lengths = torch.tensor(_movies(trials).lengths).clamp_min(1)[:, None]
    frames = torch.arange(2 + int(rate * max(high for _, high in spec.windows.values())))
    # A loop leaves out the first frame, which shows no motion.
    places = torch.where(frames < lengths, frames, (1 + (frames - 1) % (lengths - 1).clamp_min(1)) % lengths)
    ended = frames >= lengths.clamp_min(round(plan.looped * rate))
    values = torch.where(ended, evidence.sum(1, keepdim=True) / lengths, evidence.gather(1, places))
    middles = (frames.numpy() + 0.5) / rate
    shares = torch.tensor(np.column_stack([np.interp(middles, plan.knots, own) for own in np.eye(len(plan.knots))]))
    if plan.after:
        shares = torch.cat([shares * ~ended[..., None], ended[..., None]], 2)
    return torch.cat([(frames.double() / rate).expand_as(values)[..., None], values[..., None] * shares], 2)
