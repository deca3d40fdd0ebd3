"""Simulates the leaky competing accumulator, in units in which the thresholds are near 1."""

import torch
from torch import Tensor

from pixeldrift.decision.wald import draw_passage

_LONGEST, _STIFFEST = 0.01, 0.15  # a step, and a step times the fastest rate of decay
_SPARE = 0.15  # the share of paths that have ended, at which they are dropped


def step_length(leak: Tensor, inhibition: Tensor, choices: int) -> Tensor:
    return _STIFFEST / (leak + (choices - 1) * inhibition).clamp_min(_STIFFEST / _LONGEST)


def race(
    drift: Tensor, threshold: Tensor, leak: Tensor, inhibition: Tensor, steps: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Each trial's decision time and winner. `drift` and `threshold` are (trials, K), and the rates are (trials).

    The steps are Heun's. Within each, a path is a Brownian bridge, which may touch the floor or the threshold.
    A trial that outlasts `steps` has an infinite time.
    """
    length = step_length(leak, inhibition, drift.shape[1])
    time, winner = torch.full_like(length, torch.inf), torch.zeros_like(length, dtype=torch.long)
    # In these units a step is 1 long. Trials are on the last axis, and single precision draws far faster.
    push, top = (
        own.T.float().contiguous() for own in (drift * length.sqrt()[:, None], threshold / length.sqrt()[:, None])
    )
    own, shared = ((leak - inhibition) * length).float(), (inhibition * length).float()
    position, rows, ended = torch.zeros_like(push), torch.arange(len(length)), 0

    def pull(values: Tensor) -> Tensor:
        return torch.addcmul(shared * values.sum(0), own, values)

    for step in range(steps):
        move = torch.randn(position.shape, generator=generator).add_(push).sub_(pull(position))
        reach = torch.rand(position.shape, generator=generator).clamp_min_(1e-12).log_().mul_(-2)
        # The floor lifts a path by as much as its lowest point would have been below 0.
        move = torch.addcmul(reach, move, move).sqrt_().add_(move).mul_(0.5).sub_(position).clamp_min_(move)
        moved = move.sub_(pull(move), alpha=0.5).add_(position).clamp_min_(0)
        margin = reach.addcmul_(top - position, top - moved, value=-4)  # which is positive if it touches
        done = (margin.amax(0) > 0).nonzero()[:, 0]
        before, after = ((top[:, done] - values[:, done]).double() for values in (position, moved))
        passage = draw_passage(before.clamp_min(1e-9), after, generator).masked_fill_(margin[:, done] <= 0, torch.inf)
        soonest, winner[rows[done]] = passage.min(0)
        time[rows[done]] = (step + 1 / (1 + 1 / soonest)).to(time.dtype) * length[rows[done]]
        position, top[:, done], ended = moved, torch.inf, ended + len(done)
        if ended >= _SPARE * len(rows):
            going, ended = top[0].isfinite().nonzero()[:, 0], 0
            position, push, top, own, shared, rows = (
                each[..., going] for each in (position, push, top, own, shared, rows)
            )
            if not len(rows):
                break
    return time, winner
