"""Each trial's distracting response, from a column that only says whether it agreed with the target."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pixeldrift.io.columns import Columns, Labels, Mask
from pixeldrift.trials.options import ReadOptions, column_for

NAME_THE_DISTRACTOR = (
    "With --distractor, name a column that holds the distracting response, or 'congruent' and 'incongruent'."
)

_AGREES, _DIFFERS = {"congruent", "compatible"}, {"incongruent", "incompatible"}


def _words(columns: Columns, column: str) -> pd.Series | None:
    """A column in lower case, if it names congruency."""
    words = pd.Series(columns.labels(column), dtype=object).str.lower()
    return words if words.isin(_AGREES | _DIFFERS).any() else None


def distractor_column(columns: Columns, options: ReadOptions) -> str | None:
    """The column of distractors, or else `congruency`, if it holds those words."""
    if column := column_for(columns, options, "distractor"):
        return column
    column = columns.find("congruency")
    return column if column and _words(columns, column) is not None else None


def distractors(
    columns: Columns, options: ReadOptions, given: Labels, targets: Labels, responses: Sequence[str], rows: Mask
) -> Labels:
    """The `given` ones, unless the table names congruency and there are two responses. Any other word is neutral."""
    column = distractor_column(columns, options)
    words = _words(columns, column) if column else None
    if words is None or len(labels := sorted({*responses, *targets[rows]} - {""})) != 2 or words.isin(labels).any():
        return given
    other = np.where(targets == labels[0], labels[1], labels[0])
    found = np.select([targets == "", words.isin(_AGREES), words.isin(_DIFFERS)], ["", targets, other], "")
    return found.astype(object)
