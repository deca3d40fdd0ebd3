"""Reads a table of trials and finds its images."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, checks_keywords, listing
from pixeldrift.io.calls import Call
from pixeldrift.io.columns import Columns
from pixeldrift.io.formats import READERS, File, check_rows, plain
from pixeldrift.io.sources import expand, joined, read_files
from pixeldrift.stimuli import lim
from pixeldrift.stimuli.dot_movies import DotMovies
from pixeldrift.stimuli.dots import DIRECTIONS
from pixeldrift.stimuli.images import ArrayImages, FolderImages, named_files
from pixeldrift.stimuli.movies import Movies
from pixeldrift.stimuli.recordings import Recordings, are_movie_arrays, are_movie_files
from pixeldrift.trials.offers import offered_labels
from pixeldrift.trials.options import Reading, ReadOptions, column_for
from pixeldrift.trials.preparing import prepare
from pixeldrift.trials.responses import response_labels
from pixeldrift.trials.samples import Samples, match_samples
from pixeldrift.trials.splits import find_copies, refuse_unsplittable
from pixeldrift.trials.stimuli import Stimuli
from pixeldrift.trials.trials import Trials, draw_splits, exclude_by_rt, response_times, understand
from pixeldrift.trials.windows import NO_WINDOW, generous_windows

Place = str | os.PathLike[str]
"""A file or folder."""

Table = Place | Sequence[Place] | pd.DataFrame
"""A file, a folder of files, a pattern such as "data/*.csv", a list of those, or a DataFrame."""

Images = str | os.PathLike[str] | Sequence[Any] | Any
"""A folder, or an array or list of images."""


@checks_keywords
def read_trials(
    trials: Table, images: Images | None = None, *, samples: Table | None = None, **reading: Unpack[Reading]
) -> Trials:
    """Read a table of trials and find its images.

    Args:
        trials: A DataFrame, or a file of delimited text, Excel, JSON or Parquet, with `rt` and `response`, and
            optionally `image`, `participant`, `target`, `flanker` and `split`. An empty response is an omission.
            A folder, a pattern such as "data/*.csv" or a list of files is read as one study.
        images: The folder under which the `image` column's paths lie. Or images as arrays of shape
            (height, width) or (height, width, channels): one per row, or indexed by the `image` column.
            Movies are videos, animated files, folders of frames, or arrays with a first axis of frames.
        samples: A table of evidence that changes within each trial: `trial`, `onset` in seconds, and numbers. A value
            holds until the next onset. The trials need a `trial` column too.
        encoding: The encoding of text files that are not UTF-8 and have no byte order mark, such as "cp1252".
        task: "lim" draws Lost in Migration displays from the table, and reads the published layout. "flow" and
            "dots" draw movies of radial or of left/right motion.
        frames: Use each movie's first so many frames.
        frame_rate: The frames a second at which the movies were shown. By default it is the files' own.
        rt, response, image, participant, target, distractor: The table's own names for those columns.
            `rt="none"` reads the choices alone.
        correct: A column of 1 and 0 from which, with `target`, a two-choice response is rebuilt. With no
            `target`, it gives the targets of two responses, or with no responses either, an accuracy-coded table.
        rt_unit: "s" or "ms". By default seconds, or what the software that wrote the file uses.
        rt_range: The lowest and highest RT to model, in seconds.
        where: Conditions that rows must meet, such as "block=test" or "trial>10".
        response_map: Labels for keys: {"f": "left"}, {"sub-02": {"f": "right"}}, "f=left,j=right" or a CSV file.
        max_trials: Model only each person's first so many usable trials.
        hold_out: "images" keeps all trials of an image in one split, so that test trials show new images.
            Copies of a picture under other names are one image. A column's name, such as that of the photograph
            from which each image was made, also keeps all trials with one value of it in one split.
        offered: For trials that allow only some responses, the column that lists them, as in "left|right". Or a
            column of conditions, each of which offers the responses that were ever given or correct under it.
        deadline: The time allowed for a response, in seconds. Omissions and later responses are then censored trials.

    Raises:
        InputError: The message names the file, the column, the rows and the fix.
    """
    call, options = Call.of("check", read_trials, locals()), ReadOptions.parse(reading)
    columns, art = load_table(trials, options.task, reading.get("encoding"))
    if options.task == "lim":
        options = lim.with_published_names(columns, options)
        options = replace(options, max_trials=options.max_trials or lim.MAX_TRIALS)
    columns, options = prepare(columns, options)
    if options.holds_out_images and columns.find("split"):
        raise InputError(
            f"{columns.name}: has a 'split' column, so --hold-out has nothing to choose. Drop one of them."
        )
    frame, options = understand(columns, options)
    kept = frame[frame["reason"] == ""]
    labels: tuple[str, ...] = ()
    if options.correct or column_for(columns, options, "response"):
        # Where the no-go trials were all withheld, only the omissions show that there is a second target.
        scored = frame[frame["shown"]] if kept["response"].nunique() == 1 else kept
        responses, targets = kept["response"].to_numpy(), scored["target"].to_numpy()
        if options.offered and kept["response"].nunique() > 1:  # a target on offer need never have been chosen
            targets = targets[np.isin(targets, responses)]
        labels = response_labels(columns.name, responses, targets, timed=True, deadline=options.deadline)
        labels = offered_labels(columns.name, frame, labels) if options.offered else labels
    rts = response_times(frame)
    if not rts:
        windows = dict.fromkeys(kept["participant"].unique() if labels else (), NO_WINDOW)
    elif options.rt_range:
        windows = dict.fromkeys(rts, options.rt_range)
    else:
        windows = (lim.paper_windows if options.task == "lim" else generous_windows)(rts)
    if options.deadline and rts:
        windows = {person: (low, options.deadline) for person, (low, _) in windows.items()}
        frame.loc[~frame["participant"].isin(windows) & frame["omitted"], ["split", "reason"]] = "excluded", "omission"
    selected = frame["shown"].to_numpy(copy=True)
    frame = exclude_by_rt(frame, windows, options.max_trials)
    stimuli = find_stimuli(columns, options, frame, art if images is None else images)
    if (options.frames or options.frame_rate) and not isinstance(stimuli, Movies):
        raise InputError(f"{'--frames' if options.frames else '--frame-rate'} is about movies, but there are none.")
    if options.hold_out == "images" and stimuli is None:
        columns.require(options.image or "image", "--hold-out images needs each trial's image.")
    elif options.holds_out_images and stimuli is not None:
        options = replace(options, copies=find_copies(columns, options, stimuli))
        frame["unit"], drawn = draw_splits(columns, options, frame["participant"].to_numpy(), selected)
        frame["split"] = frame["split"].where(frame["reason"] != "", drawn)
    if options.held_out_column:
        refuse_unsplittable(columns, options.held_out_column, frame)
    sampled = None if samples is None else find_samples(samples, columns, options, frame, reading.get("encoding"))
    return Trials(columns, options, frame, labels, windows, stimuli, sampled, call.options)


def find_samples(
    source: Table, columns: Columns, options: ReadOptions, frame: pd.DataFrame, encoding: str | None
) -> Samples:
    path = str(Path(source).resolve()) if isinstance(source, str | os.PathLike) else None
    own = load_table(source, None, encoding)[0]
    return match_samples(own, path, columns, frame, column_for(columns, options, "participant"))


def load_table(source: Table, task: str | None, encoding: str | None = None) -> tuple[Columns, Path | None]:
    """A table, and the folder of a task's art if one lies beside it."""
    if task not in (None, "lim", *DIRECTIONS):
        raise InputError(f"--task '{task}' is not a built-in task. Use 'lim', 'flow' or 'dots', or pass --images.")
    art = None
    if isinstance(source, pd.DataFrame):
        check_rows("the DataFrame", len(source))
        columns = Columns("the DataFrame", plain(source))
    else:
        places = [source] if isinstance(source, str | os.PathLike) else list(source)
        paths = expand(places)
        name = os.fspath(places[0]) + (f" and {len(places) - 1:,} more" if places[1:] else "")
        if task == "lim":
            published = [lim.read_published(path, encoding) for path in paths]
            files = [File(path, table, ()) for path, (table, _) in zip(paths, published, strict=True)]
            columns, art = joined(name, files), published[0][1]
        else:
            columns = read_files(name, paths, encoding)
    name, table = columns.name, columns.table
    if table.empty:
        raise InputError(f"{name}: has no trials." if len(table.columns) else f"{name}: is empty.")
    if table.columns.has_duplicates:
        raise InputError(
            f"{name}: has two columns named {listing(table.columns[table.columns.duplicated()])}. Rename one."
        )
    return columns, art


