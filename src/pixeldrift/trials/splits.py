"""Assigns trials to training, validation and test."""

import hashlib

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, counted
from pixeldrift.io.columns import Columns, Labels, Mask
from pixeldrift.io.spelling import refuse_misspellings
from pixeldrift.trials.options import ReadOptions, column_for
from pixeldrift.trials.stimuli import Stimuli

SPLITS = ("train", "validation", "test")
_BLOCK = np.repeat(np.array(SPLITS, dtype=object), [13, 3, 4])


def assign_splits(people: Labels) -> Labels:
    """Split 65/15/20 within every 20 consecutive rows of each person.

    A row's split depends only on who it belongs to and its place among that person's rows. No seed,
    selection or RT window changes it, so any two runs on a table can be compared trial by trial.
    """
    splits = np.empty(len(people), dtype=object)
    for person, places in pd.Series(people).groupby(people).indices.items():
        blocks = -(-len(places) // len(_BLOCK))
        # A hash rather than a random generator, whose stream could change with the NumPy version.
        stream = hashlib.shake_256(str(person).encode()).digest(4 * blocks * len(_BLOCK))
        order = np.frombuffer(stream, "<u4").reshape(blocks, -1).argsort(axis=1, kind="stable")
        splits[places] = _BLOCK[order].ravel()[: len(places)]
    return splits


def unit_names(columns: Columns, options: ReadOptions, shown: Mask) -> Labels:
    """For each row, the name of what is held out as a whole: its image, or its group in the held-out column.

    Groups that share an image on the `shown` rows are one, which has the first of their names.
    """
    pictures = picture_names(columns, options)
    if options.held_out_column is None:
        return pictures
    from scipy.sparse import coo_array, csgraph  # slow to load

    column = columns.require(options.held_out_column, "--hold-out takes 'trials', 'images' or a column's name.")
    names, group = np.unique(columns.labels(column), return_inverse=True)
    linking = shown & (names[group] != "") & (pictures != "")
    picture = len(names) + pd.factorize(pictures[linking])[0]
    size = len(names) + len(picture)
    links = coo_array((np.ones(len(picture)), (group[linking], picture)), shape=(size, size))
    joined = csgraph.connected_components(links, directed=False)[1][: len(names)]
    first: Labels = pd.Series(names, dtype=object).groupby(joined).transform("first").to_numpy(object)[group]
    return first


def refuse_unsplittable(columns: Columns, column: str, frame: pd.DataFrame) -> None:
    """Raise an error unless the groups of the held-out column give every modelled trial a split, and fill all three."""
    kept, values = (frame["reason"] == "").to_numpy(), columns.labels(column)
    columns.refuse(column, kept & (values == ""), "is empty", "--hold-out needs each trial's group.")
    refuse_misspellings(columns, column, pd.unique(values[kept]))
    if not (missing := [split for split in SPLITS if not (frame["split"] == split).any()]):
        return
    groups, units = len(set(values[kept])), frame["unit"][kept].nunique()
    joined = f", which shared images join into {units:,}" if units < groups else ""
    raise InputError(
        f"{columns.name}: '{column}' has {counted(groups, 'value')} on the modelled trials{joined}, and that leaves no "
        f"{' or '.join(missing)} trials. Hold out a column with more groups (5 at the least), or give a 'split' column."
    )


def picture_names(columns: Columns, options: ReadOptions) -> Labels:
    """The name of each row's image, with one name for all that are known to be copies of each other."""
    codes, names = pd.factorize(_image_names(columns, options))
    return np.array([options.copies.get(name, name) for name in names], dtype=object)[codes]


def find_copies(columns: Columns, options: ReadOptions, stimuli: Stimuli) -> dict[str, str]:
    """For each name of a stimulus that has several, the first of them in alphabetical order."""
    rows = stimuli.index >= 0
    shown = pd.DataFrame(
        {"name": _image_names(columns, options)[rows], "content": stimuli.contents()[stimuli.index[rows]]}
    )
    shown = shown.drop_duplicates().sort_values("name")
    pairs = zip(shown["name"], shown.groupby("content")["name"].transform("first"), strict=True)
    return {name: first for name, first in pairs if name != first}


def _image_names(columns: Columns, options: ReadOptions) -> Labels:
    """With no column of images, each row has its own, which is named after the row."""
    column = column_for(columns, options, "image")
    return columns.labels(column) if column else np.arange(len(columns.table)).astype(str).astype(object)


def assign_whole(names: Labels) -> Labels:
    """Split the distinct names 65/15/20, and give each row its name's split. No seed or order of rows changes it."""
    codes, distinct = pd.factorize(names)
    ranks = np.argsort([hashlib.sha256(name.encode()).hexdigest() for name in distinct]).argsort()
    splits: Labels = _BLOCK[((ranks + 0.5) * len(_BLOCK) / len(ranks)).astype(int)][codes]
    return splits
