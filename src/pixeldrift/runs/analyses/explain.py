"""`explain`: what in the pixels drives a run's evidence."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from pixeldrift.analysis.explaining.changes import KINDS
from pixeldrift.analysis.explaining.images import describe_images, extremes
from pixeldrift.analysis.explaining.maps import Map, Mapper
from pixeldrift.analysis.explaining.observer import Observer, mean_coefficients
from pixeldrift.analysis.explaining.reliance import Reliance, measure_reliance
from pixeldrift.errors import InputError, checks_keywords, listing
from pixeldrift.io.calls import Call
from pixeldrift.io.pictures import Canvas
from pixeldrift.io.tables import apart, typed
from pixeldrift.model.coding import decisions
from pixeldrift.model.regression import Regression
from pixeldrift.model.settings import check_choice
from pixeldrift.model.tensors import tensors_of
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Images, Place
from pixeldrift.report.explanation import Example, Explanation, fill_page
from pixeldrift.report.results import Results, check_folder
from pixeldrift.runs.analyses.next_stimuli import chances_in, make_stimuli
from pixeldrift.runs.cohort import Cohort
from pixeldrift.runs.loading import opened
from pixeldrift.runs.run import Run
from pixeldrift.stimuli.images import Stills
from pixeldrift.training.devices import CPU, Feed, choose_device
from pixeldrift.trials.factors import categories, parse_factor, read_factor
from pixeldrift.trials.options import as_tuple, column_for
from pixeldrift.trials.selection import selected_by
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials

ALL = "all"
_EXAMPLES = 5  # of each sort
_MOST_CHECKED = 1000  # held-out images
_FEWEST_IN_A_MAP = 24  # images, when many levels share the sample
_USUAL = 101  # images, whose median the others are compared with
_MOST_SAMPLED, _MOST_STIMULI = 5000, 1000
_BLUR = 1 / 64  # of the side

Rows = NDArray[np.int64]


@checks_keywords
def explain(
    run: Run | Cohort | Place,
    out: Place | None = None,
    *,
    where: str | Sequence[str] = (),
    by: str | None = None,
    response: str | None = None,
    blur: float | None = None,
    sample: int = 200,
    stimuli: int = 4,
    change: str = "shade",
    strength: float = 1.0,
    images: Images | None = None,
    seed: int = 0,
    device: str = "auto",
    quiet: bool = False,
) -> Results:
    """Map what in the pixels drives a run's evidence, rank its images, and make new stimuli that test it.

    Args:
        run: A run that was fitted to still images, or its folder.
        out: The folder to write the tables `maps`, `images` and `stimuli`, the new images, figures and a page to.
        where: Explains only these trials, such as "participant=ann", "contrast<0.2" or "image=cat.png".
        by: Adds a map for each level of a column, as "COLUMN" or "COLUMN=CUT,CUT". It may be the participant's.
        response: The response whose evidence is mapped. By default the second of two, and among more each trial's
            target, or else the model's likeliest response.
        blur: The SD of the maps' smoothing, in the images' own pixels. By default 1/64 of the longest side.
        sample: The most images that a map averages. The levels of `by` share as many, with at least 24 each.
        stimuli: How many images to change. Each is changed to speed, to slow and to flip the decision.
        change: "shade" adds smooth patches of light and dark, "tint" adds colour too, and "warp" bends the image.
        strength: Scales the largest change allowed. At 1 its root mean square is 6% of the range, or for "warp"
            0.8% of the longest side. A flip may use three times as much.
        images: The image folder, if it has moved, or the arrays that a saved run was fitted to.
        seed: Seeds the sample of images.
        device: "auto", "cpu", "cuda" or "mps".
        quiet: Whether to print no progress.
    """
    call = Call.of("explain", explain, locals())
    check_choice("change", change, KINDS)
    if not 1 <= sample <= _MOST_SAMPLED or seed < 0 or not 0 <= stimuli <= _MOST_STIMULI:
        raise InputError(
            f"--sample must be 1 to {_MOST_SAMPLED:,}, --seed 0 or more, and --stimuli 0 to {_MOST_STIMULI:,}."
        )
    if not 0 < strength <= 10:
        raise InputError(f"--strength must be above 0 and at most 10, not {strength:g}.")
    if out is not None:
        check_folder(Path(out), "explain")
    run, progress, chosen = _with_still_images(opened(run)), Progress(quiet), choose_device(device)
    model, canvas, random = run._model, run._spec.canvas, np.random.default_rng(seed)
    assert canvas is not None
    assert model.network is not None
    if blur is not None and not 0 <= blur <= canvas.extent / 4:
        raise InputError(f"--blur must be 0 to {canvas.extent / 4:g} pixels, a quarter of the images' longest side.")
    share = _BLUR if blur is None else blur / canvas.extent

    whole = run._own_trials(images)
    rows = np.intersect1d(whole.rows(*SPLITS), np.flatnonzero(selected_by(whole.columns, as_tuple(where))))
    if not len(rows):
        raise InputError(f"{whole.columns.name}: --where leaves only trials that the fit excluded.")
    trials, predicted = whole.part(rows), typed(apart(run._trials)[1]).iloc[rows].reset_index(drop=True)
    assert isinstance(trials.stimuli, Stills)
    index, first = trials.stimuli.index, trials.stimuli.first_rows
    chances = chances_in(predicted, model.spec)
    mapped, subject = _mapped_response(run, trials, chances, response)
    frame = decisions(trials.frame, model.spec) if model.spec.withheld else trials.frame
    ranked = describe_images(frame, chances, predicted.get("mean_rt"), index)
    ranked.insert(0, "image", _image_names(whole)[rows[first[ranked.index]]])
    sorts = extremes(ranked, _EXAMPLES)
    groups = {ALL: _some_images(np.arange(len(trials)), index, sample, random)} | _levels(trials, by, sample, random)
    singles = {number: np.flatnonzero(index == number) for numbers in sorts.values() for number in numbers}

    reliance = _check_learning(run, whole, random, chosen, progress)
    observer = Observer(model.network, Regression(model.spec), mean_coefficients(model.posterior))
    assert whole.stimuli is not None
    usual = whole.part(_some_images(whole.rows(*SPLITS), whole.stimuli.index, _USUAL, random))
    mapper = Mapper(observer, _images_of(usual, canvas, CPU)[1], canvas, share)
    count = len(singles) + sum(len(np.unique(index[own])) for own in groups.values())
    with model.network.placed(chosen), torch.enable_grad():
        with progress.task("Mapping the evidence", count) as advance:

            def map_of(own: Rows) -> tuple[NDArray[np.uint8], Map]:
                feed, pixels = _images_of(part := trials.part(own), canvas, chosen)
                found = mapper.of(feed, tensors_of(part, model.spec), torch.tensor(mapped[own]), advance)
                return pixels.mean(0).astype(np.uint8), found.blank() if reliance.absent else found

            maps = [Example(name, *map_of(own)) for name, own in groups.items()]
            examples = {
                sort: {number: Example(ranked["image"][number], *map_of(singles[number])) for number in numbers}
                for sort, numbers in sorts.items()
            }
        evenly = np.linspace(0, len(ranked), 2 * min(stimuli, len(ranked)) + 1)[1::2].astype(int)  # in difficulty
        sources = ranked["image"].set_axis(first[ranked.index]).iloc[evenly]
        made = make_stimuli(run, observer, trials, sources, change, strength, chosen, progress)

    simulated = "The run was fitted to a simulated player, not a person." if run.record["simulated_from"] else ""
    results = Results(call, "What the model sees", simulated)
    other = "warp" if change != "warp" else "shade"
    results.add_step("Make stimuli by another kind of change:", call.changed({"change": other}), other)
    found = Explanation(
        run.record, as_tuple(where), subject, share * canvas.extent, reliance, maps, ranked,
        examples, made,
    )  # fmt: skip
    fill_page(results, found)
    if out is not None:
        results.save(out)
    return results


def _with_still_images(run: Run | Cohort) -> Run:
    if isinstance(run, Cohort):
        raise InputError(
            f"In a cohort each person has an encoder of their own, so explain one person's folder: {listing(run, 3)}."
        )
    if run._model.network is None:
        raise InputError("This run has no encoder, so no pixels drive its evidence. Fit one with --images.")
    if run._spec.moving:
        raise InputError("explain maps still images, and this run was fitted to movies.")
    return run


def _mapped_response(run: Run, trials: Trials, chances: pd.DataFrame, response: str | None) -> tuple[Rows, str]:
    """For each trial, the place of the response whose evidence is mapped, and that response in words."""
    labels = list(run._spec.labels)
    if response is not None or len(labels) == 2:
        label = labels[1] if response is None else str(response)
        check_choice("response", label, labels)
        return np.full(len(trials), labels.index(label)), f"'{label}'"
    target = pd.Index(labels).get_indexer(pd.Index(trials.frame["target"]))
    if (target >= 0).all():
        return target, "each trial's target"
    return chances.to_numpy().argmax(1), "each trial's likeliest response"


def _image_names(trials: Trials) -> NDArray[np.object_]:
    """Each row's image as the table names it, or else the number of the row."""
    column = None if trials.options.task else column_for(trials.columns, trials.options, "image")
    return (
        trials.columns.labels(column) if column else np.array([f"row {row + 1}" for row in range(len(trials))], object)
    )


