"""The model that some settings give on a table, or an error if the table cannot support one."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from pixeldrift.decision import diffusions
from pixeldrift.decision.base import TimedModel
from pixeldrift.encoders.mst import MST
from pixeldrift.encoders.recurrent import RECURRENT, STEPS
from pixeldrift.errors import InputError, counted, listing
from pixeldrift.inference.coordinates import Coordinates
from pixeldrift.io.pictures import Canvas
from pixeldrift.model.building import build_spec
from pixeldrift.model.defaults import RATES
from pixeldrift.model.settings import Settings
from pixeldrift.model.spec import IMAGE, POPULATION, Readout, Spec
from pixeldrift.model.tensors import offers_for
from pixeldrift.stimuli.movies import Movies
from pixeldrift.training.courses import plan_frames
from pixeldrift.training.movies import MST_COMPONENTS
from pixeldrift.trials.congruency import NAME_THE_DISTRACTOR
from pixeldrift.trials.options import as_tuple
from pixeldrift.trials.responses import require_choice
from pixeldrift.trials.samples import Samples
from pixeldrift.trials.trials import Trials

_FEWEST_TRAINING_TRIALS = 20
_MOST_DIFFERENCES = 5  # the readout's further outputs, along which people differ
_MOST_COURSES = 3  # the same for a recurrent encoder, each of whose outputs is a whole course
_STILL_DECIDING = 0.97  # the quantile of the decision times up to which a recurrent encoder runs
_MOST_TOO_SLOW = 0.01  # the share of trials that a model of samples may lose above its RT window


def specify(trials: Trials, settings: Settings) -> Spec:
    _check_table(trials, settings)
    _check_samples(trials, settings)
    _check_movies(trials, settings)
    spec = _build(trials, settings)
    if trials.samples and not spec.samples:
        raise InputError(
            f"The drift's formula has none of the samples {listing(trials.samples.names)}. "
            "Add one, or leave --samples out."
        )
    _check_fixed(trials, spec)
    offers_for(trials, spec)
    return spec


def with_samples(samples: Samples, formula: str | Sequence[str], vary: str | Sequence[str]) -> tuple[str, ...]:
    """The formulas, with one that gives the drift every column of the samples unless it has one already."""
    if any(re.match(r"\s*drift\s*[~=]", text) for text in (*as_tuple(formula), *as_tuple(vary))):
        return as_tuple(formula)
    terms = (name if name.isidentifier() else f"`{name}`" for name in samples.names)
    return (*as_tuple(formula), f"drift ~ 0 + {' + '.join(terms)}")


def _check_samples(trials: Trials, settings: Settings) -> None:
    if trials.samples is None:
        return
    if settings.decision not in diffusions():
        raise InputError(f"--samples needs a diffusion. Pass --decision with one of {listing(diffusions())}.")
    if settings.encoder != "none":
        raise InputError("--samples gives the evidence itself, so leave --encoder out.")
    if both := [name for name in trials.samples.names if name in trials.columns.table.columns]:
        raise InputError(
            f"{trials.samples.name} and {trials.columns.name} both have {listing(both)}. Rename or drop one."
        )
    _refuse_too_slow(trials, "a model of samples")


def _refuse_too_slow(trials: Trials, model: str) -> None:
    slow, kept = (int((trials.frame["reason"] == reason).sum()) for reason in ("RT above the window", ""))
    if slow > _MOST_TOO_SLOW * kept:
        raise InputError(
            f"{trials.columns.name}: {counted(slow, 'trial is', 'trials are')} above the RT window, which "
            f"{model} cannot allow for. Widen --rt-range, or count them as censored with --deadline."
        )


def _check_movies(trials: Trials, settings: Settings) -> None:
    name, movies, by_frame = trials.columns.name, trials.stimuli, "course" in settings.from_image
    if settings.encoder == "none" or not isinstance(movies, Movies):
        if by_frame:
            raise InputError(
                "--from-image course needs movies and an encoder. For a course from still images, pass --encoder "
                "recurrent instead."
            )
        return
    if settings.encoder == RECURRENT:
        raise InputError(f"{name}: --encoder recurrent sees still images. For these movies, pass --from-image course.")
    if settings.training not in ("auto", "frozen") or settings.recipe == "paper":
        raise InputError(f"{name}: an encoder stays frozen on movies. Leave --training and --recipe out.")
    if by_frame:
        _refuse_too_slow(trials, "a model that follows the frames")
    else:
        movies.refuse_cut(name, " Or fit a diffusion, as with --decision ddm, which follows them frame by frame.")


def _build(trials: Trials, settings: Settings) -> Spec:
    if settings.encoder == "none":
        return build_spec(trials, settings)
    if "course" in settings.from_image:
        return build_spec(trials, settings, _canvas(trials, settings), Readout(grids=True, frames=plan_frames(trials)))
    outputs = (
        max(2, len(trials.labels)) * MST_COMPONENTS
        if settings.encoder == MST
        else min(len(trials.people()), 1 + _MOST_DIFFERENCES)
    )
    channels = 1 + len(settings.model.starts) * ("start" in settings.from_image)
    readout = Readout(outputs, channels, pulse=_sees_distractor(trials, settings))
    if settings.encoder == RECURRENT:
        span = np.quantile(trials.decision_times(trials.rows("train")), _STILL_DECIDING)
        readout = replace(
            readout, plain=min(outputs, 1 + _MOST_COURSES), steps=STEPS, spacing=float(f"{span / STEPS:.2g}")
        )
    return build_spec(trials, settings, _canvas(trials, settings), readout)


def _sees_distractor(trials: Trials, settings: Settings) -> bool:
    return settings.model.pulsed and settings.encoder != "none" and not isinstance(trials.stimuli, Movies)


def _check_table(trials: Trials, settings: Settings) -> None:
    name, options, model = trials.columns.name, trials.options, settings.model
    timed = isinstance(model, TimedModel)
    if timed and trials.frame["rt"].isna().all():
        trials.columns.require(
            options.rt or "rt", "Name the column of response times with --rt, or use --decision choice."
        )
    if not trials.labels:
        trials.columns.require(options.response or "response", "Name the column of choices with --response.")
    if options.deadline and not timed:
        raise InputError("--deadline needs a model of RTs, and --decision choice has none.")
    if not (options.deadline and trials.labels and trials.frame["omitted"].any()):  # which would be go/no-go
        require_choice(name, trials.labels, timed and not options.deadline)
    if not options.offered and len(trials.labels) > (model.most_choices or len(trials.labels)):
        raise InputError(
            f"{name}: has the responses {listing(trials.labels, 8)}, but --decision {settings.decision} takes "
            f"{model.most_choices}. Use --decision rdm or lba, leave some out with --where, or pass --offered."
        )
    labelled = trials.frame["flanker"][trials.frame["reason"] == ""].isin(trials.labels).any()
    if model.pulsed and not (labelled or _sees_distractor(trials, settings)):
        raise InputError(f"{name}: --decision {settings.decision} needs each trial's distractor. {NAME_THE_DISTRACTOR}")
    if len(trials.rows("train")) < _FEWEST_TRAINING_TRIALS or not len(trials.rows("validation")):
        raise InputError(
            f"{name}: has {counted(len(trials.rows('train')), 'training trial')} and "
            f"{len(trials.rows('validation')):,} for validation, but a fit needs {_FEWEST_TRAINING_TRIALS} and 1. "
            + trials.describe()
        )
    if POPULATION in trials.windows:
        raise InputError(f"{name}: has a participant named '{POPULATION}', which parameters.csv keeps for the group.")


def _check_fixed(trials: Trials, spec: Spec) -> None:
    if not any(own.free for own in spec.coefficients):
        raise InputError("--fix holds every parameter, which leaves nothing to estimate. Leave one of them free.")
    if "t0" not in spec.fixed:
        return
    t0, rt = spec.fixed["t0"], trials.frame["rt"][trials.frame["reason"] == ""]
    start = f"{trials.columns.name}: --fix t0={t0:g} is not below the"
    if t0 >= rt.median():
        raise InputError(f"{start} median RT of {rt.median():.3g} s. Give a shorter t0, in seconds.")
    if t0 >= rt.min() and spec.fixed.get("lapse") == 0 and not spec.formulas["t0"] and "st0" not in spec.formulas:
        raise InputError(
            f"{start} fastest RT of {rt.min():.3g} s, which only a lapse could then explain. Give a shorter t0, or "
            "leave out --fix lapse=0."
        )


def _canvas(trials: Trials, settings: Settings) -> Canvas:
    name, stimuli = trials.columns.name, trials.stimuli
    if stimuli is None:
        raise InputError(f"{name}: there are no images to fit. Pass --images or --task, or --encoder none.")
    if settings.encoder == MST and not isinstance(stimuli, Movies):
        raise InputError(f"{name}: --encoder mst sees movies. These stimuli are still, so leave --encoder out.")
    if len(np.unique(stimuli.index[trials.rows("train")])) < 2:
        raise InputError(f"{name}: every training trial shows the same image. Use --encoder none.")
    canvas = settings.reused or Canvas(settings.image_size, stimuli.extent, settings.background)
    if stimuli.extent > canvas.extent:
        raise InputError(
            f"{name}: an image is {stimuli.extent} pixels across, but the earlier run's largest was "
            f"{canvas.extent}. Scale or crop the images to fit."
        )
    return canvas


def refuse_unidentified(name: str, spec: Spec, coordinates: Coordinates) -> None:
    """Raise an error if a term changes the likelihood only as other parameters' terms do.

    An example is the same condition in both the gain and the drift.
    """
    places = [
        place
        for place, own in enumerate(spec.coefficients)
        if own.prior and own.role != IMAGE and own.predictor not in RATES
    ]
    places.sort(
        key=lambda place: (bool(spec.coefficients[place].product), spec.coefficients[place].predictor != "drift")
    )
    left = coordinates.curvature.sum(0)[places][:, places]
    lengths, identified = left.diagonal().clone(), dict[tuple[str, str], bool]()
    for step, own in enumerate(spec.coefficients[place] for place in places):
        new = bool(left[step, step] > 1e-9 * lengths[step])
        if new:
            left = left - torch.outer(left[step], left[step]) / left[step, step]
        key = own.predictor, ":".join(variable for variable, _ in own.product)
        identified[key] = identified.get(key, False) or new
    for (predictor, term), found in identified.items():
        if term and not found:
            raise InputError(
                f"{name}: in this design, '{term}' in {predictor} does exactly what the model's other terms do, so its "
                "effect cannot be estimated. Leave it out, or leave out the same term of another parameter."
            )
