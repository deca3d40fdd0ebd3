"""A fitted model and its folder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, final

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from pixeldrift.errors import InputError, checks_keywords
from pixeldrift.io.columns import Columns
from pixeldrift.io.tables import apart, beside, typed
from pixeldrift.model.describing import Model
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.settings import CUSTOM, Settings, check_choice
from pixeldrift.model.spec import Spec
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Images, Place, Table
from pixeldrift.runs.fitted import Fitted
from pixeldrift.runs.predicting import FittedModel
from pixeldrift.runs.rereading import read_for_run
from pixeldrift.runs.storage import folder, format_1
from pixeldrift.runs.summary import draw_names
from pixeldrift.training.devices import choose_device, feed_for
from pixeldrift.trials.options import Reading
from pixeldrift.trials.trials import Trials

if TYPE_CHECKING:
    from xarray import DataTree


@final
@dataclass(frozen=True)
class Activations:
    """Each layer's (trials, units) activations, and the table whose rows they follow."""

    layers: dict[str, NDArray[np.float32]]
    trials: pd.DataFrame

    def for_rsatoolbox(self, layer: str) -> dict[str, Any]:
        """The arguments of `rsatoolbox.data.Dataset` for one layer, with each column as a descriptor of the trials."""
        check_choice("layer", layer, self.layers)
        return {
            "measurements": self.layers[layer].astype(np.float64),
            "descriptors": {"layer": layer},
            "obs_descriptors": {name: np.array(self.trials[name].tolist()) for name in self.trials},
            "channel_descriptors": {"unit": np.arange(self.layers[layer].shape[1])},
        }


