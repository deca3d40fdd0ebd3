"""Reads a table for an existing run: with the run's options, labels, RT windows and images."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, listing
from pixeldrift.io.columns import Columns
from pixeldrift.io.sources import named_after_files
from pixeldrift.model.spec import Spec
from pixeldrift.reading.read import Images, Table, find_samples, find_stimuli, load_table
from pixeldrift.reading.unlabelled import table_of_images
from pixeldrift.stimuli import lim
from pixeldrift.stimuli.movies import Movies
from pixeldrift.trials.coding import UNNAMED
from pixeldrift.trials.congruency import NAME_THE_DISTRACTOR, distractor_column
from pixeldrift.trials.exports import recognise
from pixeldrift.trials.options import COLUMN_ROLES, NO_RT, Reading, ReadOptions, column_for
from pixeldrift.trials.preparing import prepare
from pixeldrift.trials.samples import Samples
from pixeldrift.trials.selection import parse_condition
from pixeldrift.trials.stimuli import Stimuli
from pixeldrift.trials.trials import Trials, exclude_by_rt, understand


def read_for_run(
    record: dict[str, Any],
    spec: Spec,
    source: Trials | Columns | Table,
    images: Images | None,
    reading: Reading,
    population: bool = False,
    samples: Table | None = None,
) -> Trials:
    """Options in `reading` replace the run's. Rows of any table but the fitted one have the split `new`.

    For the `population`, the table's people may be anyone, and have the widest of the run's RT windows.
    """
    given = {name: value for name, value in reading.items() if value is not None}
    if given.keys() & {"rt_range", "deadline"}:
        raise InputError("A run's RT window and deadline are part of its model, so they cannot change after the fit.")
    hashes = record["images"] and record["images"]["sha256"]
    if (
        spec.canvas
        and images is None
        and not isinstance(source, Trials | Columns)
        and (found := table_of_images(source, spec.moving))
    ):
        (source, images), hashes = found, {}  # new images may have the names of old ones
    if isinstance(source, Trials):
        columns, stored, stimuli = source.columns, asdict(source.options), source.stimuli
    else:
        task, encoding = record["reading"]["task"], reading.get("encoding")
        columns = source if isinstance(source, Columns) else load_table(source, task, encoding)[0]
        stored, stimuli = _still_applicable(record["reading"], columns, spec), None
    options = ReadOptions.parse({**stored, **given, "rt_range": None, "deadline": record["reading"].get("deadline")})
    if options.task == "lim":
        options = lim.with_published_names(columns, options)
    if not isinstance(source, Trials | Columns) and columns.digest != record["data"]["sha256"]:
        if (export := recognise(columns)) and export.milliseconds:  # `check` and `simulate` keep its marks, in seconds
            options = replace(options, rt_unit=reading.get("rt_unit"))
        columns, options = prepare(columns, options, spec.windows)
    fitted = columns.digest == record["data"]["sha256"]
    if not fitted and not isinstance(source, Trials):
        options = replace(options, max_trials=reading.get("max_trials"), hold_out=reading.get("hold_out"))

    if spec.offered and not options.offered:
        raise InputError("This run needs the responses on offer. Read the trials with the option 'offered'.")
    if options.offered and not given.get("offered"):
        columns.require(
            options.offered, "This run needs the responses on offer. Add it, or name another with --offered."
        )
    frame, options = understand(columns, options, spec.responses)
    people, windows = (
        list(spec.windows),
        {person: tuple(window) for person, window in record["data"]["rt_windows"].items()},
    )
    if population:
        lows, highs = zip(*spec.windows.values(), strict=True)
        people = frame["participant"][frame["shown"]].unique().tolist()
        windows = dict.fromkeys(people, (min(lows), max(highs)))
    elif len(people) == 1 and (people == [UNNAMED] or (frame["participant"] == UNNAMED).all()):
        frame["participant"] = pd.Series(people * len(frame), dtype=object)
    elif not column_for(columns, options, "participant"):
        columns.require(
            "participant", "The run has several people, so each row must name one. For new people, pass --population."
        )
    frame = exclude_by_rt(frame, windows, options.max_trials)
    targets = list(frame["target"].unique()) if spec.withheld else ["", *spec.labels]  # no-go is no response
    for column, known in [("participant", people), ("response", ["", *spec.responses]), ("target", targets)]:
        if unknown := set(frame[column][frame["reason"] == ""]) - set(known):
            raise InputError(
                f"{columns.name}: the run has no {column} {listing(sorted(unknown))}; it knows "
                f"{listing(filter(None, known))}. Leave those rows out with --where, or fit them too."
                + " For new people, pass --population."
                * (column == "participant")
            )
    if spec.given_distractor and not distractor_column(columns, options):
        columns.require("flanker", f"This run is given each trial's distractor. {NAME_THE_DISTRACTOR}")
    if spec.given_target:
        columns.require(options.target or "target", "This run's drifts depend on which response is the target.")
    if not fitted and not columns.find("split"):
        frame["split"] = np.where(frame["reason"] == "", "new", "excluded")
    if spec.canvas:
        if images is not None or stimuli is None or given:
            stimuli = find_stimuli(columns, options, frame, record["images"]["folder"] if images is None else images)
        _check_stimuli(stimuli, hashes, spec.moving, spec.canvas.extent)
        if isinstance(stimuli, Movies) and not spec.frames:
            stimuli.refuse_cut(columns.name)
    read = Trials(columns, options, frame, tuple(spec.responses), windows, stimuli)
    if spec.frames or not spec.samples:
        if samples is not None:
            raise InputError("This run was fitted without samples. Leave --samples out.")
        return read
    if samples is None and isinstance(source, Trials) and source.samples:
        return _with_samples(read, source.samples, record, spec)
    file = record["samples"]["file"]
    if samples is None and not ((fitted or isinstance(source, Columns)) and file):
        raise InputError(f"{columns.name}: this run needs each trial's {listing(spec.samples)}. Pass --samples.")
    sampled = find_samples(file if samples is None else samples, columns, options, frame, reading.get("encoding"))
    if samples is None and sampled.digest != record["samples"]["sha256"]:
        raise InputError(f"{file}: has changed since the run was fitted. Restore it, or name it with --samples.")
    return _with_samples(read, sampled, record, spec)


def _with_samples(trials: Trials, samples: Samples, record: dict[str, Any], spec: Spec) -> Trials:
    """The fitted samples go on as they did in the fit, even beside a table whose RTs are simulated or absent."""
    if missing := [name for name in spec.samples if name not in samples.names]:
        raise InputError(f"{samples.name}: has no numbers for {listing(missing)}, which this run needs.")
    same = samples.digest == record["samples"]["sha256"]
    return replace(trials, samples=replace(samples, cut=record["samples"]["cut"]) if same else samples)


def _still_applicable(stored: dict[str, Any], columns: Columns, spec: Spec) -> dict[str, Any]:
    """The run's options, less those about columns, keys and people that this table does not have."""
    options = {**stored, **{role: None for role in COLUMN_ROLES if stored[role] and not columns.find(stored[role])}}
    if stored["rt"] == NO_RT:
        options["rt"] = NO_RT
    if options["rt"] != stored["rt"]:
        options["rt_unit"] = None
    options["where"] = [condition for condition in stored["where"] if columns.find(parse_condition(condition)[0])]

    def values(role: str) -> set[str]:
        column = columns.find(options[role] or role)
        return set(columns.labels(column)) - {""} if column else set()

    if stored["response_map"].keys() - {""} and not values("participant"):
        columns = named_after_files(columns, spec.windows)
    people = {"", *values("participant")}
    maps = {person: keys for person, keys in stored["response_map"].items() if person in people}
    pressed, keys = values("response"), {key for keys in maps.values() for key in keys}
    if not (pressed & keys or pressed - set(spec.labels)):  # the responses are labels, but the offers may still be keys
        same = {label: label for label in spec.responses}
        maps = (
            {person: same | own for person, own in {"": {}, **maps}.items()} if maps and stored.get("offered") else {}
        )
    options["response_map"] = maps
    return options


def _check_stimuli(stimuli: Stimuli | None, hashes: dict[str, str], moving: bool, extent: int) -> None:
    if stimuli is None:
        raise InputError("This run was fitted to an array of images, so pass the table's images too.")
    if changed := [name for name, digest in stimuli.hashes.items() if hashes.get(name, digest) != digest]:
        raise InputError(
            f"{stimuli.folder or 'The task'}: {listing(changed)} changed since the run was fitted. Point --images at "
            "the originals, or give changed images new names."
        )
    if isinstance(stimuli, Movies) != moving:
        raise InputError(f"This run was fitted to {'movies' if moving else 'still images'}, and these are not.")
    if stimuli.extent > extent:
        raise InputError(
            f"An image is {stimuli.extent} pixels across, but the run's largest was {extent}. Sizes are kept "
            "relative to that one, so scale or crop the new images to fit."
        )
