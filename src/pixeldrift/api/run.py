"""A fitted model: its results, its predictions, and its folder."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack, final

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from pixeldrift.api.reading import MOST_ROWS, Images, Place, Table
from pixeldrift.api.rereading import read_for_run
from pixeldrift.data.options import Reading
from pixeldrift.data.tables import beside, typed, write_table
from pixeldrift.data.trials import Trials, column_for
from pixeldrift.encoders.inspect import layer_reader
from pixeldrift.errors import InputError
from pixeldrift.fitting import folder
from pixeldrift.fitting.devices import CPU, Feed, choose_device
from pixeldrift.fitting.diagnostics import Check, Verdict
from pixeldrift.fitting.model import Model
from pixeldrift.fitting.prediction import Prediction
from pixeldrift.fitting.settings import CUSTOM, Spec
from pixeldrift.fitting.tensors import tensors_of
from pixeldrift.progress import Progress


@final
@dataclass(frozen=True)
class Activations:
    """Each layer's (trials, units) activations, and the table whose rows they follow."""

    layers: dict[str, NDArray[np.float32]]
    trials: pd.DataFrame


@final
class Run:
    """The result of `fit` or `load`.

    Attributes:
        record: The contents of run.json: settings, data hashes and diagnostics.
        path: The folder that the run was last saved to or loaded from.
    """

    def __init__(
        self,
        model: Model,
        record: dict[str, Any],
        parameters: pd.DataFrame,
        trials: pd.DataFrame,
        report: Callable[[], str],
    ) -> None:
        self._model, self._parameters, self._trials, self._report = model, parameters, trials, report
        self.record = record
        self.path: Path | None = None

    def __repr__(self) -> str:
        spec = self._model.spec
        return f"<Run: {spec.encoder} encoder, {spec.decision}, {len(spec.windows)} fitted. {self.verdict.headline}>"

    @property
    def parameters(self) -> pd.DataFrame:
        """`participant, parameter, estimate, lower, upper`, with 90% intervals. `t0` is in seconds."""
        return typed(self._parameters)

    @property
    def trials(self) -> pd.DataFrame:
        """The fitted table, with the columns that `predict` adds."""
        return typed(self._trials)

    @property
    def verdict(self) -> Verdict:
        """Whether the fit can be trusted. Print it, or read its `status` and `checks`."""
        return Verdict([Check(**check) for check in self.record["diagnostics"]["checks"]])

    @cached_property
    def report(self) -> str:
        """The report, as one self-contained HTML page."""
        return self._report()

    def save(self, path: Place, *, overwrite: bool = False) -> None:
        """Write the run folder. A finished run that is already there is replaced only with `overwrite`."""
        with folder.claim(Path(path), overwrite) as work:
            self._write(Path(path), work)

    def _write(self, path: Path, work: Path) -> None:
        folder.write_run(
            path, work, folder.Contents(self.record, self._model.weights(), self._parameters, self._trials, self.report)
        )
        self.path = path

    def predict(
        self,
        trials: Trials | Table,
        images: Images | None = None,
        *,
        out: Place | None = None,
        device: str = "auto",
        quiet: bool = False,
        **reading: Unpack[Reading],
    ) -> pd.DataFrame:
        """The table with `split`, `reason`, `log_lik` (density per second), `drift_<response>` and `p_<response>`.

        The table is read as the fitted one was, unless `reading` says otherwise, and needs no responses.
        `images` replaces the recorded image folder. `out` is a CSV file to write as well.
        """
        self._check_destination(out, trials)
        read = read_for_run(self.record, self._model.spec, trials, images, reading)
        table = beside(read.columns.table, self._prediction(read, device, quiet).columns(read.frame))
        return _deliver(table, out)

    def simulate(
        self,
        trials: Trials | Table,
        images: Images | None = None,
        *,
        repeats: int = 1,
        seed: int = 0,
        out: Place | None = None,
        device: str = "auto",
        quiet: bool = False,
        **reading: Unpack[Reading],
    ) -> pd.DataFrame:
        """The table's rows with a simulated `rt` (seconds, inside the run's window) and `response`.

        These replace the columns that held the real ones. With `repeats`, whole copies of the table follow
        each other, numbered in `repeat`. The other arguments are those of `predict`.
        """
        self._check_destination(out, trials)
        read = read_for_run(self.record, self._model.spec, trials, images, reading)
        if not 1 <= repeats <= 4 * MOST_ROWS / len(read):
            raise InputError(f"--repeats must be 1 or more, and give at most {4 * MOST_ROWS:,} rows.")
        prediction = self._prediction(read, device, quiet)
        drawn = prediction.simulate(repeats, seed)
        drawn.index += len(read) * np.arange(repeats).repeat(len(prediction.rows))
        real = {column_for(read.columns, read.options, role) for role in ("rt", "response")} | {"rt", "response"}
        real.add(read.options.correct and read.columns.require(read.options.correct))
        table = pd.concat(
            [read.columns.table.drop(columns=list(real - {None}), errors="ignore")] * repeats, ignore_index=True
        )
        if repeats > 1:
            table = beside(table, pd.DataFrame({"repeat": np.arange(1, repeats + 1).repeat(len(read))}))
        return _deliver(table.join(drawn), out)

    def activations(
        self, trials: Trials | Table, images: Images | None = None, *, device: str = "auto", **reading: Unpack[Reading]
    ) -> Activations:
        """Each layer's activity after its nonlinearity, as each channel's maximum over space.

        There is one row for each row of the table that shows a stimulus. The arguments are those of `predict`.
        """
        network = self._model.network
        if network is None:
            raise InputError("This run has no encoder, so it has no activations.")
        read = read_for_run(self.record, self._model.spec, trials, images, reading)
        feed = Feed.of(read.stimuli, self._model.spec.canvas, choose_device(device), Progress(), resident=False)
        assert feed is not None
        assert read.stimuli is not None
        layers = layer_reader(network.encoder, feed.device)
        parts = [layers(batch) for batch in feed.inputs(np.arange(len(feed.store)), network.chunk(feed.device))]
        rows = np.flatnonzero(read.stimuli.index >= 0)
        values = {
            name: torch.cat([part[name] for part in parts]).numpy()[read.stimuli.index[rows]] for name in parts[0]
        }
        return Activations(values, typed(beside(read.columns.table, read.frame[["split", "reason"]])).iloc[rows])

    def _prediction(self, trials: Trials, device: str, quiet: bool) -> Prediction:
        progress, chosen = Progress(quiet), choose_device(device)
        tensors = tensors_of(trials, self._model.spec)
        feed = Feed.of(trials.stimuli, self._model.spec.canvas, chosen, progress, resident=False)
        self._model.place(chosen)
        try:
            return Prediction.of(self._model, tensors, feed, progress)
        finally:
            self._model.place(CPU)

    def _check_destination(self, out: Place | None, source: Trials | Table) -> None:
        if out is None:
            return
        name = source.columns.name if isinstance(source, Trials) else source
        inputs = [Path(name)] if isinstance(name, str | os.PathLike) else []
        target = Path(out).resolve()
        in_a_run = target.name in folder.FILES and target.with_name("run.json").is_file()
        if target.is_dir() or in_a_run or target in [path.resolve() for path in inputs]:
            raise InputError(f"{out}: is a folder, the input table or part of a run. Choose another --out.")


