"""Fits the outputs that name an image's target and its distractor. No response or RT plays a part."""

from dataclasses import dataclass
from typing import final

import numpy as np
import torch
from torch import Tensor

from pixeldrift.model.columns import CERTAIN
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.progress import Progress
from pixeldrift.training.frozen.logit import fit_logit
from pixeldrift.training.frozen.ridge import Averages, Kernel, Ridge, feature_scales
from pixeldrift.training.network import Network
from pixeldrift.training.pretraining import Labelled

MOST_EXAMPLES = 4000


def _classes(trials: TrialTensors, label: str) -> Tensor:
    """(trials, K + 1): 1 at each trial's class. The last class is to have no distractor, and no target is in it."""
    own = trials.match if label == "target" else trials.distractor
    own = own * (own.amax(1, keepdim=True) == 1)
    return torch.cat([own, (1 - own.sum(1, keepdim=True)) * (label != "target")], 1)


def _against_the_last(found: Ridge) -> Ridge:
    return Ridge(*(own[..., :-1] - own[..., -1:] for own in (found.weights, found.offset, found.left_out)))


def name_by_ridge(kernel: Kernel, trials: TrialTensors, label: str) -> Ridge | None:
    """The log odds of a label, learned from the trials' own images. None if the features cannot tell it."""
    classes = _classes(trials, label)
    found = kernel.fit(Averages.of(trials.image, classes, classes.sum(1, keepdim=True)))
    if found is None:
        return None
    occurs = classes.any(0)
    logit = fit_logit(found.left_out[..., None], classes, occurs.expand_as(classes))
    return _against_the_last(found.times(logit.weights[0], logit.constants - CERTAIN * ~occurs))


@final
@dataclass(frozen=True)
class Examples:
    """Images with labels that teach an encoder the task, and its `outputs` for them."""

    labelled: TrialTensors
    outputs: Tensor

    @staticmethod
    def of(taught: Labelled, network: Network, progress: Progress) -> "Examples":
        labelled = taught.training[np.arange(min(len(taught.training), MOST_EXAMPLES))]
        return Examples(labelled, network.apply_to(taught.feed, labelled.image.numpy(), network.encode, progress))

    def name(self, label: str, features: Tensor, image: Tensor) -> Ridge:
        """The log odds of a label. The encoder's outputs are the first `features`, and `image` is each trial's row."""
        from sklearn.linear_model import LogisticRegression

        classes, width = _classes(self.labelled, label), self.outputs.shape[1]
        known, occurs = classes.any(1), classes.any(0).nonzero()[:, 0]
        centre, scale = self.outputs.mean(0).double(), feature_scales(self.outputs, [width]).double() * width**0.5
        weights = centre.new_zeros(features.shape[1], classes.shape[1])
        offset = torch.full_like(weights[0], -CERTAIN).index_fill_(0, occurs, 0)
        if len(occurs) > 1:
            inputs = ((self.outputs - centre) * scale)[known].numpy()
            fitted = LogisticRegression(max_iter=2000).fit(inputs, classes[known].argmax(1).numpy())
            own = occurs[-len(fitted.coef_) :]
            weights[:width, own] = torch.tensor(fitted.coef_).T * scale[:, None]
            offset[own] = torch.tensor(fitted.intercept_) - centre @ weights[:width, own]
        return _against_the_last(Ridge(weights, offset, features[image, :width].double() @ weights[:width] + offset))
