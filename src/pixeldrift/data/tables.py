"""Reads and writes tables as text, so that every cell comes back as the user wrote it."""

import csv
import io
from pathlib import Path

import pandas as pd

from pixeldrift.errors import InputError, listing

LARGEST_FILE = 1_000_000_000  # bytes

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# A spreadsheet runs a cell that starts like this as a formula, unless it is a plain number.
_FORMULA = rf"(?s:(?!{_NUMBER}$)'*(?:[=+@-].|[\t\r]).*)"


def read_table(path: Path) -> pd.DataFrame:
    """Read a UTF-8 table separated by commas, semicolons or tabs. Cells are text; empty rows are dropped."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: is larger than the limit of 1 GB. Remove unused columns or split it.")
        text = path.read_text(encoding="utf-8-sig").lstrip("\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    if not text.strip():
        raise InputError(f"{path}: is empty.")
    header = text.partition("\n")[0]
    try:
        separator = csv.Sniffer().sniff(header[:10_000], ",;\t|").delimiter
    except csv.Error:
        separator = ","  # one column
    try:
        cells = pd.read_csv(io.StringIO(text), sep=separator, header=None, dtype=str, na_filter=False)
    except pd.errors.ParserError as error:
        raise InputError(
            f"{path}: its rows do not match its first line, {listing([header])} ({str(error).strip()}). "
            "The first line must name the columns, and a cell that holds the separator needs quotes."
        ) from error
    cells = cells.apply(lambda column: _rewrite(column.fillna(""), "'" + _FORMULA, prefix="", skip=1))
    filled = cells.apply(lambda column: column.str.strip() != "")
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if cells.empty:
        raise InputError(f"{path}: is empty.")
    names = [name.strip() or f"column_{place + 1}" for place, name in enumerate(cells.iloc[0])]
    return pd.DataFrame(cells.iloc[1:].set_axis(names, axis=1).reset_index(drop=True))


def _rewrite(column: pd.Series, pattern: str, prefix: str, skip: int) -> pd.Series:
    distinct = pd.Series(column.unique(), dtype=object)
    matches = distinct[distinct.str.fullmatch(pattern).astype(bool)]
    return column.mask(column.isin(matches), prefix + column.str[skip:]) if len(matches) else column


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file. Text that a spreadsheet would run gains an apostrophe, which `read_table` removes."""

    def inert(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column
        return _rewrite(column.astype(str).where(column.notna(), ""), _FORMULA, prefix="'", skip=0)

    safe = pd.DataFrame({place: inert(table.iloc[:, place]) for place in range(table.shape[1])})
    header = inert(pd.Series(table.columns, dtype=object)).tolist()
    safe.to_csv(path, index=False, header=header, lineterminator="\n", encoding="utf-8")


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """Turn text columns that hold only numbers into numbers. Codes such as `007` stay text."""

    def convert(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column) or not pd.api.types.is_string_dtype(column):
            return column
        distinct = pd.Series(column.dropna().unique(), dtype=object)
        if len(distinct) == 0 or not distinct.str.fullmatch(rf"|(?!0\d|\+|\d{{16}}){_NUMBER}").all():
            return column
        if distinct.str.fullmatch(r"-?\d{1,15}").all() and column.notna().all():
            return column.astype("int64")
        return column if (distinct == "").all() else column.mask(column == "").astype(float)

    return pd.DataFrame({name: convert(table[name]) for name in table.columns})


def beside(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """A table with more columns. One of its own with the same name, other than `split`, becomes `input_<name>`."""
    table = table.drop(columns=added.columns.intersection(["split"]), errors="ignore")
    for name in added.columns.intersection(table.columns):
        spare = name
        while spare in table:
            spare = f"input_{spare}"
        table = table.rename(columns={name: spare})
    return pd.concat([table, added], axis=1)


def apart(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Undo `beside` for a run's table: the user's own columns, and the added ones, which start at `split`."""
    added = table.loc[:, "split":]
    own = table.drop(columns=added.columns)
    return own.rename(columns={f"input_{name}": name for name in added.columns[1:]}), added
