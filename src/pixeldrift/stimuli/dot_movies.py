"""The tasks `flow` and `dots`: movies of random dots, drawn from a table's columns."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pixeldrift.errors import InputError, listing
from pixeldrift.io.columns import Columns, Mask
from pixeldrift.io.pictures import Canvas
from pixeldrift.stimuli.dots import DIRECTIONS, DotField, move_dots
from pixeldrift.stimuli.movies import Movies, Reel
from pixeldrift.trials.options import ReadOptions, column_for

SEED_COLUMN = "dot_seed"
SAMPLES = 200
"""How many fresh movies stand for one condition."""

_GRID = np.linspace(0, 1, 11)
_MOST_FRESH = 500_000
_PER_DEGREE = 100  # the units of a canvas's extent
_DOT_FRAMES_AT_ONCE = 150_000


class Clip(NamedTuple):
    field: DotField
    direction: str
    coherence: float
    seed: int

    @property
    def frames(self) -> int:
        return self.field.frames


def extent_of(field: DotField) -> int:
    return math.ceil(2 * field.radius_deg * _PER_DEGREE)


def play_dots(clips: Sequence[Clip], canvas: Canvas) -> Iterator[Reel]:
    """Black dots on grey. Each is a square of its area, which darkens a pixel by how much of it is covered."""
    scale, centres = canvas.size * _PER_DEGREE / canvas.extent, np.arange(canvas.size, dtype=np.float32) + 0.5
    for field, run in itertools.groupby(clips, lambda clip: clip.field):
        side = field.dot_deg * scale * math.sqrt(math.pi) / 2
        # A dot under a pixel wide is spread over one, which keeps its position to a fraction of that.
        width, count = max(side, 1.0), max(1, _DOT_FRAMES_AT_ONCE // (field.frames * field.dots))
        while batch := list(itertools.islice(run, count)):
            _, directions, coherences, seeds = zip(*batch, strict=True)
            pixels = move_dots(field, directions, coherences, seeds).positions * [scale, -scale] + canvas.size / 2
            for places in pixels.astype(np.float32).transpose(0, 3, 1, 2):
                overlap = places[..., None] - centres  # the largest array by far, so it is changed in place
                np.subtract((width + 1) / 2, np.abs(overlap, out=overlap), out=overlap)
                across, down = overlap.clip(0, 1, out=overlap)
                covered = (down.mT @ across * (side / width) ** 2).clip(max=1)
                yield Reel((128.5 - 128 * covered).astype(np.uint8), field.update_hz)


@final
class DotMovies(Movies):
    """The very movies that were shown if the table has their seeds, and else means over fresh samples.

    The noise in one fresh sample has nothing to do with what the person saw, and would only blur the fit.
    """

    def __init__(self, columns: Columns, options: ReadOptions, shown: Mask, needed: Mask) -> None:
        fix = f"--task {options.task} needs it to draw the dots."
        self.exact = columns.find(SEED_COLUMN) is not None
        stated = [name for name in asdict(DotField()) if columns.find(name)]
        table = pd.DataFrame(index=range(len(shown)))
        for name in ["coherence", *stated, *[SEED_COLUMN] * self.exact]:
            table[name] = columns.numbers(columns.require(name, fix), shown)
            columns.refuse(name, needed & table[name].isna().to_numpy(), "is empty", fix)
        coherence = table["coherence"].to_numpy()
        columns.refuse("coherence", shown & (abs(coherence) > 1), "is above 1", "Give a proportion, not a percentage.")
        if self.exact:
            whole = (table[SEED_COLUMN] % 1 == 0) & table[SEED_COLUMN].between(0, 2**53)
            columns.refuse(SEED_COLUMN, needed & ~whole.to_numpy(), "is not a whole number from 0", fix)
            shown = shown & whole.to_numpy()
        table = table.assign(coherence=abs(coherence), direction=_directions(columns, options, coherence, needed))
        rows = shown & table.notna().all(axis=1).to_numpy()
        super().__init__(rows, table[rows].groupby(list(table), sort=False).ngroup().to_numpy())

        distinct = table.iloc[self.first_rows]
        values = [tuple(zip(stated, row, strict=True)) for row in distinct[stated].to_numpy().tolist()]
        fields = {own: _field(columns.name, dict(own), options.frames) for own in set(values)}
        seeds = distinct[SEED_COLUMN].astype(np.int64) if self.exact else [0] * len(distinct)
        clips = map(Clip, map(fields.__getitem__, values), distinct["direction"], distinct["coherence"], seeds)
        self._rows = [*map([*clips, None].__getitem__, self.index)]
        self.extent, self.hashes = max(map(extent_of, fields.values())), {"dots": "built-in"}
        rates = {field.update_hz for field in fields.values()}
        self.rate = rates.pop() if len(rates) == 1 else None
        levels = np.unique(distinct["coherence"])
        self._levels = levels if len(levels) <= len(_GRID) else _GRID
        if not self.exact and 2 * len(set(fields.values())) * len(self._levels) * SAMPLES > _MOST_FRESH:
            raise InputError(
                f"{columns.name}: has so many values of {listing(stated)} that it would take over {_MOST_FRESH:,} "
                "fresh movies. Round them to fewer."
            )
        self.description = self._describe(len(levels), stated, options.frames)

    def _describe(self, levels: int, stated: list[str], frames: int | None) -> str:
        description = f"Each movie was rebuilt from its '{SEED_COLUMN}', so it is the one that was shown."
        if not self.exact:
            at = "its stated coherence" if levels <= len(_GRID) else "the nearest tenths of coherence, interpolated"
            description = (
                f"The table has no '{SEED_COLUMN}', so these are not the dots that people saw: each trial has the mean "
                f"motion energy of {SAMPLES} fresh samples at {at}."
            )
        given = {*stated, *["duration_ms"] * bool(frames)}
        assumed = ", ".join(f"{name} {value:g}" for name, value in asdict(DotField()).items() if name not in given)
        description += f" Each lasts {frames} frames." if frames else ""
        return description + (f" With no columns for them, these are assumed: {assumed}." if assumed else "")

    def clips(self) -> tuple[Sequence[Clip], sparse.csr_array]:
        own, each_itself = super().clips()
        if self.exact:
            return own, each_itself
        anchors: dict[Clip, int] = {}
        entries = []
        for stimulus, clip in enumerate(own):
            place = float(np.interp(clip.coherence, self._levels, np.arange(len(self._levels))))
            for level in {math.floor(place), math.ceil(place)}:
                anchor = anchors.setdefault(clip._replace(coherence=float(self._levels[level])), len(anchors))
                entries.append((1 - abs(place - level), stimulus, anchor))
        weights, *places = zip(*entries, strict=True)
        mix = sparse.kron(sparse.coo_array((weights, tuple(places))), np.full((1, SAMPLES), 1 / SAMPLES))
        return [anchor._replace(seed=seed) for anchor in anchors for seed in range(SAMPLES)], sparse.csr_array(mix)

    def play(self, clips: Sequence[Clip], canvas: Canvas) -> Iterator[Reel]:
        return play_dots(clips, canvas)


def _field(name: str, stated: dict[str, float], frames: int | None) -> DotField:
    if frames:
        stated["duration_ms"] = 1000 * frames / stated.get("update_hz", DotField.update_hz)
    try:
        field = DotField(**stated)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return replace(field, duration_ms=1000 * field.frames / field.update_hz)  # equal movies are then drawn once


def _directions(columns: Columns, options: ReadOptions, coherence: NDArray[np.float64], needed: Mask) -> pd.Series:
    """From `direction`, or else the target, or else the sign of the coherence."""
    negative, positive = names = DIRECTIONS[str(options.task)]
    column = columns.find("direction") or column_for(columns, options, "target")
    if column is None and (coherence < 0).any():
        return pd.Series(np.where(coherence < 0, negative, positive), dtype=object)
    fix = f"--task {options.task} needs a 'direction' or 'target' of {listing(names)}, or signed coherences."
    labels = pd.Series(columns.labels(column := column or columns.require("direction", fix)), dtype=object).str.lower()
    labels = labels.mask(coherence == 0, positive)
    columns.refuse(column, needed & ~labels.isin(names).to_numpy(), "is no direction of this task", fix)
    return labels.where(labels.isin(names))
