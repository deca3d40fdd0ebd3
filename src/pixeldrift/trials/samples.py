"""Evidence that fluctuates within each trial: a table of `trial`, `onset` and numbers, matched to the trials."""

from dataclasses import dataclass, replace
from typing import Any, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.errors import InputError, listing
from pixeldrift.io.columns import Columns, Mask
from pixeldrift.trials.repeats import BOOKKEEPING

Floats = NDArray[np.float64]

_SHORTEST, _FALLBACK, _LONGEST = 0.004, 0.005, 0.1  # frame, in seconds. The last serves if nothing ever changes
_JITTER = 0.002  # seconds by which an onset may miss its frame
_LATEST = 100.0  # onset, in seconds
_SOON = 0.25  # seconds before the response within which a last sample shows that the response ended the stimulus
MOST_VALUES = 200_000_000


@final
@dataclass(frozen=True, eq=False)
class Samples:
    """Each trial's samples, on frames of one length.

    Attributes:
        name, digest, path: Those of the table that they came from. A DataFrame has no path.
        names: Its columns of numbers.
        frame, moved: A frame's length, and the most by which an onset was moved to the start of one, in seconds.
        values: (frames, columns): every frame of one trial after another, up to its last sample.
        starts, counts: For each row of the table of trials, where its frames are. A row with no samples has none.
        cut: Whether the responses ended the stimuli, so that their lengths must not be used.
    """

    name: str
    digest: str
    path: str | None
    names: tuple[str, ...]
    frame: float
    moved: float
    values: Floats
    starts: NDArray[np.int64]
    counts: NDArray[np.int64]
    cut: bool

    def part(self, rows: NDArray[np.int64]) -> "Samples":
        return replace(self, starts=self.starts[rows], counts=self.counts[rows])

    def record(self) -> dict[str, Any]:
        """Its entry in run.json."""
        return {"file": self.path, "sha256": self.digest, "frame": self.frame, "cut": self.cut}

    def describe(self) -> str:
        text = f"The samples {listing(self.names)} are on frames of {1000 * self.frame:.4g} ms"
        text += f", which moves onsets by up to {1000 * self.moved:.1f} ms." if self.moved > 0.0005 else "."
        if self.cut:
            return f"{text} They end at the response, so predictions carry each trial on by repeating its own."
        return f"{text} Each trial's last one holds until the response."

    def courses(self, names: list[str], seconds: float) -> Floats:
        """(rows, frames, columns), for at least so long. A row with no samples is NaN.

        After its last sample, a trial that a response `cut` short starts again from its first. Any other holds it.
        """
        frames = np.arange(max(2, int(seconds / self.frame) + 1))
        if len(self.counts) * len(frames) * (1 + len(names)) > MOST_VALUES:
            raise InputError(
                f"{self.name}: {len(self.counts):,} trials of up to {len(frames):,} frames are too many to hold. "
                "End the RT window sooner with --rt-range, fit fewer trials, or average neighbouring samples."
            )
        counts, values = self.counts.clip(1)[:, None], self.values[:, [self.names.index(name) for name in names]]
        ended = ~self.values[self.starts + counts[:, 0] - 1].any(1)  # a last sample of zeros ends the stimulus
        places = np.where((self.cut & ~ended)[:, None], frames % counts, np.minimum(frames, counts - 1))
        return np.where((self.counts > 0)[:, None, None], values[self.starts[:, None] + places], np.nan)


