"""A full-covariance Gaussian over each person's coefficients."""

from typing import final

import torch
from torch import Tensor, nn


def triangular(raw: Tensor) -> Tensor:
    """Cholesky factors from unconstrained matrices. Rows are scaled as a whole, so no entry has a unit."""
    identity = torch.eye(raw.shape[-1], dtype=raw.dtype, device=raw.device)
    return raw.diagonal(dim1=-2, dim2=-1).exp()[..., None] * (raw.tril(-1) + identity)


def unconstrained(factor: Tensor) -> Tensor:
    """The inverse of `triangular`."""
    diagonal = factor.diagonal(dim1=-2, dim2=-1)
    return (factor / diagonal[..., None]).tril(-1) + torch.diag_embed(diagonal.log())


def widened(factor: Tensor, directions: Tensor) -> Tensor:
    """Cholesky factors after adding one SD of independent noise along each column of `directions`."""
    root: Tensor = torch.linalg.cholesky(factor @ factor.mT + directions @ directions.mT)
    return root


def draw(mean: Tensor, factor: Tensor, person: Tensor, noise: Tensor) -> Tensor:
    """Coefficients (2 * pairs, trials, C) for each trial's `person`, from noise (pairs, trials, C).

    Draws come in mirrored pairs, which cancels the noise that is linear in them.
    """
    if len(mean) == 1:
        step = noise @ factor[0].T
    else:
        mean, step = (
            mean.index_select(0, person),
            torch.einsum("stc,tdc->std", noise, factor.index_select(0, person)),
        )
    return torch.cat([step, -step]) + mean


@final
class Posterior(nn.Module):
    """`mean` is (people, C), and `factor()` is (people, C, C).

    After `settle`, a group has the `population` (C, people): the sampling error of the mean of `mean` is its
    product with a standard normal vector. That is not saved.
    """

    def __init__(self, people: int, size: int) -> None:
        super().__init__()
        self.population: Tensor | None = None
        self.mean = nn.Parameter(torch.zeros(people, size, dtype=torch.float64))
        self.raw_factor = nn.Parameter(torch.zeros(people, size, size, dtype=torch.float64))

    def factor(self) -> Tensor:
        return triangular(self.raw_factor)

    @torch.no_grad()
    def assign(self, mean: Tensor, factor: Tensor) -> None:
        self.mean.copy_(mean)
        self.raw_factor.copy_(unconstrained(factor))
