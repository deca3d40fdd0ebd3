"""Refuses a table that holds the same trials twice, as after joining a file to itself."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pixeldrift.errors import InputError, counted
from pixeldrift.io.columns import Columns, Mask

_STRETCH = 20
_FEWEST_VALUES = 10
BOOKKEEPING = ("file", "column_1", "Unnamed: 0")  # these differ between a trial and its copy


def refuse_repeats(columns: Columns, rows: Mask, participant: str | None, rt: str | None) -> None:
    """Single rows can be equal by chance. Twenty RTs in a row cannot, nor can every row of a person."""
    measure = rt or columns.find("trial")
    if measure is None:
        return
    numbers = columns.parse(measure, first=True)[0]
    places = np.flatnonzero(rows & ~np.isnan(numbers))
    people = pd.factorize(columns.labels(participant)[places])[0] if participant else np.zeros(len(places), int)
    compared = columns.table.drop(columns=[name for name in BOOKKEEPING if name != participant], errors="ignore")
    for own in (places[among] for among in pd.Series(people).groupby(people).indices.values()):
        # The one column is quick to look at, and clears nearly everyone.
        values = np.unique(numbers[own], return_inverse=True)[1]
        if values.max() < _FEWEST_VALUES or not (
            _all_repeat(values) or (rt and _repeated_stretches(values, values).any())
        ):
            continue
        whole = pd.factorize(pd.util.hash_pandas_object(compared.iloc[own], index=False))[0]
        again = _repeated_stretches(whole, values) & bool(rt)
        if len(copies := own[pd.Series(whole).duplicated().to_numpy() if _all_repeat(whole) else again]):
            who = f" of participant '{columns.labels(participant)[own[0]]}'" if participant else ""
            raise InputError(
                f"{columns.name}: {counted(len(copies), 'row')}{who} repeat earlier ones in every column (the first "
                f"is {columns.place_of(int(copies[0]))}), so those trials would count twice. Remove the copies."
            )


def _all_repeat(codes: NDArray[np.intp]) -> bool:
    """Whether every code stands twice, or every one three times, and so on."""
    counts = np.bincount(codes)
    return bool(len(counts) >= _STRETCH and np.gcd.reduce(counts) > 1)


def _repeated_stretches(codes: NDArray[np.intp], values: NDArray[np.intp]) -> Mask:
    """The codes of every stretch that came before. A stretch of like `values`, such as timeouts, does not count."""
    repeated = np.zeros(len(codes), dtype=bool)
    if len(codes) >= 2 * _STRETCH:
        weights = np.cumprod(np.full(_STRETCH, 1_000_003, dtype=np.uint64))
        hashes = pd.Series(sliding_window_view(codes.astype(np.uint64), _STRETCH) @ weights)
        for start in np.flatnonzero(hashes.duplicated()):
            stretch = slice(start, start + _STRETCH)
            repeated[stretch] |= len(set(values[stretch])) >= _FEWEST_VALUES
    return repeated
