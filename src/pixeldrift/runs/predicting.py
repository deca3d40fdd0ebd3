"""A fitted model, as it is stored and applied to tables."""

from dataclasses import dataclass, replace
from typing import final

import pandas as pd
import torch
from torch import Tensor, nn

from pixeldrift.model.draws import Draws
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.regression import Regression
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import tensors_of
from pixeldrift.progress import Progress
from pixeldrift.training.courses import with_frames
from pixeldrift.training.devices import AnyFeed
from pixeldrift.training.frames import FrameFeed
from pixeldrift.training.network import Network, weights_of
from pixeldrift.trials.trials import Trials


@final
@dataclass(frozen=True)
class FittedModel:
    """`posterior` is given all modelled trials.

    `held_out` is the one point, fitted without test trials, that scores them.
    """

    spec: Spec
    network: Network | None
    posterior: Draws
    held_out: Draws

    def tensors(self) -> dict[str, Tensor]:
        """What a run folder keeps of it."""
        network = weights_of(self.network) if self.network else {}
        parts = {"network": network, "posterior": self.posterior.tensors(), "held_out": self.held_out.tensors()}
        return {f"{part}.{name}": value for part, own in parts.items() for name, value in own.items()}

    @staticmethod
    def from_tensors(spec: Spec, tensors: dict[str, Tensor], encoder: nn.Module | None) -> "FittedModel":
        """Raises a RuntimeError if the weights do not fit the encoder."""

        def part(name: str) -> dict[str, Tensor]:
            return {key.removeprefix(f"{name}."): value for key, value in tensors.items() if key.startswith(f"{name}.")}

        network = None
        if spec.canvas:
            with torch.random.fork_rng(devices=[]):
                network = Network(spec, encoder)
            network.load_state_dict(part("network"))
            network.place()
        return FittedModel(spec, network, Draws.from_tensors(part("posterior")), Draws.from_tensors(part("held_out")))

    def predict(self, trials: Trials, feed: AnyFeed | None, progress: Progress, population: bool = False) -> Prediction:
        """Every row that describes a trial, by the posterior. For the `population`, the table's people are new ones."""
        table = tensors_of(trials, replace(self.spec, windows=trials.windows) if population else self.spec)
        rows, evidence = table.described(), None
        if self.network and isinstance(feed, FrameFeed) and self.spec.frames:
            table = with_frames(trials, self.spec, table, self.network, feed, progress)
        elif self.network and feed:
            with (
                self.network.placed(feed.device),
                progress.task("Encoding images", len(table.image[rows].unique())) as advance,
            ):
                evidence = self.network.evidence(feed, table[rows], advance=advance)
        regression = Regression(replace(self.spec, offered=trials.options.offered is not None))
        return Prediction(regression, self.posterior, rows, table[rows], evidence, population)

    def columns(self, prediction: Prediction, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns that a run adds to a `Trials.frame`.

        A test trial is predicted by the fit that has not seen it.
        """
        test = (frame["split"].to_numpy()[prediction.rows] == "test") & (not prediction.population)
        parts = [
            replace(prediction.at(own.nonzero()[0]), draws=draws).columns(frame)
            for own, draws in [(test, self.held_out), (~test, self.posterior)]
            if own.any()
        ]
        return frame[["split", "reason"]].join(pd.concat(parts)) if parts else frame[["split", "reason"]]
