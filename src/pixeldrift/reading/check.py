"""Shows how a table is understood, without fitting it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Unpack, final

import pandas as pd

from pixeldrift.errors import checks_keywords, counted, listing
from pixeldrift.io.ownership import TableDestination
from pixeldrift.io.tables import beside, typed
from pixeldrift.reading.read import Images, Place, Table, read_trials, refuse_overwriting
from pixeldrift.stimuli.movies import Movies
from pixeldrift.trials.accuracy import correctness
from pixeldrift.trials.exports import recognise
from pixeldrift.trials.options import Reading, column_for
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials

_ROLES = {name: name for name in ("participant", "rt", "response", "target", "image")} | {"flanker": "distractor"}
_MOST_PEOPLE = 20


@checks_keywords
def check(
    trials: Table,
    images: Images | None = None,
    *,
    samples: Table | None = None,
    out: Place | None = None,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> "Checked":
    """Read a table as `fit` would. Print the result to see how it was understood and what would be excluded.

    Args:
        trials, images, samples, reading: As for `read_trials`.
        out: A CSV file for the table as understood, with standard column names and RTs in seconds.
        overwrite: Whether `out` may replace a file other than this function's own earlier table.
    """
    checked = Checked(read_trials(trials, images, samples=samples, **reading))
    if not checked.trials.labels:
        checked.trials.columns.require("response", "Name the column of choices with --response, or use --correct.")
    if out is not None:
        refuse_overwriting(Path(out), checked.trials.columns, reading, checked.trials.samples)
        TableDestination(Path(out), "check", overwrite).write(checked._table)
    return checked


@final
@dataclass(frozen=True, repr=False, eq=False)
class Checked:
    """The result of `check`. `trials` is ready to fit."""

    trials: Trials

    @property
    def table(self) -> pd.DataFrame:
        """Every row, with the standard columns, `split` and `reason`, and then the table's other columns."""
        return typed(self._table)

    @cached_property
    def _table(self) -> pd.DataFrame:
        columns, frame = self.trials.columns, self.trials.frame
        sources = self._sources()
        if "image" in sources:
            frame = frame.assign(image=columns.labels(sources["image"]))
        # What the other rows hold, such as the key that ended the instructions, is no response.
        frame = frame.assign(rt=frame["rt"].where(frame["shown"]), response=frame["response"].where(frame["shown"], ""))
        standard = frame[
            [name for name in _ROLES if name in {"participant", "response", *sources}] + ["split", "reason"]
        ]
        unchanged = [name for name, source in sources.items() if name == source and self._unchanged(standard[name])]
        whole = beside(columns.table.drop(columns=unchanged), standard)
        return whole[[*standard.columns, *whole.columns.drop(standard.columns)]]

    def _unchanged(self, standard: pd.Series) -> bool:
        columns, name = self.trials.columns, str(standard.name)
        if name == "rt":
            numbers, text = columns.parse(name)
            return not text.any() and pd.Series(numbers).equals(standard)
        return bool((columns.labels(name) == standard.to_numpy()).all())

    def _sources(self) -> dict[str, str]:
        """The table's column for each standard one that it has."""
        found = {name: column_for(self.trials.columns, self.trials.options, role) for name, role in _ROLES.items()}
        return {name: column for name, column in found.items() if column}

    @cached_property
    def people(self) -> pd.DataFrame:
        """By person: `trials`, how many are `modelled`, and those trials' `median_rt` (seconds) and `accuracy`."""
        frame = self.trials.frame[self.trials.frame["shown"]]
        kept = frame["reason"] == ""
        right = correctness(frame)
        if self._go_no_go and (frame["target"] != "").any():
            right = (frame["omitted"] != (frame["target"] == self.trials.labels[0])).astype(float)
        right = right.where(kept)
        by_person = frame.assign(kept=kept, rt=frame["rt"].where(kept), right=right).groupby("participant", sort=False)
        people = by_person.agg(
            trials=("kept", "size"), modelled=("kept", "sum"), median_rt=("rt", "median"), accuracy=("right", "mean")
        )
        return people.dropna(axis=1, how="all").reset_index()

    @property
    def _go_no_go(self) -> bool:
        return len(self.trials.labels) == 1 and bool(self.trials.options.deadline)

    def __repr__(self) -> str:
        return "\n\n".join([self._files(), self._columns(), self._rows(), self._people()])

    def _files(self) -> str:
        columns, sources = self.trials.columns, self.trials.columns.sources
        export = recognise(columns)
        text = f"{columns.name}: {counted(len(self.trials), 'row')}"
        text += f" in {len(sources):,} files" if len(sources) > 1 else ""
        lines = [text + (f", in the layout of {export.name}." if export else ".")]
        for note, count in Counter(note for source in sources for note in source.notes).items():
            lines.append(f"  {note}" + (f" ({counted(count, 'file')})" if len(sources) > 1 else ""))
        if empty := [source.path.name for source in sources if not source.rows]:
            lines.append(f"  no rows in {listing(empty)}")
        return "\n".join(lines)

    def _columns(self) -> str:
        trials, options = self.trials, self.trials.options
        kept, sources = trials.frame[trials.frame["reason"] == ""], self._sources()
        origins = {name: f"'{sources[name]}'" if name in sources else "no column" for name in _ROLES}
        files = trials.columns.sources
        for name, origin in [("participant", "the files"), ("target", "the scores"), ("response", "the RTs' signs")]:
            if files and name in sources and not any(sources[name] in file.columns for file in files):
                origins[name] = f"from {origin}"
        if options.correct:
            origins["response"] = f"rebuilt from '{options.correct}'"
        elif options.response_map:
            origins["response"] += ", through --response-map"
        if "rt" in sources:
            origins["rt"] += ", in milliseconds" if options.rt_unit == "ms" else ", in seconds"
        for name in ("response", "target", "flanker"):
            counts = kept[name][kept[name] != ""].value_counts().sort_index()
            origins[name] += ": " * bool(len(counts)) + _tally(counts)
        if options.offered:
            origins["offered"] = f"'{options.offered}': {_tally(kept['offered'].map(' or '.join).value_counts())}"
        if trials.stimuli is not None:
            drawn = f"drawn by --task {options.task}" if options.task else origins["image"]
            origins["image"] = f"{drawn}: {len(trials.stimuli):,} different"
            if isinstance(trials.stimuli, Movies):
                origins["image"] += (
                    f" movies of up to {trials.stimuli.lengths.max()} frames. {trials.stimuli.description}"
                )
            else:
                origins["image"] += f", up to {trials.stimuli.extent} pixels across"
        elif "image" in sources:
            origins["image"] += ", not checked without --images"
        return "\n".join(f"{name:<13}{origin}" for name, origin in origins.items())

    def _rows(self) -> str:
        splits = self.trials.frame["split"].value_counts().reindex(SPLITS, fill_value=0)
        lone = ""
        if self._go_no_go:
            lone = "\nWith one response and a deadline, this is go/no-go. Accuracy counts the withheld trials too."
        elif len(self.trials.labels) < 2:
            lone = "\nA fit needs two or more different responses, or for go/no-go, --deadline."
        whole = ""
        if self.trials.options.holds_out_images:
            units = self.trials.frame.groupby("split")["unit"].nunique().reindex(SPLITS, fill_value=0)
            column = self.trials.options.held_out_column
            whole = (f" Groups of '{column}'" if column else " Images") + f": {_tally(units)}."
        return f"{self.trials.describe()}\nSplits: {_tally(splits)}.{whole}{lone}"

    def _people(self) -> str:
        people, heading = self.people, ""
        if len(people) > _MOST_PEOPLE:
            measure, words = ("accuracy", "lowest accuracy") if "accuracy" in people else ("modelled", "fewest trials")
            heading = f"The {_MOST_PEOPLE // 2} of {len(people):,} people with the {words}:\n"
            people = people.sort_values(measure, na_position="first", kind="stable").head(_MOST_PEOPLE // 2)
        return heading + people.to_string(index=False, na_rep="", float_format="{:.3f}".format)


def _tally(counts: pd.Series, most: int = 8) -> str:
    text = ", ".join(f"{label} ({count:,})" for label, count in counts.head(most).items())
    return text + (f" and {len(counts) - most:,} more" if len(counts) > most else "")