def match_samples(own: Columns, path: str | None, table: Columns, frame: pd.DataFrame, person: str | None) -> Samples:
    """`frame` is the `Trials.frame` of `table`, whose column `person`, if any, names the participants."""
    trial = own.require("trial", "A table of samples has 'trial', 'onset' in seconds, and columns of numbers.")
    onset = own.require("onset", "It says when each sample began, in seconds from the start of its trial.")
    owner = own.find(person or "participant") or own.find("participant")
    keys, wanted = own.labels(trial), table.labels(table.require("trial", f"It must match 'trial' in {own.name}."))
    own.refuse(trial, keys == "", "is empty", "Fill it in for every sample.")
    if owner and person:
        keys, wanted = own.labels(owner) + "\n" + keys, frame["participant"].to_numpy(object) + "\n" + wanted
    which, distinct = pd.factorize(keys)
    row = pd.Index(distinct, dtype=object).get_indexer(pd.Index(wanted, dtype=object))
    fix = "Add their samples, or leave them out with --where."
    table.refuse("trial", (row < 0) & (frame["reason"] == "").to_numpy(), f"has no samples in {own.name}", fix)
    used = np.isin(which, row[frame["shown"].to_numpy()])
    if not used.any():
        raise InputError(f"{own.name}: has none of the trials of {table.name}. Their 'trial' columns must match.")

    times = _numbers(own, onset, used, "Fill it in for every sample.")
    own.refuse(onset, used & (times < 0), "is negative", "Count it from the start of the stimulus.")
    late = used & ((times > _LATEST) | (np.median(times[used & (times > 0)] if times[used].any() else 0) > _LATEST / 5))
    own.refuse(onset, late, "is too late for seconds", "Give seconds from the start of each trial, not milliseconds.")
    others = (trial, onset, owner, *BOOKKEEPING)  # such as the row numbers that pandas and R write
    names = [name for name in own.table.columns if name not in others and _holds_numbers(own, name, used)]
    if not names:
        raise InputError(f"{own.name}: has no column of numbers beside 'trial' and 'onset'. Add the samples' values.")
    fix = "Fill it in. A sample with no evidence is 0."
    values = np.column_stack([_numbers(own, name, used, fix) for name in names])

    order = np.flatnonzero(used)[np.lexsort((times[used], which[used]))]
    which, times, values = which[order], times[order], values[order]
    length = _frame_length(times, which)
    frames = np.rint(times / length).astype(np.int64)
    twice = np.isin(np.arange(len(used)), order[1:][(np.diff(which) == 0) & (np.diff(frames) == 0)])
    fix = "Keep one sample for each frame. If people share trial numbers, add a 'participant' column."
    own.refuse(onset, twice, f"comes twice in a trial, to the nearest {1000 * length:.3g} ms,", fix)

    counts = np.zeros(len(distinct), np.int64)
    np.maximum.at(counts, which, frames + 1)
    starts = counts.cumsum() - counts
    # Each frame takes the latest sample of its trial, or zeros before the first.
    latest = np.full(counts.sum(), -1)
    latest[starts[which] + frames] = np.arange(len(which))
    latest = np.maximum.accumulate(latest)
    begun = (latest >= 0) & (which[latest] == np.repeat(np.arange(len(counts)), counts))
    counts, starts = (np.where((row >= 0) & (counts[row] > 0), own_row[row], 0) for own_row in (counts, starts))
    moved, cut = float(abs(times - frames * length).max()), _are_cut(counts.astype(float) * length, length, frame)
    held = np.where(begun[:, None], values[latest], 0)
    return Samples(own.name, own.digest, path, tuple(names), length, moved, held, starts, counts, cut)


def _holds_numbers(columns: Columns, name: str, rows: Mask) -> bool:
    """A column of text, such as a file's name, is passed over. One that is mostly numbers must be so throughout."""
    values, text = columns.parse(name)
    return bool(np.isfinite(values[rows]).sum() > text[rows].sum())


def _numbers(columns: Columns, name: str, rows: Mask, if_empty: str) -> Floats:
    values, text = columns.parse(name)
    columns.refuse(name, rows & text, "is not a number", "Correct them.")
    columns.refuse(name, rows & np.isnan(values), "is empty", if_empty)
    return values


def _frame_length(times: Floats, trial: NDArray[np.intp]) -> float:
    """The longest frame of which every onset is a whole number, or else a short one. `times` are in order by trial."""
    gaps = np.diff(times)[trial[1:] == trial[:-1]]
    gaps = gaps[gaps > 0] if gaps.any() else times[times > 0]
    if not len(gaps):
        return _LONGEST
    usual, distinct = gaps[gaps < 1.4 * np.quantile(gaps, 0.01)].mean(), np.unique(times)
    for parts in range(1, int(usual / _SHORTEST + 0.01) + 1):
        frames = np.rint(distinct / (usual / parts))
        length = float(frames @ distinct / (frames @ frames))
        if abs(distinct - frames * length).max() <= min(_JITTER, length / 6):
            return length
    return _FALLBACK


def _are_cut(ends: Floats, length: float, frame: pd.DataFrame) -> bool:
    """Whether stimuli differ in length, and mostly end at about the time of the response."""
    known = (ends > 0) & frame["rt"].notna().to_numpy()
    if not known.any():
        return False
    ends, rt = ends[known], frame["rt"].to_numpy()[known]
    return bool(
        np.ptp(ends) > 0 and (abs(ends - rt) < length + _SOON).mean() > 0.5 and np.std(ends - rt) < np.std(rt) * 0.8
    )