@final
class Run(Fitted):
    """One fitted model, of one person or of several who share an encoder."""

    def __init__(self, contents: folder.Contents, model: FittedModel, encoder: nn.Module | None) -> None:
        """`encoder` is the module that the user passed, as it was before training."""
        self._contents, self._model, self._parameters, self._trials = (
            contents,
            model,
            contents.parameters,
            contents.trials,
        )
        self.record, self.path, self._encoder = contents.record, None, encoder
        self._source: Trials | None = None  # with its stimuli, which no folder holds if they were arrays

    @staticmethod
    def _open(path: Path, encoder: nn.Module | None) -> "Run":
        contents = folder.read_run(path)
        stored, tensors = contents.record["model"], contents.weights
        spec, tensors = (
            format_1.migrate(stored, tensors)
            if contents.record["format_version"] == 1
            else (Spec.from_json(stored), tensors)
        )
        if (spec.encoder == CUSTOM) != (encoder is not None):
            fix = (
                "In Python, pass it again: pixeldrift.load(path, encoder=module)." if encoder is None else "Pass none."
            )
            raise InputError(f"{path}: was fitted with the {spec.encoder} encoder. {fix}")
        try:
            run = Run(contents, FittedModel.from_tensors(spec, tensors, encoder), encoder)
        except RuntimeError as error:
            raise InputError(f"{path}: its weights do not fit this encoder. {' '.join(str(error).split())}") from error
        run.path = path
        return run

    def __repr__(self) -> str:
        spec = self._model.spec
        return f"<Run: {spec.encoder} encoder, {spec.decision}, {len(spec.windows)} fitted. {self.verdict.headline}>"

    @property
    def model(self) -> Model:
        """The model that was fitted. Print it for its equations, links and priors."""
        self._require_draws()
        return Model(self._spec)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The fixed effects, and the SDs and correlations between people, on the link scale.

        The columns are `parameter, term, estimate, sd, lower, upper, p_positive, ess_bulk, ess_tail, r_hat`.
        """
        self._require_draws()
        return typed(self._contents.coefficients).astype({"ess_bulk": float, "ess_tail": float})

    @property
    def by_image(self) -> pd.DataFrame:
        """For each image, its test trials' `accuracy` and `mean_rt` (seconds), their SEs, and the model's predictions.

        Without targets, `share_<response>` stands in for accuracy. `pixeldrift.evaluate` does the same by condition.
        """
        if self._contents.by_image is None:
            raise InputError("This run has no table by image, which takes 20 different ones. Use pixeldrift.evaluate.")
        return typed(self._contents.by_image)

    @property
    def draws(self) -> pd.DataFrame:
        """Draws from the posterior, by `chain` and `draw`, so that any contrast is a subtraction.

        Each row of `parameters` is a column: `t0` for the population or a lone person, and `t0|ann` for one of a
        group. Each row of `coefficients` is one too, as `drift:stim[WL]` or `t0:sd(Intercept)`.
        """
        self._require_draws()
        parameters, coefficients, values = (
            self._parameters,
            self._contents.coefficients,
            self._contents.weights["draws"],
        )
        names = draw_names(parameters["participant"].tolist(), parameters["parameter"].tolist())
        chains = self.record["diagnostics"]["sampler"]["chains"]
        index = pd.MultiIndex.from_product([range(chains), range(len(values) // chains)], names=["chain", "draw"])
        return pd.DataFrame(
            values.double().numpy(), index, [*names, *(coefficients["parameter"] + ":" + coefficients["term"])]
        )

    def to_arviz(self) -> "DataTree":
        """`draws` as the `posterior` of a tree for ArviZ.

        People's values are `NAME|participant`, along that dimension.
        """
        from arviz_base import from_dict

        draws, people = self.draws, list(self._spec.windows)
        shape = *draws.index.to_frame().nunique(), -1
        names = dict.fromkeys(self._parameters["parameter"] if len(people) > 1 else ())
        own = {f"{name}|participant": [f"{name}|{person}" for person in people] for name in names}
        shared = draws.columns.difference([column for columns in own.values() for column in columns], sort=False)
        posterior = {name: draws[name].to_numpy().reshape(shape[:2]) for name in shared}
        posterior |= {name: draws.reindex(columns=columns).to_numpy().reshape(shape) for name, columns in own.items()}
        # In a tree's names, a slash would be a path.
        tree: DataTree = from_dict(
            {"posterior": {name.replace("/", "_"): values for name, values in posterior.items()}},
            coords={"participant": people},
            dims={name.replace("/", "_"): ["participant"] for name in own},
        )
        return tree

    def _require_draws(self) -> None:
        if "draws" not in self._contents.weights:
            raise InputError(
                f"{self.path}: is a run of format 1, which kept no draws or priors. Fit it again for those."
            )

    @property
    def report(self) -> str:
        """The report, as one self-contained HTML page."""
        return self._contents.report().page_in(self.path)

    @checks_keywords
    def save(self, path: Place, *, overwrite: bool = False) -> None:
        """Write the run folder. A finished run that is already there is replaced only with `overwrite`."""
        with folder.claim(Path(path), overwrite):
            self._write(Path(path))

    def _write(self, path: Path) -> None:
        folder.write_run(path, self._contents)
        self.path = path

    @checks_keywords
    def activations(
        self,
        trials: Trials | Table | None = None,
        images: Images | None = None,
        *,
        device: str = "auto",
        **reading: Unpack[Reading],
    ) -> Activations:
        """Each layer's activity after its nonlinearity, as each channel's maximum over space.

        There is one row for each row of the table that shows a stimulus. Without a table, the run's test
        trials are used. The other arguments are those of `predict`.
        """
        if self._model.network is None:
            raise InputError("This run has no encoder, so it has no activations.")
        if trials is None:
            trials, images = self._own_trials(images), None
            trials = trials.part(trials.rows(self.record["diagnostics"]["split"]))
        read = read_for_run(self.record, self._spec, trials, images, reading)
        feed = feed_for(read.stimuli, self._spec, choose_device(device), Progress())
        assert feed is not None
        assert read.stimuli is not None
        rows = np.flatnonzero(read.stimuli.index >= 0)
        layers = self._model.network.activations(feed, read.stimuli.index[rows])
        return Activations(layers, typed(beside(read.columns.table, read.frame[["split", "reason"]])).iloc[rows])

    def _own_trials(self, images: Images | None) -> Trials:
        """The fitted table, read again if need be. `images` relocates its image folder."""
        table, added = apart(self._trials)
        table = table.assign(split=added["split"])
        if self._source is not None and images is None:
            return replace(self._source, columns=Columns(self._source.columns.name, table))
        return read_for_run(self.record, self._spec, Columns(self.record["data"]["source"], table), images, {})

    @property
    def _settings(self) -> Settings:
        stored = self.record["settings"]
        return Settings(**{**stored, "reused": self._spec.canvas if stored["reused"] else None})

    @property
    def _spec(self) -> Spec:
        return self._model.spec

    def _require_population(self) -> None:
        self._require_draws()
        if len(self._spec.windows) < 2:
            raise InputError("--population needs a fit of two or more people, from whom it learns how people differ.")

    def _predictions(
        self, trials: Trials, device: torch.device, progress: Progress, population: bool = False
    ) -> Iterator[tuple[NDArray[np.int64], FittedModel, Prediction]]:
        feed = feed_for(trials.stimuli, self._spec, device, progress)
        yield np.arange(len(trials)), self._model, self._model.predict(trials, feed, progress, population)