def refuse_overwriting(out: Path, columns: Columns, reading: Reading, samples: Samples | None = None) -> None:
    """Raise an error unless a table can be written to `out` with no loss of input."""
    maps = reading.get("response_map") or ()
    inputs = [*(source.path for source in columns.sources), *([maps] if isinstance(maps, str | Path) else maps)]
    inputs += [samples and samples.path]
    existing = [path for path in inputs if isinstance(path, str | Path) and os.path.isfile(path)]  # noqa: PTH113
    if out.is_dir() or (out.exists() and any(map(out.samefile, existing))):
        raise InputError(f"{out}: is a folder or an input file. Choose another --out.")
    if out.suffix.lower() in READERS.keys() - {".csv", ".txt"}:
        raise InputError(f"{out}: would hold comma-separated text. Give --out the extension .csv.")


def find_stimuli(columns: Columns, options: ReadOptions, frame: pd.DataFrame, images: Images | None) -> Stimuli | None:
    stimuli = _stimuli(columns, options, frame, images)
    if isinstance(stimuli, Movies):
        stimuli.set_timing(options.frame_rate, frame)
    return stimuli


def _stimuli(columns: Columns, options: ReadOptions, frame: pd.DataFrame, images: Images | None) -> Stimuli | None:
    shown, needed = frame["shown"].to_numpy(), (frame["reason"] == "").to_numpy()
    folder = Path(images) if isinstance(images, str | os.PathLike) else None
    if options.task in DIRECTIONS:
        if images is not None:
            raise InputError(f"--task {options.task} draws its own movies. Leave --images out.")
        if options.frame_rate:
            raise InputError(f"--task {options.task} has its rate from the column 'update_hz'. Leave --frame-rate out.")
        return DotMovies(columns, options, shown, needed)
    if options.task:
        if images is not None and (folder is None or not (folder / "bkgrnd.png").is_file()):
            raise InputError(
                "--task lim draws its own displays. Leave --images out, or name the game's graphics folder."
            )
        return lim.Displays(folder, columns, options, shown, needed)
    if images is None:
        return None
    column = column_for(columns, options, "image")
    if folder is None:
        arrays = list(cast(Iterable[Any], images))
        if are_movie_arrays(arrays):
            return Recordings.in_arrays(arrays, columns, column, shown, needed, options.frames)
        return ArrayImages(arrays, columns, column, shown, needed)
    column = column or columns.require("image", "Name the column of image files with --image.")
    named = named_files(folder, columns, column, shown, needed)
    return (
        Recordings.in_folder(named, columns.name, needed, options.frames)
        if are_movie_files(named)
        else FolderImages(named)
    )
