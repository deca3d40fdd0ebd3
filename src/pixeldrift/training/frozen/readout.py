"""Fits the readout of a frozen encoder: to the stimuli's labels, to people's choices, and to what those leave over.

The model is fitted on predictions that leave out each trial, or all trials that are held out with it. So its columns
are as noisy as those of new trials, and its score on them is a held-out score.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from pixeldrift.decision.base import PULSE, centred
from pixeldrift.decision.observed import OMITTED
from pixeldrift.model.building import build_spec
from pixeldrift.model.columns import CHOICE_COLUMNS, FITTED, LABEL_COLUMNS, NAMING, columns_of
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.training.behaviour import Trainer
from pixeldrift.training.encoded import Encoded, Problem
from pixeldrift.training.frozen.logit import fit_logit
from pixeldrift.training.frozen.naming import Examples, name_by_ridge
from pixeldrift.training.frozen.ridge import Averages, Kernel, Ridge
from pixeldrift.training.network import Network
from pixeldrift.training.pretraining import Labelled
from pixeldrift.trials.trials import Trials

MOST_FEATURES = 200_000_000
"""Numbers in memory. Further stimuli are predicted, but the readout does not learn from them."""

_RAREST = 0.03  # added to each share of the responses before its logarithm is taken
_TAKES_THE_LEAD = 0.02  # nats a trial by which the lean must predict choices better than the labels, to come first
_SURE = 3.0  # the typical log odds of a distractor that is found from behaviour
_LEAST_GAIN = 5.0  # nats by which a column must predict choices better, to count


@final
@dataclass(frozen=True)
class Frozen:
    """`unnamed` is how much better, in nats a trial, the choices could be predicted if the true labels were known."""

    encoded: Encoded
    unnamed: float


def to_freeze(spec: Spec) -> Spec:
    """The spec from which to build a network for `fit_frozen`, which then chooses its columns."""
    assert spec.readout is not None
    return replace(spec, readout=replace(spec.readout, plain=0, columns=CHOICE_COLUMNS[:1], grids=True))


def fit_frozen(trainer: Trainer, network: Network, labels: Sequence[str], taught: Labelled | None) -> Frozen:
    """Fit a network's readout and the model's mode, without the test trials.

    The readout learns to name the `labels` from the images that `taught` the encoder, or else from the trials' own.
    """
    trials, feed, progress = trainer.trials, trainer.feed, trainer.progress
    table, fitted = trainer.table, trials.rows("train", "validation")
    image, shown = table.image.numpy(), table.described()
    widths = list(network.widths.values())
    learned = np.random.default_rng(0).permutation(np.unique(image[fitted]))[: MOST_FEATURES // sum(widths)]
    learned, rows = np.sort(learned), fitted[np.isin(image[fitted], learned)]
    own = replace(table[rows], image=torch.tensor(np.searchsorted(learned, image[rows])))
    with network.placed(feed.device):
        features = network.apply_to(feed, learned, network.features, progress)
        examples = taught and Examples.of(taught, network, progress)

    def problem() -> Problem:
        """The model with the columns so far."""
        settings = replace(trainer.settings, encoder=network.kind)
        return Problem(build_spec(trials, settings, trainer.spec.canvas, network.columns))

    with progress.task("Fitting the readout", None):
        kernel = Kernel(features, widths, _units(trials, rows, own.image), network.fine_grids)
        readout = _Outputs(network, own, trainer.spec.withheld)
        for label in labels:
            found = examples.name(label, features, own.image) if examples else name_by_ridge(kernel, own, label)
            if found is None:
                break
            readout.add_label(label, found)
        # Where the labels say most about the choices, the lean has to add to them and to all that RTs reveal.
        lean = readout.fit_lean(kernel)
        if lean and (not network.columns.labels or readout.gain(lean.left_out) > _TAKES_THE_LEAD * len(own)):
            readout.add_lean(lean, leading=True)
        if network.columns.pulse and "distractor" not in network.columns.labels:
            readout.add_pulse(kernel, problem())
        readout.add_the_rest(kernel, problem())
        if lean and "lean" not in network.columns.columns and readout.gain(lean.left_out) > _LEAST_GAIN:
            readout.add_lean(lean, leading=False)
    whole = problem()
    network.columns = whole.regression.spec.readout or network.columns
    others = np.setdiff1d(image[shown], learned)
    outputs = torch.zeros(image.max() + 1, *readout.left_out.shape[1:], dtype=torch.float64)
    outputs[learned] = network.read_out(features).detach()[..., :-1].double()
    with network.placed(feed.device):
        outputs[others] = network.apply_to(feed, others, network, progress)[..., :-1].double() if len(others) else 0
    evidence = columns_of(outputs[image[shown]], table[shown], network.columns)
    fitting = evidence.index_put((torch.tensor(np.searchsorted(shown, rows)),), readout.columns())
    with progress.task("Fitting without the test trials", None):
        mode = whole.mode(table[fitted], fitting[np.searchsorted(shown, fitted)]).point
    return Frozen(Encoded(whole, mode, whole.predict(mode, table, evidence), fitting, None, network), readout.unnamed())


def _units(trials: Trials, rows: NDArray[np.int64], image: Tensor) -> Tensor | None:
    """The unit with which each image is left out, so that leaving out is like the table's own split."""
    count, units = int(image.max()) + 1, trials.held_out_units()
    if units is not None:
        return image.new_zeros(count).index_put_((image,), torch.tensor(units[rows]))
    return torch.arange(count) if trials.share_of_new_images("validation") > 0.5 else None