def _images_of(trials: Trials, canvas: Canvas, device: torch.device) -> tuple[Feed, NDArray[np.uint8]]:
    assert isinstance(trials.stimuli, Stills)
    feed = Feed.of(trials.stimuli, canvas, device, Progress(), resident=False)
    return feed, feed.store.take(np.arange(len(feed.store)))


def _some_images(rows: Rows, index: Rows, most: int, random: np.random.Generator) -> Rows:
    """Those of some rows that show a random sample of their images."""
    return rows[np.isin(index[rows], random.permutation(np.unique(index[rows]))[:most])]


def _levels(trials: Trials, by: str | None, sample: int, random: np.random.Generator) -> dict[str, Rows]:
    if by is None:
        return {}
    assert trials.stimuli is not None
    column = parse_factor(by)[0]
    # People are never binned, even if they are numbered, and there may be any number of them.
    people = (
        trials.columns.require(column) == column_for(trials.columns, trials.options, "participant") and column == by
    )
    factor = categories(trials.frame["participant"].to_numpy(object)) if people else read_factor(trials.columns, by)
    levels = {f"{column} = {level}": np.flatnonzero(factor == level) for level in factor.cat.categories}
    most, seed = min(sample, max(_FEWEST_IN_A_MAP, sample // len(levels))), random.integers(2**62)
    # Levels that showed the same images get the same sample, so their maps differ only by the model.
    return {
        name: _some_images(rows, trials.stimuli.index, most, np.random.default_rng(seed))
        for name, rows in levels.items()
        if len(rows)
    }


def _check_learning(
    run: Run, whole: Trials, random: np.random.Generator, device: torch.device, progress: Progress
) -> Reliance:
    """On the run's held-out trials."""
    assert whole.stimuli is not None
    rows = _some_images(whole.rows(run.record["diagnostics"]["split"]), whole.stimuli.index, _MOST_CHECKED, random)
    prediction = next(run._predictions(whole.part(rows), device, progress))[2]
    return measure_reliance(prediction, run._model.held_out, random)
