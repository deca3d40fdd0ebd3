"""The columns that an encoder supplies to the model, from its readout's outputs.

A frozen encoder's readout with free weights for each response would have to learn from a few hundred trials that
every response acts alike. So it predicts a few things that mean the same for each, and the model weighs those:

- `target`, `distractor`, `conflict`: the chances that the image has this response as its target, as a distractor that
  differs from the target, and as a target that has such a distractor.
- `lean`, `favoured`, `plausible`: the log odds that people give this response, that chance, and its square root. The
  root lets a response that is seldom given lie below one that is never the first choice.
- `ease`, `competition`: what else in the image moves the drift of the leading response, and that of the others.
"""

import torch
from torch import Tensor
from torch.nn import functional

from pixeldrift.model.spec import Readout
from pixeldrift.model.tensors import TrialTensors

NAMING = 2
"""The readout's first outputs for each response: the log odds that it is the target, and that it is the distractor.

The second are against there being no distractor, as with a neutral flanker.
"""

FITTED = ("ease", "competition", "lean")
"""Then it has these outputs for each channel."""

LABEL_COLUMNS, CHOICE_COLUMNS = ("target", "distractor", "conflict"), ("favoured", "plausible", "lean")

CALIBRATING = ("leading", "if leading")
"""What a trained encoder adds to its outputs: the chance that a response leads, and that times the first output.

A network learns its drifts beside one value of b, A and t0, and a single scale on those drifts would hold the posterior
near that value. With these, the leading response's drift can move and stretch apart from the others.
"""

CERTAIN = 60.0
"""Log odds that rule out the alternative."""

_DECISIVE = 4.0  # log odds for each unit of drift, by which a trained encoder's evidence favours a response


def _chances(log_odds: Tensor, offered: Tensor) -> Tensor:
    return log_odds.masked_fill(offered == 0, -1e9).softmax(1)


def columns_of(outputs: Tensor, trials: TrialTensors, readout: Readout) -> Tensor:
    """(trials, K, `readout.width`), from the readout's outputs for each trial (trials, K, outputs)."""
    if readout.frozen:
        return _frozen_columns(outputs, trials, readout)
    if not readout.columns:
        return outputs
    own, pulse = outputs.split([outputs.shape[-1] - readout.pulse, int(readout.pulse)], -1)
    own = own.unflatten(-1, (-1, readout.plain))
    leads = leading(outputs, trials.offered, readout)[..., None, None].expand(*own.shape[:-1], 1)
    return torch.cat([torch.cat([own, leads, leads * own[..., :1]], -1).flatten(2), pulse], -1)


def distractor_chances(log_odds: Tensor) -> Tensor:
    """(trials, K), from log odds against there being no distractor."""
    return functional.pad(log_odds, (0, 1)).softmax(1)[:, :-1]


def _frozen_columns(outputs: Tensor, trials: TrialTensors, readout: Readout) -> Tensor:
    """The outputs are those of `NAMING`, and then `FITTED` for each channel.

    The first of the readout's columns is `target` or `favoured`, and says which response leads.
    """
    target, distractor = trials.match, trials.distractor
    if not readout.labels_given:
        target, distractor = _chances(outputs[..., 0], trials.offered), distractor_chances(outputs[..., 1])
    pulse = [distractor[..., None]] * readout.pulse
    target, distractor = target * ("target" in readout.labels), distractor * ("distractor" in readout.labels)
    ease, competition, lean = outputs[..., NAMING:].unflatten(-1, (-1, len(FITTED))).unbind(-1)
    rival, favoured = distractor * (1 - target), _chances(lean[..., 0], trials.offered)
    shared = {"target": target, "distractor": rival, "conflict": target * rival.sum(1, keepdim=True)}
    shared |= {"favoured": favoured, "plausible": (favoured + 1e-12).sqrt()}
    leads = shared[readout.columns[0]][..., None]
    columns = {name: own[..., None].expand_as(lean) for name, own in shared.items()}
    columns |= {"ease": leads * ease, "competition": (1 - leads) * competition, "lean": lean}
    return torch.cat([torch.stack([columns[name] for name in readout.columns], -1).flatten(2), *pulse], -1)


def leading(evidence: Tensor, offered: Tensor, readout: Readout) -> Tensor:
    """(trials, K): each response's chance of being the one that the image favours, from an encoder's columns."""
    return evidence[..., 0] if readout.frozen else _chances(_DECISIVE * evidence[..., 0], offered)
