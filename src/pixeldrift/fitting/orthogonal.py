"""Momentum descent with orthogonalised steps (Muon; Jordan and others, 2024).

A step moves a layer equally in all directions of its gradient, including the faint ones. That takes a
small network off the plateau on which it sees the flankers but not the target, in a few epochs instead
of dozens. PyTorch's own version needs release 2.9 and does not take convolutions.
"""

from collections.abc import Callable
from typing import final

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # iterating it takes every singular value to about 1


def orthogonalise(matrix: Tensor) -> Tensor:
    """A matrix with the same singular vectors, and singular values near 1."""
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix


@final
class Orthogonal(torch.optim.Optimizer):
    """Steps are sized like AdamW's, so the two share a learning rate and a weight decay."""

    def __init__(self, parameters: list[nn.Parameter], rate: Tensor, decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            direction = orthogonalise(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            change = direction.view(weight.shape).mul_(0.2 * max(direction.shape) ** 0.5)
            weight.addcmul_(change.add_(weight, alpha=group["weight_decay"]), group["lr"], value=-1)
