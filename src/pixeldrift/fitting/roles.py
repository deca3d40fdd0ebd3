"""The evidence of a frozen encoder, which is built from each response's role in the stimulus.

A readout with free weights for each response would have to learn from a few hundred trials that every target
acts alike. Here the network first names the target and the distractor, which takes no human trials. Behaviour
then only has to say how much each role adds to a drift, and how the rest of the image changes that.
"""

from collections.abc import Collection

import torch
from torch import Tensor

from pixeldrift.fitting.tensors import TrialTensors

NAMED = 2
"""The readout's first outputs for each response: the log odds that it is the target, and that it is the distractor."""

FITTED = 3
"""Then, for each channel: the change to the target, the change to the others, and that to this response alone."""


def roles(outputs: Tensor, trials: TrialTensors, labels: Collection[str], told: bool) -> tuple[Tensor, Tensor]:
    """Each response's chance (trials, K) of being the target, and the distractor. Both are 0 without that label."""
    target, distractor = (trials.match, trials.distractor) if told else outputs[..., :NAMED].softmax(1).unbind(-1)
    return target * ("target" in labels), distractor * ("distractor" in labels)


def role_evidence(outputs: Tensor, trials: TrialTensors, labels: Collection[str], told: bool) -> Tensor:
    """(trials, K, channels x ROLE_LOADINGS), from the readout's outputs (trials, K, NAMED + channels x FITTED)."""
    target, distractor = roles(outputs, trials, labels, told)
    rival = distractor * (1 - target)
    named = torch.stack([target, rival, target * rival.sum(1, keepdim=True)], -1)
    fitted = outputs[..., NAMED:].unflatten(-1, (-1, FITTED))
    reach = torch.stack([target, 1 - target, torch.ones_like(target)], -1)
    return torch.cat([named[:, :, None].expand(-1, -1, fitted.shape[2], -1), fitted * reach[:, :, None]], -1).flatten(2)
