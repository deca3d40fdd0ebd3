"""What one run and a cohort of runs have in common: their tables, and predicting and simulating."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from pixeldrift.analysis.verdict import Check, Verdict
from pixeldrift.errors import InputError, checks_keywords
from pixeldrift.io.columns import Columns
from pixeldrift.io.formats import MOST_ROWS
from pixeldrift.io.ownership import TableDestination
from pixeldrift.io.tables import apart, beside, typed
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.spec import POPULATION, Spec
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Images, Place, Table, refuse_overwriting
from pixeldrift.runs.predicting import FittedModel
from pixeldrift.runs.rereading import read_for_run
from pixeldrift.seeds import choose_seed
from pixeldrift.training.devices import choose_device
from pixeldrift.trials.options import Reading, column_for
from pixeldrift.trials.trials import Trials


class Fitted(ABC):
    """The result of `fit` or `load`.

    Attributes:
        record: The contents of run.json or cohort.json: settings, data hashes and diagnostics.
        path: The folder that it was last saved to or loaded from.
    """

    record: dict[str, Any]
    path: Path | None
    _parameters: pd.DataFrame
    _trials: pd.DataFrame
    _source: Trials | None

    @property
    def parameters(self) -> pd.DataFrame:
        """`participant, parameter, estimate, lower, upper`: posterior means and credible intervals. `t0` is in seconds.

        A participant is a number here if it is one in `trials`, so that the two tables merge.
        """
        table, people = typed(self._parameters), self._parameters["participant"] != POPULATION
        numbers = typed(self._parameters.loc[people, ["participant"]])["participant"]
        if people.all() or not pd.api.types.is_numeric_dtype(numbers):
            return table
        return table.assign(participant=numbers.astype(object).reindex(table.index, fill_value=POPULATION))

    @property
    def trials(self) -> pd.DataFrame:
        """The fitted table, with the columns that `predict` adds."""
        return typed(self._trials)

    @property
    def verdict(self) -> Verdict:
        """Whether the fit can be trusted. Print it, or read its `status` and `checks`."""
        return Verdict([Check(**check) for check in self.record["diagnostics"]["checks"]])

    @property
    @abstractmethod
    def report(self) -> str:
        """One self-contained HTML page. In a notebook, the fit shows it by itself."""

    def _repr_html_(self) -> str:
        from pixeldrift.report.page.document import framed

        return framed(self.report)

    @property
    @abstractmethod
    def _spec(self) -> Spec:
        """What a table must fit: the people, the labels and the canvas."""

    @abstractmethod
    def _require_population(self) -> None:
        """Raise an error unless the fit says how new people would differ."""

    def _stored(self) -> tuple[Trials, pd.DataFrame]:
        """The fitted table, read again without its stimuli, and the columns that the fit added to it."""
        table, added = apart(self._trials)
        columns = Columns(self.record["data"]["source"], table.assign(split=added["split"]))
        reading: Reading = {"hold_out": self.record["reading"].get("hold_out")}
        return read_for_run(self.record, replace(self._spec, canvas=None, samples=()), columns, None, reading), added

    def _read(
        self,
        trials: Trials | Table,
        images: Images | None,
        reading: Reading,
        population: bool,
        samples: Table | None = None,
    ) -> Trials:
        if population:
            self._require_population()
        return read_for_run(self.record, self._spec, trials, images, reading, population, samples)

    @abstractmethod
    def _predictions(
        self, trials: Trials, device: torch.device, progress: Progress, population: bool = False
    ) -> Iterator[tuple[NDArray[np.int64], FittedModel, Prediction]]:
        """Each model's rows of a table, the model, and its prediction for a table of those rows alone."""

    @checks_keywords
    def predict(
        self,
        trials: Trials | Table,
        images: Images | None = None,
        *,
        samples: Table | None = None,
        population: bool = False,
        out: Place | None = None,
        overwrite: bool = False,
        device: str = "auto",
        quiet: bool = False,
        **reading: Unpack[Reading],
    ) -> pd.DataFrame:
        """The table with `split`, `reason`, `log_lik`, `drift_<response>`, `p_<response>` and `mean_rt` (seconds).

        A row is predicted by the posterior means of its parameters, as `parameters` reports them. A `test` row is
        instead predicted by the fit that had not seen it. With `population`, each row is predicted for a new person.

        The table is read as the fitted one was, unless `reading` says otherwise, and needs no responses. For a run
        with an encoder, a folder or a list of image files stands for a table that only names them.
        `images` replaces the recorded image folder, and a run of `samples` needs those of any new table.
        `out` is a CSV file to write as well. It replaces this
        function's own earlier table, and any other file only with `overwrite`.
        """
        read = self._read(trials, images, reading, population, samples)
        destination = _destination(out, "predict", overwrite, read, reading)
        parts = [
            model.columns(prediction, read.frame.iloc[rows].reset_index(drop=True)).set_axis(rows)
            for rows, model, prediction in self._predictions(read, choose_device(device), Progress(quiet), population)
        ]
        return _deliver(beside(read.columns.table, gather(read, parts)), destination)

    @checks_keywords
    def simulate(
        self,
        trials: Trials | Table,
        images: Images | None = None,
        *,
        samples: Table | None = None,
        population: bool = False,
        repeats: int = 1,
        seed: int | None = None,
        out: Place | None = None,
        overwrite: bool = False,
        device: str = "auto",
        quiet: bool = False,
        **reading: Unpack[Reading],
    ) -> pd.DataFrame:
        """The table's rows with a simulated `rt` (seconds, inside the run's window) and `response`.

        These replace the columns that held the real ones. With `repeats`, whole copies of the table follow
        each other, numbered in `repeat`. Each copy takes one draw from the posterior and, with `population`, a new
        person for each of the table's. Without a `seed`, a fresh one is drawn and printed. The table's
        `attrs["seed"]` holds the one that was used. The other arguments are those of `predict`.
        """
        read = self._read(trials, images, reading, population, samples)
        destination = _destination(out, "simulate", overwrite, read, reading)
        if not 1 <= repeats <= 4 * MOST_ROWS / len(read):
            raise InputError(f"--repeats must be 1 or more, and give at most {4 * MOST_ROWS:,} rows.")
        seed = choose_seed(seed, Progress(quiet))
        parts, generator = [], torch.Generator().manual_seed(seed)
        for rows, _, prediction in self._predictions(read, choose_device(device), Progress(quiet), population):
            drawn = prediction.simulate(repeats, generator)
            parts.append(
                drawn.set_axis(rows[drawn.index] + len(read) * np.arange(repeats).repeat(len(prediction.rows)))
            )
        real = {column_for(read.columns, read.options, role) for role in ("rt", "response")} | {"rt", "response"}
        real.add(read.options.correct and read.columns.require(read.options.correct))
        table = pd.concat(
            [read.columns.table.drop(columns=list(real - {None}), errors="ignore")] * repeats, ignore_index=True
        )
        if repeats > 1:
            table = beside(table, pd.DataFrame({"repeat": np.arange(1, repeats + 1).repeat(len(read))}))
        drawn = pd.concat(parts)
        table = _deliver(table.join(drawn if self._spec.timed else drawn["response"]), destination)
        table.attrs["seed"] = seed
        return table


def _destination(
    out: Place | None, command: str, overwrite: bool, trials: Trials, reading: Reading
) -> TableDestination | None:
    if out is None:
        return None
    refuse_overwriting(Path(out), trials.columns, reading, trials.samples)
    destination = TableDestination(Path(out), command, overwrite)
    destination.check()
    return destination


def _deliver(table: pd.DataFrame, destination: TableDestination | None) -> pd.DataFrame:
    if destination is not None:
        destination.write(table)
    return typed(table)


def gather(trials: Trials, parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The added columns for a whole table, from those of the rows that have a model."""
    added = pd.concat(parts).reindex(trials.frame.index)
    reason = trials.frame["reason"].mask(trials.frame["reason"] == "", "participant was not fitted")
    return added.assign(split=added["split"].fillna("excluded"), reason=added["reason"].fillna(reason))
