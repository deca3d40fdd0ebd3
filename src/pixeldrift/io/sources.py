"""Finds a study's files from paths, folders and patterns, and joins them into one table."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.errors import InputError, counted, listing
from pixeldrift.io.columns import Columns, Source, column_key
from pixeldrift.io.formats import READERS, File, check_rows, read_file, unpacked_name

LARGEST_STUDY = 1_000_000_000  # bytes
MOST_FILES = 20_000
_BIDS = ("*_events.tsv", "*_beh.tsv")
# Hidden files, Excel's locks, notes, and the summary that Inquisit writes beside each raw file.
_NOT_TRIALS = re.compile(r"\.|~\$|readme|.*summary.*\.iqdat", re.IGNORECASE)
_ENTITY = re.compile(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)(?=_)")


def expand(places: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Paths, with each pattern replaced by its matches. Windows shells leave that to the program."""
    paths = []
    for name in [os.fspath(place) for place in places]:
        if Path(name).exists() or not re.search(r"[*?[]", name):
            paths.append(Path(name))
        elif matches := glob.glob(name, recursive=True):  # noqa: PTH207 (Path.glob takes no absolute pattern)
            paths += in_name_order(map(Path, matches))
        else:
            raise InputError(f"{name}: matches no file.")
    if not paths:
        raise InputError("The list of trial files is empty.")
    # A shell's own expansion puts day10 before day2. Any other order is the user's.
    return in_name_order(paths) if paths == sorted(paths) else paths


def in_name_order(paths: Iterable[Path]) -> list[Path]:
    """With numbers in order of size, so that 2 comes before 10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()))


def read_files(name: str, paths: Sequence[Path], encoding: str | None = None) -> Columns:
    """Files, and the tables in folders, as one table."""
    found = [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]
    files = list({file.resolve(): file for file in found}.values())
    if len(files) > MOST_FILES:
        raise InputError(f"{name}: is {len(files):,} files, and the limit is {MOST_FILES:,}. Join them into fewer.")
    if sum(file.stat().st_size for file in files if file.is_file()) > LARGEST_STUDY:
        raise InputError(f"{name}: is larger than the limit of 1 GB. Remove unused columns or split the study.")
    return joined(name, (read_file(file, encoding) for file in files))


def holds_tables(folder: Path) -> bool:
    return bool(_events_in(folder) or _plain_tables_in(folder))


def _events_in(folder: Path) -> list[Path]:
    return [
        file
        for kind in _BIDS
        for under in ("", "sub-*/**/", "*/", "ses-*/*/")
        for file in folder.glob(under + "sub-" + kind)
    ]


def _plain_tables_in(folder: Path) -> list[Path]:
    return [
        file
        for file in folder.iterdir()
        if unpacked_name(file).suffix.lower() in READERS and not _NOT_TRIALS.match(file.name)
    ]


def _tables_in(folder: Path) -> list[Path]:
    """A BIDS data set's events, or else the tables that lie directly in a folder."""
    events = _events_in(folder)
    if len(tasks := sorted({_entities(file.name).get("task", "") for file in events})) > 1:
        pattern = folder / "**" / f"*task-{tasks[0]}_*.tsv"
        raise InputError(f"{folder}: holds the tasks {listing(tasks)}. Name one with a pattern: '{pattern}'.")
    files = events or _plain_tables_in(folder)
    kinds = Counter(file.name.removeprefix(unpacked_name(file).stem).lower() for file in files)
    if not kinds:
        raise InputError(f"{folder}: holds no tables. For those in its subfolders, pass '{folder / '*' / '*.csv'}'.")
    if len(kinds) > 1:
        pattern = folder / f"*{kinds.most_common(1)[0][0]}"
        raise InputError(f"{folder}: holds {listing(kinds)} files. Name the trials with a pattern: '{pattern}'.")
    return in_name_order(set(files))


