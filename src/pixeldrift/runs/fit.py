"""`fit`: from a table to a run."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

from torch import nn

from pixeldrift.decision import diffusions
from pixeldrift.encoders import BUILT_IN, motion
from pixeldrift.encoders.backbone import Architecture, download_notice, is_published, look_up, native_size
from pixeldrift.encoders.mst import MST
from pixeldrift.encoders.recurrent import RECURRENT
from pixeldrift.errors import InputError, checks_keywords, listing
from pixeldrift.io.calls import Call
from pixeldrift.io.pictures import Canvas
from pixeldrift.model.settings import BACKBONE, CUSTOM, Settings, check_choice, fixed_values, named_values
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Images, Place, Table, read_trials
from pixeldrift.runs.cohort import Cohort
from pixeldrift.runs.fit_cohort import fit_cohort
from pixeldrift.runs.fit_run import fit_trials
from pixeldrift.runs.loading import opened
from pixeldrift.runs.run import Run
from pixeldrift.runs.specifying import with_samples
from pixeldrift.stimuli.fresh import UserDraw, on_canvas
from pixeldrift.stimuli.movies import Movies
from pixeldrift.training.devices import choose_device
from pixeldrift.training.methods import Given
from pixeldrift.trials.options import Reading, as_tuple
from pixeldrift.trials.trials import Trials


@checks_keywords
def fit(
    trials: Trials | Table,
    images: Images | None = None,
    *,
    samples: Table | None = None,
    encoder: str | nn.Module | Run | Path | None = None,
    share: float = 0.8,
    training: str = "auto",
    draw: UserDraw | None = None,
    decision: str = "lba",
    bound: str = "flat",
    leak: bool = False,
    recipe: str = "fast",
    from_image: str | Sequence[str] = "drift",
    vary: str | Sequence[str] = (),
    formula: str | Sequence[str] = (),
    prior: Mapping[str, str] | Sequence[str] | None = None,
    fix: Mapping[str, float] | Sequence[str] | None = None,
    inference: str = "auto",
    interval: float = 0.9,
    pooling: str = "shared",
    image_size: int | None = None,
    background: str = "gray",
    augment: bool | None = None,
    pretrained: bool = True,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    scheduler: str | None = None,
    out: Place | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    **reading: Unpack[Reading],
) -> Run | Cohort:
    """Fit an encoder and a decision model to people's choices and RTs.

    Args:
        trials: The result of `read_trials`, or a table to read with `images`, `samples` and `reading`.
        samples: Evidence that changes within each trial, for a diffusion: see `read_trials`. Its columns can stand in
            the formula of the drift, which by default has all of them.
        encoder: By default, images get a pretrained ResNet-18 or "compact", as held-out trials decide, and movies get
            "mst". It can also be "paper", "recurrent" (a time course from a still image, for a diffusion), "timm:NAME",
            "hf:NAME" (a Hugging Face model or its folder), "none" (drifts from `formula` alone), an earlier run or its
            folder, whose encoder is used again, or a torch module that turns (N, 3, image_size, image_size) RGB images
            in 0..1 into features. A copy of the module is trained. On movies, an encoder sees each frame and is frozen.
        share: Of the "mst" encoder's radial units that prefer expansion.
        training: "scratch" trains the encoder on behaviour. "frozen" fits only a readout to behaviour, after
            pre-training the encoder on the stimuli's labels if that helps. "fine-tuned" pre-trains it, and then
            trains it on behaviour too. "auto" chooses by held-out trials.
        draw: For pre-training: `draw(count, random)` returns `count` new images, as for `images`, and a table of
            their `target` and perhaps `flanker`. `random` is a NumPy generator.
        decision: "lba", "lba-truncated" (rates are always positive), "ddm" (diffusion, for two responses),
            "ddm-simple" (with no drift variability), "ddm-full" (the start and t0 vary too), "dmc" (conflict tasks),
            "rdm" (racing diffusion), "dual-route" (that race with impulses), "lca" (leaky competing accumulator) or
            "choice" (no RTs).
        bound: "flat", or "linear" or "exponential" for a diffusion whose bounds collapse.
        leak: Whether a diffusion's evidence leaks away.
        recipe: "fast", or "paper" for the paper's 200 epochs.
        from_image: What the encoder sets: "drift", or "drift,start" to allow fast errors. With movies and a diffusion,
            "course" gives evidence frame by frame, as movies that ended at the response do anyway.
        vary: Shorthand for formulas, such as "drift=cue:contrast", "caution=instruction" or "t0=cat(day)".
        formula: One for any parameter, such as "drift ~ 0 + stim + (0 + stim | participant)" or "t0 ~ bs(day, df=4)".
            Without random terms, every term that varies within people also differs between them.
        prior: Priors by name, such as {"t0": "normal(0.3, 0.1)", "sd(t0)": "halfnormal(0.2)"}. `run.model` lists them.
        fix: Parameters to hold at a value, such as {"z": 0.5, "lapse": 0}.
        inference: "auto" samples on a weighted subset of the trials, and checks that against all of them. "mcmc" is
            the exact reference, which samples on every trial and for much longer.
        interval: The probability inside each credible interval.
        pooling: "shared" gives a `Run`, in which people share the encoder and are partially pooled.
            "none" gives a `Cohort`, with a model of their own for each person.
        image_size: The side, in pixels, of the encoder's square: 128, a published network's own, or 48 for movies.
        background: The colour behind transparent pixels and around smaller images.
        augment: Whether to shift and warp training images. By default only Lost in Migration's are.
        pretrained: Whether to download weights: the default's ResNet-18, a published network's, or two layers of
            VGG-16 for the paper's encoder.
        epochs: The length of training, instead of the recipe's.
        seed: The same seed gives the same result on a CPU. It does not change the splits.
        device: "auto", "cpu", "cuda" or "mps".
        scheduler: The address of a Dask scheduler, on whose workers a cohort is fitted.
        out: The run folder to write. With it, an interrupted fit resumes when it is called again.
        overwrite: Whether `out` may replace a finished run.
        quiet: Whether to print no progress and no verdict.
    """
    call = Call.of("fit", fit, locals())
    check_choice("pooling", pooling, ["shared", "none"])
    if scheduler is not None and (pooling != "none" or out is None):
        raise InputError("--scheduler spreads people over workers, so it needs --pooling none and --out.")
    if not isinstance(trials, Trials):
        trials = read_trials(trials, images, samples=samples, **reading)
    elif images is not None or samples is not None or reading:
        raise InputError(
            "These trials are already read. Pass images, samples and reading options to read_trials instead."
        )
    call = Call("fit", {**call.options, **trials.read_with})
    if trials.samples:
        encoder, formula = "none" if encoder is None else encoder, with_samples(trials.samples, formula, vary)
    movies = trials.stimuli if isinstance(trials.stimuli, Movies) else None
    backbone = BACKBONE if encoder is None and pretrained and movies is None else None
    if encoder is None:
        encoder = "compact" if movies is None else MST
    name, module, canvas, architecture = _choose_encoder(encoder)
    asked = {
        "--training": training != "auto",
        "--epochs": epochs is not None,
        "--augment": bool(augment),
        "draw": draw is not None,
        "--image-size": image_size is not None,
        "--background": background != "gray",
        "--no-pretrained": not pretrained,
    }
    _refuse_idle_options(
        [option for option, given in asked.items() if given], name, training, recipe, canvas, movies is not None
    )
    if canvas and image_size not in (None, canvas.size):
        raise InputError(f"The earlier run's encoder sees {canvas.size} pixels. Leave --image-size out.")
    if image_size is None:
        image_size = canvas.size if canvas else _usual_size(name, architecture, movies is not None)
    augment = trials.options.task == "lim" and name != "none" if augment is None else augment
    seen = tuple(sorted(part.strip() for entry in as_tuple(from_image) for part in entry.split(",")))
    if movies is not None and movies.cut and seen == ("drift",) and decision in diffusions() and name != "none":
        seen = ("course",)
    settings = Settings(
        name, decision, recipe, as_tuple(vary), seed, image_size, canvas.background if canvas else background,
        augment, pretrained, epochs, seen, training, canvas, share, as_tuple(formula), named_values("prior", prior),
        fixed_values(fix), inference, interval, architecture=architecture, backbone=backbone, bound=bound, leak=leak,
    )  # fmt: skip
    if is_published(name) and pretrained and module is None and (notice := download_notice(name, architecture)):
        Progress(quiet).say(notice)
    given = Given(module, None if draw is None else partial(on_canvas, draw))
    if pooling == "none":
        return fit_cohort(call, trials, settings, given, out, overwrite, {}, scheduler, device, Progress(quiet))
    return fit_trials(call, trials, settings, given, out, overwrite, None, choose_device(device), Progress(quiet))


def _refuse_idle_options(
    asked: list[str], encoder: str, training: str, recipe: str, reused: Canvas | None, moving: bool
) -> None:
    """An option that can have no effect means that the user expects another fit than the one that they would get."""
    already_trained = reused is not None or is_published(encoder)
    frozen = training == "frozen" or (
        training == "auto"
        and already_trained
        and encoder != RECURRENT
        and recipe != "paper"
        and "--epochs" not in asked
    )
    for applies, idle, cause in [
        (encoder == "none", asked, "--encoder none, which sees no images"),
        (encoder == MST, ["draw", "--no-pretrained"], "--encoder mst, which is fixed"),
        (moving and encoder != MST, ["--epochs", "--augment", "draw"], "movies, on which an encoder stays frozen"),
        (frozen, ["--epochs", *["--augment"] * already_trained], "an encoder that stays frozen"),
        (training == "scratch" or recipe == "paper", ["draw"], "training from scratch, which has no pre-training"),
        (reused is not None, ["--background", "--no-pretrained"], "an earlier run's encoder"),
    ]:
        if found := [option for option in asked if applies and option in idle]:
            raise InputError(
                f"{' and '.join(found)} can have no effect with {cause}. Leave {'them' if found[1:] else 'it'} out."
            )


def _usual_size(encoder: str, architecture: Architecture, moving: bool) -> int:
    if is_published(encoder):
        return native_size(encoder, architecture)
    return motion.SIZE if moving else 128


def _choose_encoder(encoder: str | nn.Module | Run | Path) -> tuple[str, nn.Module | None, Canvas | None, Architecture]:
    """Its name, the module if it exists already, the canvas of the run that it comes from, and its architecture."""
    if isinstance(encoder, nn.Module):
        return CUSTOM, encoder, None, None
    if isinstance(encoder, str) and (encoder in (*BUILT_IN, MST, "none") or is_published(encoder)):
        name, architecture = look_up(encoder)
        return name, None, None, architecture
    if isinstance(encoder, str | Path) and not Path(encoder).is_dir():
        raise InputError(
            f"--encoder '{encoder}' is not {listing([*BUILT_IN, MST, 'none'])}, timm:NAME, hf:NAME or a run's folder."
        )
    run = opened(encoder)
    if not isinstance(run, Run) or run._model.network is None or run._spec.encoder == MST:
        raise InputError("--encoder needs one run that has a trained encoder. In a cohort, name one person's folder.")
    return run._spec.encoder, run._model.network.encoder, run._spec.canvas, run._spec.architecture