def _deliver(table: pd.DataFrame, out: Place | None) -> pd.DataFrame:
    if out is not None:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        write_table(table, Path(out))
    return typed(table)


def load(path: Place, encoder: nn.Module | None = None) -> Run:
    """Open a run folder. If it was fitted with your own `encoder`, pass a module of the same architecture."""
    contents = folder.read_run(Path(path))
    spec = Spec.from_json(contents.record["model"])
    if (spec.encoder == CUSTOM) != (encoder is not None):
        fix = "In Python, pass it again: pixeldrift.load(path, encoder=module)." if encoder is None else "Pass none."
        raise InputError(f"{path}: was fitted with the {spec.encoder} encoder. {fix}")
    with torch.random.fork_rng(devices=[]):
        model = Model(spec, encoder)
    try:
        model.load_state_dict(contents.weights)
    except RuntimeError as error:
        raise InputError(f"{path}: its weights do not fit this encoder. {' '.join(str(error).split())}") from error
    model.place(CPU)
    run = Run(model, contents.record, contents.parameters, contents.trials, lambda: contents.report)
    run.path = Path(path)
    return run


def predict(run: Run | Place, trials: Trials | Table, **options: Any) -> pd.DataFrame:
    """`Run.predict`, for a run or its folder."""
    return (run if isinstance(run, Run) else load(run)).predict(trials, **options)


def simulate(run: Run | Place, trials: Trials | Table, **options: Any) -> pd.DataFrame:
    """`Run.simulate`, for a run or its folder."""
    return (run if isinstance(run, Run) else load(run)).simulate(trials, **options)