def joined(name: str, files: Iterable[File]) -> Columns:
    """Files one below another. Columns match whatever their order and spelling, and `file` tells them apart."""
    spellings: dict[str, str] = {}
    sources, tables, count = [], [], 0
    for file in files:
        own = Counter(column_key(column) for column in file.table.columns)
        names = [
            spellings.setdefault(column_key(column), column) if own[column_key(column)] == 1 else column
            for column in file.table.columns
        ]
        rows = range(count, count + len(file.table))
        sources.append(Source(file.path, rows, tuple(names), file.notes, file.later_lists))
        tables.append(file.table.to_numpy(object))
        count += len(file.table)
        check_rows(name, count)
    _refuse_copies(sources, tables)
    places = {column: place for place, column in enumerate(dict.fromkeys(c for s in sources for c in s.columns))}
    cells = np.full((count, len(places)), "", dtype=object)
    for source, own_cells in zip(sources, tables, strict=True):
        cells[source.rows.start : source.rows.stop, [places[column] for column in source.columns]] = own_cells
    table = pd.DataFrame(cells, columns=list(places), dtype=str)
    if len(sources) > 1 and "file" not in spellings:
        table["file"] = _for_each_row(sources, _short_names(sources))
    return Columns(name, table, tuple(sources))


def _refuse_copies(sources: Sequence[Source], tables: Sequence[np.ndarray]) -> None:
    """A file that was downloaded twice would count its trials twice."""
    seen: dict[int, Source] = {}
    for source, cells in zip(sources, tables, strict=True):
        twin = seen.setdefault(hash(tuple(cells.ravel())), source) if len(sources) > 1 else source
        # Short files, and designs with no measurements, can be equal by chance or by intent.
        if twin is not source and len(cells) >= 20 and any(len(set(column)) > 10 for column in cells.T[1:]):
            raise InputError(f"{source.path}: holds the same trials as {twin.path}. Remove one of them.")


def _short_names(sources: Sequence[Source]) -> list[str]:
    """Each file's path from the folder that holds them all."""
    paths = [source.path.absolute().parts for source in sources]
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(parts[shared:]) for parts in paths]


def _for_each_row(sources: Sequence[Source], values: Sequence[str]) -> pd.Series:
    return pd.Series(np.repeat(np.array(values, dtype=object), [len(source.rows) for source in sources]), dtype=str)


def _entities(name: str) -> dict[str, str]:
    """The parts of a BIDS name, such as sub-01_ses-2_task-flanker_events.tsv."""
    return dict(_ENTITY.findall(name)) if name.startswith("sub-") else {}


def named_after_files(columns: Columns, known: Iterable[str] = ()) -> Columns:
    """A table with no participant column gains one from its files' names, and BIDS' `session` and `run` too.

    One file names its person only if it has a BIDS name, or one of the `known` names. People who share a file
    are numbered.
    """
    sources, paths = columns.sources, [unpacked_name(PurePosixPath(name)) for name in _short_names(columns.sources)]
    entities = [_entities(path.name) for path in paths]
    added = {}
    if entities and all("sub" in own for own in entities):
        added["participant"] = [f"sub-{own['sub']}" for own in entities]
        for key, column in [("ses", "session"), ("run", "run")]:
            if any(key in own for own in entities) and not columns.find(column):
                added[column] = [own.get(key, "") for own in entities]
    elif len(paths) > 1 or any(path.stem in known for path in paths):
        stems = [path.stem for path in paths]
        if len(paths) > 1 and len(set(stems)) == 1:
            stems = [path.parent.as_posix() for path in paths]
        if twins := [stem for stem, count in Counter(stems).items() if count > 1]:
            raise InputError(
                f"{columns.name}: has no participant column, and {counted(stems.count(twins[0]), 'file')} are called "
                f"'{twins[0]}'. Name the column with --participant. If each file is a person, pass --participant file."
            )
        added["participant"] = stems
    table = columns.table.assign(**{column: _for_each_row(sources, values) for column, values in added.items()})
    numbers = [_person_numbers(columns, source) for source in sources]
    if any(own.max(initial=1) > 1 for own in numbers):
        prefix = table["participant"] + "-" if "participant" in added else ""
        table["participant"] = prefix + pd.Series(np.concatenate(numbers)).astype(str)
    return Columns(columns.name, table, sources)


def _person_numbers(columns: Columns, source: Source) -> NDArray[np.int64]:
    """For each row of a file, which person it is of, from 1. JATOS puts everyone's results into one file."""
    starts = np.isin(np.arange(len(source.rows)), source.later_lists)
    if {"trial_index", "time_elapsed"} <= set(source.columns):
        # jsPsych counts through a whole session, however many lines it was saved in, and repeats no number.
        index = pd.Series(columns.parse("trial_index")[0][source.rows.start : source.rows.stop])
        starts = ((index.diff() < 0) & index.duplicated()).to_numpy()
    return np.asarray(1 + np.cumsum(starts))
