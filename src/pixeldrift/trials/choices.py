"""A trials table read for its choices alone. Response times and splits play no part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.errors import InputError, counted
from pixeldrift.io.columns import Columns, Labels, Mask
from pixeldrift.io.spelling import refuse_misspellings
from pixeldrift.io.tables import typed
from pixeldrift.trials.coding import code
from pixeldrift.trials.options import ReadOptions, column_for
from pixeldrift.trials.preparing import prepare
from pixeldrift.trials.responses import RIGHT, WRONG, require_choice, response_labels, stray_keys

USUAL_LEVELS = ("strength", "level", "coherence")


class ChoiceReading(TypedDict, total=False):
    """Keyword arguments of the functions that read choices. `read_trials` describes them."""

    encoding: str | None
    response: str | None
    participant: str | None
    target: str | None
    correct: str | None
    where: str | Sequence[str] | None
    response_map: str | Path | Sequence[str] | Mapping[Any, Any] | None


@final
@dataclass(frozen=True, eq=False)
class Choices:
    """Arrays have an entry for every row of the table.

    Attributes:
        responses, targets: Empty where the table has none.
        reason: Why a row is left out; empty for the rows that are used.
    """

    columns: Columns
    options: ReadOptions
    people: Labels
    responses: Labels
    targets: Labels
    reason: Labels

    @property
    def rows(self) -> Mask:
        return np.asarray(self.reason == "")

    def column(self, role: str) -> str | None:
        return column_for(self.columns, self.options, role)

    def without(self, rows: Mask, why: str) -> "Choices":
        fewer = replace(self, reason=np.where(rows & self.rows, why, self.reason))
        if not fewer.rows.any():
            raise InputError(f"{self.columns.name}: no row can be used. {fewer.left_out()}")
        return fewer

    def left_out(self) -> str:
        counts = pd.Series(self.reason[~self.rows]).value_counts()
        return f"Left out: {'; '.join(f'{why}: {count:,}' for why, count in counts.items())}." if len(counts) else ""

    def describe(self) -> str:
        return f"{self.rows.sum():,} of {counted(len(self.reason), 'row')} are used. {self.left_out()}".strip()

    def simulated(self) -> str:
        return marked_simulated(self.columns, self.rows)

    def labels(self) -> tuple[str, ...]:
        """The distinct responses, after checking that they describe a choice."""
        responses, targets = self.responses[self.rows], self.targets[self.rows]
        if set(responses) < set(targets):  # a biased observer may never give one of the answers
            responses = targets
        require_choice(self.columns.name, labels := response_labels(self.columns.name, responses, targets))
        return labels

    def flags(self, column: str, fix: str) -> NDArray[np.float64]:
        """A column of 1 and 0, or of words for them. NaN where it is empty."""
        codes, distinct = pd.factorize(self.columns.labels(column))
        meaning = {**dict.fromkeys(RIGHT, 1.0), **dict.fromkeys(WRONG, 0.0), "": np.nan}
        values = np.array([meaning.get(text.lower(), -1.0) for text in distinct])[codes]
        self.columns.refuse(column, self.rows & (values < 0), "is neither 1 nor 0", fix)
        return np.asarray(values)

    def keys(self, names: Sequence[str]) -> pd.DataFrame:
        """Columns to group the used rows by. They are numbers if that merges no labels, so that 10 sorts after 2."""
        keys = {}
        for name in map(self.columns.require, names):
            codes, distinct = pd.factorize(self.columns.labels(name)[self.rows])
            refuse_misspellings(self.columns, name, distinct)
            numbers = typed(pd.DataFrame({name: distinct}))[name]
            keys[name] = (numbers.to_numpy() if numbers.is_unique else distinct)[codes]
        return pd.DataFrame(keys, index=range(self.rows.sum()))


def marked_simulated(columns: Columns, rows: Mask | None = None) -> str:
    """What a page says if the table marks its trials as simulated, as `learning simulate` does."""
    marked = columns.find("simulated") and (columns.labels("simulated")[rows] == "1").any()
    return "The table marks its trials as simulated." if marked else ""


def read_choices(columns: Columns, reading: ChoiceReading) -> Choices:
    """Apply `--where` and `--response-map`, and leave out omissions and stray keys."""
    if unknown := reading.keys() - ChoiceReading.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
    columns, options = prepare(columns, ReadOptions.parse(reading), timed=False)
    coded = code(columns, options, timed=False)
    choices = Choices(columns, options, coded.people, coded.responses, coded.targets, coded.unselected)
    if choices.column("response"):
        choices = choices.without(~coded.answered, "omission")
        choices = choices.without(coded.responses == "", "key not in the response map")
        choices = choices.without(stray_keys(coded.responses, coded.targets, choices.rows), "stray key")
    elif participant := choices.column("participant"):
        columns.refuse(participant, choices.rows & (coded.people == ""), "is empty", "Fill it in for every trial.")
    return choices


def read_levels(choices: Choices, level: str | None) -> tuple[Choices, str, NDArray[np.float64]]:
    """The choices without the rows that have no level, the name of the column of levels, and its numbers."""
    columns = choices.columns
    usual = next(filter(None, map(columns.find, USUAL_LEVELS)), "level")
    name = columns.require(level or usual, "Name the column of stimulus levels with --level.")
    levels = columns.numbers(name, choices.rows)
    return choices.without(np.isnan(levels), "no level"), name, levels