@final
class _Outputs:
    """Writes a network's readout an output at a time, and adds those that help to its columns.

    `left_out` (trials, K, outputs) has each trial's outputs as the other trials predict them.
    """

    def __init__(self, network: Network, trials: TrialTensors, withheld: bool) -> None:
        self._network, self._trials, choices = network, trials, network.choices
        self._weights = network.readout.weight.detach().view(choices, -1, network.readout.in_features)
        self._offsets = network.readout.bias.detach().view(choices, -1)
        self.left_out = trials.rt.new_zeros(len(trials), choices, self._offsets.shape[1] - 1)
        decided = (trials.response != OMITTED) | withheld
        self._chosen = functional.one_hot(trials.response.clamp_min(0), choices).double() * decided[:, None]

    def columns(self) -> Tensor:
        """The columns so far, from the outputs that leave each trial out."""
        return columns_of(self.left_out, self._trials, self._network.columns)

    def _put(self, place: int, found: Ridge) -> None:
        self._weights[:, place], self._offsets[:, place] = found.weights.T, found.offset
        self.left_out[..., place] = found.left_out

    def _use(self, names: Sequence[str]) -> None:
        self._network.columns = replace(self._network.columns, columns=list(names))

    def add_label(self, label: str, found: Ridge) -> None:
        """The target comes first."""
        labels = [*self._network.columns.labels, label]
        self._put(len(labels) - 1, found)
        self._network.columns = replace(self._network.columns, labels=labels)
        self._use(LABEL_COLUMNS[: 1 if label == "target" else None])

    def fit_lean(self, kernel: Kernel) -> Ridge | None:
        """The log odds of each response, from the log shares of the responses that each image was given."""

        def log_shares(shares: Tensor, counts: Tensor) -> Tensor:
            return centred((shares + _RAREST).log(), (counts > 0) + 1e-12) * (counts > 0)

        counted = self._trials.offered * self._chosen.sum(1, keepdim=True)
        found = kernel.fit(Averages.of(self._trials.image, self._chosen, counted, log_shares))
        if found is None:
            return None
        logit = fit_logit(found.left_out[..., None], self._chosen, self._trials.offered)
        return found.times(logit.weights[0], logit.constants)

    def gain(self, *further: Tensor) -> float:
        """The nats by which some further columns (trials, K) improve on those so far, in predicting choices."""
        own = self.columns()[..., : self._network.columns.outputs]
        either_way = [own, -own[..., 1:]]  # all but the leading column may draw choices or repel them
        without, both = (
            fit_logit(torch.cat(columns, 2), self._chosen, self._trials.offered).log_lik
            for columns in (either_way, [*either_way, torch.stack(further, 2)])
        )
        return both - without

    def add_lean(self, lean: Ridge, leading: bool) -> None:
        readout = self._network.columns
        for channel in range(readout.channels):
            self._put(_place(channel, "lean"), lean)
        others = [name for name in readout.columns if name not in CHOICE_COLUMNS]
        self._use([*CHOICE_COLUMNS, *others] if leading else [*others, *CHOICE_COLUMNS])

    def add_pulse(self, kernel: Kernel, problem: Problem) -> None:
        """With no labels for it, the distractor is the response towards which a pulse would raise the likelihood."""
        slopes = problem.slopes_by_predictor(self._trials, self.columns())[PULSE]
        if found := kernel.fit(Averages.of(self._trials.image, slopes)):
            self._put(NAMING - 1, found.times(_SURE / found.left_out.std()))

    def add_the_rest(self, kernel: Kernel, problem: Problem) -> None:
        """Regress on the features the likelihood's slope along the leading response, and along the others.

        That is a Newton step from the mode of the columns so far, and it is how RTs teach the readout.
        """
        trials, readout, evidence = self._trials, self._network.columns, self.columns()
        model, leads, used = problem.regression.spec.model, evidence[..., 0], set()
        slopes = problem.slopes_by_predictor(trials, evidence)
        directions = {"ease": leads} | ({} if model.relative else {"competition": 1 - leads})
        for channel, predictor in enumerate(["drift", *model.starts][: readout.channels]):
            for name, direction in directions.items():
                score = (slopes[predictor] * direction).sum(1, keepdim=True)
                information = float(score.square().mean())
                if information > 1e-9 and (found := kernel.fit(Averages.of(trials.image, score / information))):
                    self._put(_place(channel, name), found)
                    used.add(name)
        self._use([*readout.columns, *(name for name in directions if name in used)])

    def unnamed(self) -> float:
        """See `Frozen`."""
        gain = self.gain(self._trials.match, self._trials.distractor)
        return gain / len(self._trials) if gain > _LEAST_GAIN else 0.0


def _place(channel: int, name: str) -> int:
    return NAMING + len(FITTED) * channel + FITTED.index(name)
