"""Finds a column by name and reads its cells as labels or numbers."""

import difflib
import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.errors import InputError, counted, listing

Labels = NDArray[np.object_]
"""One text per row; the empty text stands for a missing value."""

Mask = NDArray[np.bool_]

_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL"}
_WHOLE = re.compile(r"(-?\d+)\.0+")


def as_label(value: object) -> str:
    """A cell as a label. A whole number saved as 1.0, as columns with gaps often are, is the label 1."""
    text = str(value).strip()
    whole = _WHOLE.fullmatch(text)
    return "" if text in _MISSING else whole[1] if whole else text


@final
@dataclass(frozen=True)
class Columns:
    """A table, and the name by which messages refer to it."""

    name: str
    table: pd.DataFrame

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the table's contents."""
        return hashlib.sha256(self.table.to_csv(index=False, lineterminator="\n").encode()).hexdigest()

    def find(self, column: str) -> str | None:
        """The table's spelling of a column's name, whatever its letter case."""
        if column in self.table.columns:
            return column
        found = [name for name in self.table.columns if name.casefold() == column.casefold()]
        if len(found) > 1:
            raise InputError(f"{self.name}: columns {listing(found)} could each be '{column}'. Rename one.")
        return found[0] if found else None

    def require(self, column: str, fix: str = "") -> str:
        found = self.find(column)
        if found is None:
            names = list(self.table.columns)
            close = difflib.get_close_matches(column, names, n=1)
            hint = f"Did you mean '{close[0]}'?" if close else f"Its first line names {listing(names, 12)}."
            raise InputError(f"{self.name}: has no column '{column}'. {hint} {fix}".strip())
        return found

    def labels(self, column: str) -> Labels:
        codes, distinct = pd.factorize(self.table[self.require(column)])
        return np.array([*map(as_label, distinct), ""], dtype=object)[codes]

    def parse(self, column: str) -> tuple[NDArray[np.float64], Mask]:
        """A column's numbers (NaN where there is none), and which cells hold other text."""
        codes, distinct = pd.factorize(self.labels(column))
        texts = pd.Series(distinct, dtype=object)
        values = pd.to_numeric(texts.str.replace(",", ".", n=1), errors="coerce").to_numpy(float)
        unread = ~np.isfinite(values) & ~texts.isin(["", "None"]).to_numpy()
        with_comma = texts.str.contains(",").to_numpy(bool) & ~unread
        if with_comma.any() and texts[with_comma].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
            raise InputError(
                f"{self.name}: in '{column}', the comma in {listing(texts[with_comma], 2)} could mark decimals "
                "or thousands. Save the numbers without thousands separators and with decimal points."
            )
        return np.where(unread, np.nan, values)[codes], unread[codes]

    def numbers(self, column: str, rows: Mask) -> NDArray[np.float64]:
        """A column's numbers. Other text is an error in `rows`, and NaN elsewhere."""
        values, unread = self.parse(column)
        self.refuse(column, unread & rows, "is not a number", "Correct them, or leave them out with --where.")
        return values

    def refuse(self, column: str, bad: Mask, problem: str, fix: str) -> None:
        """Raise an error that names the column, the rows and the fix, if any row is bad."""
        if bad.any():
            values = [value for value in pd.unique(self.labels(column)[bad]) if value]
            examples = f": {listing(values, 3)}" if values else ""
            raise InputError(
                f"{self.name}: '{column}' {problem} in {counted(int(bad.sum()), 'row')} "
                f"(the first is data row {int(bad.argmax()) + 1}){examples}. {fix}"
            )
