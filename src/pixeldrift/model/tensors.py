"""Trials as the tensors that a model reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.errors import InputError
from pixeldrift.io.columns import Mask
from pixeldrift.model.coding import target_labels, target_side
from pixeldrift.model.design import multiply
from pixeldrift.model.spec import IMAGE, Spec
from pixeldrift.model.variables import Floats
from pixeldrift.trials.offers import offer_mask
from pixeldrift.trials.trials import Trials


@final
@dataclass(frozen=True)
class TrialTensors:
    """Some trials, one to a row of each tensor.

    Attributes:
        person, image, response: Indices; -1 where there is none.
        rt, low, high: The RT and its window, in seconds. A trial with no RT has the window's end.
        values: (trials, variables): what each of the model's variables reads from the table.
        design: (trials, columns): the column of each coefficient that is not the encoder's.
        match: (trials, K): 1 at the target and 0 elsewhere, or with no target, equal for all on offer.
        distractor: (trials, K): 1 at the distractor's response, if there is one, and 0 elsewhere.
        offered: (trials, K): 1 at each response that the trial allows, and 0 elsewhere.
        samples: (trials, frames, 1 + columns): each frame's onset and its samples. With none, there are no frames.
    """

    person: Tensor
    image: Tensor
    response: Tensor
    rt: Tensor
    low: Tensor
    high: Tensor
    values: Tensor
    design: Tensor
    match: Tensor
    distractor: Tensor
    offered: Tensor
    samples: Tensor

    def __len__(self) -> int:
        return len(self.person)

    def _map(self, change: Callable[[Tensor], Tensor]) -> "TrialTensors":
        return TrialTensors(**{name: change(values) for name, values in vars(self).items()})

    def __getitem__(self, rows: Tensor | NDArray[np.int64]) -> "TrialTensors":
        rows = torch.as_tensor(rows, device=self.person.device)
        return self._map(lambda values: values[rows])

    def to(self, device: torch.device) -> "TrialTensors":
        return self._map(lambda values: values.to(device))

    def described(self) -> NDArray[np.int64]:
        """The rows for which a model has all that it needs to predict."""
        known = self.design.isfinite().all(-1) & self.offered.any(-1) & self.samples[:, :1].isfinite().all((1, 2))
        return np.flatnonzero((self.person >= 0) & (self.image >= 0) & known)


def tensors_of(trials: Trials, spec: Spec) -> TrialTensors:
    """Every row of a table, on the CPU."""
    frame = trials.frame

    def codes(column: str, values: list[str]) -> NDArray[np.intp]:
        return pd.Index(values, dtype=object).get_indexer(pd.Index(frame[column], dtype=object))

    person = np.where(frame["shown"], codes("participant", list(spec.windows)), -1)
    image = trials.stimuli.index if spec.canvas and trials.stimuli else np.zeros(len(frame), np.int64)
    low, high = np.array(list(spec.windows.values()))[person].T
    needed = (frame["reason"] == "").to_numpy()
    values = {name: variable.read(trials.columns, needed) for name, variable in spec.variables.items()}
    design = design_matrix(spec, values, target_side(frame["target"], spec.labels, spec.withheld))
    rt = np.where(frame["rt"].isna(), high, frame["rt"])
    read = np.array(list(values.values())).reshape(len(values), len(frame)).T
    arrays = (person, image, codes("response", list(spec.labels)), rt, low, high, read, design)
    parts = [*map(torch.tensor, arrays), *label_weights(frame, spec), torch.tensor(offers_for(trials, spec) * 1.0)]
    parts.append(torch.from_numpy(_samples(trials, spec)))
    return TrialTensors(*parts)


def _samples(trials: Trials, spec: Spec) -> Floats:
    if not spec.samples or trials.samples is None:
        return np.empty((len(trials), 0, 0))
    values = trials.samples.courses(list(spec.samples), max(high for _, high in spec.windows.values()))
    onsets = np.broadcast_to(trials.samples.frame * np.arange(values.shape[1])[:, None], (*values.shape[:2], 1))
    return np.concatenate([onsets, values], 2)


def offers_for(trials: Trials, spec: Spec) -> Mask:
    """(rows, K): the responses on offer. Raises an error if the decision model cannot take a modelled trial's."""
    offered, model = offer_mask(trials.frame, spec.labels), spec.model
    if (column := trials.options.offered) is None:
        return offered
    if spec.withheld or not model.takes_offers:
        kind = "A go/no-go model" if spec.withheld else f"--decision {spec.decision}"
        raise InputError(f"{kind} cannot limit the responses on offer. Leave --offered out.")
    if model.most_choices:
        unfit, fix = offered.sum(1) != model.most_choices, "Use --decision rdm or lba, or leave them out with --where."
        problem = f"does not offer the {model.most_choices} responses that --decision {spec.decision} takes"
        trials.columns.refuse(column, unfit & (trials.frame["reason"] == "").to_numpy(), problem, fix)
        offered[unfit] = False
    return offered


def design_matrix(spec: Spec, values: Mapping[str, Floats], side: Floats) -> Floats:
    """`TrialTensors.design`, from each variable's values and the `target_side`."""
    bases, rows = {name: variable.basis(values[name], side) for name, variable in spec.variables.items()}, len(side)
    columns = [
        (multiply(own.product, bases, rows) - sum(weight * multiply(less, bases, rows) for weight, less in own.less))
        / own.scale
        for own in spec.coefficients
        if own.role != IMAGE
    ]
    return np.array(columns).T


def label_weights(labels: pd.DataFrame, spec: Spec) -> tuple[Tensor, Tensor]:
    """`match` and `distractor` for a table with `target` and `flanker`."""
    target, flanker = (
        np.equal.outer(own.to_numpy(object), np.array(spec.labels, object))
        for own in (target_labels(labels["target"], spec.labels, spec.withheld), labels["flanker"])
    )
    offered = offer_mask(labels, spec.labels)
    match = np.where(target.any(1, keepdims=True), target, offered / offered.sum(1, keepdims=True).clip(1))
    return torch.tensor(match), torch.tensor(flanker * 1.0)
