"""A small network that gives the hazard of each response, in the units of `pixeldrift.decision.lca.paths`.

Any distribution of responses and times has such hazards, and any hazards give a distribution. So the network can be
inexact, but it cannot make probability out of nothing. `benchmarks/lca.py` trains it on simulations, and tests it.
"""

from functools import cache
from pathlib import Path
from typing import final

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import silu

WEIGHTS = Path(__file__).with_name("weights.safetensors")

# What it was trained on: drifts, rates of leak and inhibition, thresholds, and responses.
DRIFTS, FASTEST, THRESHOLDS, MOST_CHOICES = (-12.0, 35.0), 25.0, (0.6, 1.6), 16

_WIDTH, _ROUNDS, _CURVES = 64, 3, 3
_BEYOND = 1.5  # the factor on those limits, past which an input counts as the limit


def most_inhibition(choices: int) -> float:
    """That it was trained on. It is less among many responses, since each of the others adds its own."""
    return min(FASTEST, 75 / (choices - 1))


@final
class Hazards(nn.Module):
    """Every accumulator has the same weights, and sees the others only as averages. So it serves any number of them."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(11, _WIDTH), nn.Linear(_WIDTH, 4 * _CURVES + 1)
        self.own, self.shared, self.after = (
            nn.ModuleList(nn.Linear(size * _WIDTH, _WIDTH) for _ in range(_ROUNDS)) for size in (1, 2, 1)
        )

    def forward(self, drift: Tensor, threshold: Tensor, leak: Tensor, inhibition: Tensor, offered: Tensor) -> Tensor:
        """What `hazards` takes (..., K, numbers). The rates are (..., 1), and the rest (..., K)."""
        drift = drift.clamp(_BEYOND * DRIFTS[0], _BEYOND * DRIFTS[1])
        threshold = threshold.clamp(THRESHOLDS[0] / _BEYOND, THRESHOLDS[1] * _BEYOND)
        leak, inhibition = (rate.clamp_max(_BEYOND * FASTEST) for rate in (leak, inhibition))
        count, scores = offered.sum(-1, keepdim=True), drift / 2 + offered.log()
        weights = torch.stack(torch.broadcast_tensors(offered / count, scores.softmax(-1)), -2)
        lead = drift - (weights[..., 1, :] * drift).sum(-1, keepdim=True)
        signed = [drift, drift - leak * threshold / 2, lead]
        rates = [leak, inhibition, (count - 1) * inhibition]
        inputs = [(own / 3).asinh() for own in signed] + [(own / 3).log1p() - 0.8 for own in rates]
        inputs += [drift / 10, (leak - inhibition) / 8, 5 * threshold.log(), 4 / count - 1, (count / 4).log()]
        state = self.first(torch.stack(torch.broadcast_tensors(*inputs), -1))
        for own, shared, after in zip(self.own, self.shared, self.after, strict=True):
            state = state + after(silu(own(state) + shared((weights @ state).flatten(-2))[..., None, :]))
        found: Tensor = self.last(state)
        return found


@cache
def trained(device: torch.device) -> Hazards:
    with torch.device("meta"):  # which draws no random numbers
        network = Hazards()
    network.load_state_dict(load_file(WEIGHTS), assign=True)
    return network.to(device, torch.float64).requires_grad_(False)


def hazards(time: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
    """The log hazard (..., K) of each response at a time (..., 1), and the hazard's integral up to then.

    That integral is a sum of curves c t^q exp(-(m / t)^p), which is how a diffusion's own begins and ends.
    """
    numbers = numbers.view(*[1] * (time.ndim + 1 - numbers.ndim), *numbers.shape).movedim(-1, 0).clamp(-12, 12)
    level, late, early, bend = numbers[1:].split(_CURVES)
    age = time.log() - (numbers[0] - 1)
    late, early, bend = 1.2 * (late + 1).sigmoid(), early.clamp_max(5).exp(), (bend.tanh() / 1.2).exp()
    rise = (-bend * age).clamp_max(30).exp()
    curves = (2 * level - 2 + early / bend) + late * age - (early / bend) * rise
    hazard = (curves + torch.addcmul(late, early, rise).log()).logsumexp(0) - time.log()
    return hazard, curves.clamp(-80, 30).exp().sum(0)
