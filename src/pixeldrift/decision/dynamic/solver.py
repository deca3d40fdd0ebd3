"""Carries the paths of a diffusion that have not yet ended from one step of time to the next.

The process is dx = (v(t) - leak * x) dt + dW between the bounds -b(t) and b(t). In the position y = x / b and on the
clock ds = dt / b², the bounds stand still at -1 and 1. By Girsanov's theorem the process is then a driftless one, each
of whose paths has a weight. What the weight owes to the path is the exponential of

    the integral of  b (leak * v - v') y + b (b'' - leak² b) y² / 2  over time.

So a step *tilts* the density by exp(slope * y + curve * y²), and lets it *spread* without drift, which is one matrix
product for all trials. The density is held as masses on Gauss-Legendre nodes. A side is 0 for the lower bound and 1
for the upper.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

NODES = 40
GREGORY = (3 / 8, 7 / 6, 23 / 24)  # the first weights of the trapezoid rule, corrected for its start
TINY = 1e-250  # a mass below this counts as this, so that its logarithm and that one's slope are finite

_FAINTEST = -200.0  # an exponent. Products of smaller numbers would be subnormal, and slow
_KEPT = 4  # parts, up to which a gradient keeps its intermediate values and does not work them out again


@cache
def quadrature(count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Gauss-Legendre points and weights on (0, 1). They are kept, since a CUDA graph cannot copy them from the host."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return torch.tensor((points + 1) / 2, device=device), torch.tensor(weights / 2, device=device)


@cache
def root_quadrature(count: int) -> tuple[Tensor, Tensor]:
    """Points and weights on (0, 1), for a function that is smooth in the root of its argument."""
    from scipy.special import roots_sh_jacobi

    roots, weights = roots_sh_jacobi(count, 2, 2)
    return torch.tensor(roots**2), torch.tensor(2 * weights)


@cache
def nodes(device: torch.device, count: int = NODES) -> tuple[Tensor, Tensor]:
    """The positions between the bounds, and the width that each stands for."""
    points, weights = quadrature(count, device)
    return 2 * points - 1, 2 * weights


@cache
def sides(device: torch.device) -> Tensor:
    """The positions of the two bounds."""
    return torch.tensor([-1.0, 1.0], dtype=torch.float64, device=device)


def _images(clock: Tensor, count: int) -> Tensor:
    """How far the start's mirror images are shifted, on a new first axis."""
    return 4 * torch.arange(-count, count + 1, dtype=clock.dtype, device=clock.device).view(-1, *[1] * clock.ndim)


def spread_from(start: Tensor, clock: Tensor, images: int) -> Tensor:
    """The masses (..., nodes) of the driftless paths from `start` (..., 1) that are left after `clock` (..., 1).

    With no pair of further `images`, it serves up to a clock of 0.05.
    """
    position, width = nodes(start.device)
    moved, scale = position + _images(clock, images), -0.5 / clock

    def normal(distance: Tensor) -> Tensor:
        return (distance.square() * scale).clamp_min(_FAINTEST).exp().sum(0)

    # The nearest reflection is in the bound that is nearer to the middle of the path.
    mirror = torch.where(position + start > 0, 2 - start, -2 - start)
    return (normal(moved - start) - normal(moved - mirror)).clamp_min(0) * (width / (math.tau * clock).sqrt())


def leaving(distance: Tensor, clock: Tensor, images: int) -> Tensor:
    """The density of a driftless path's leaving at `clock`, by a bound at some `distance`. Both have as many axes."""
    source = distance + _images(clock, images)
    terms = source * (source.square() * (-0.5 / clock)).clamp_min(_FAINTEST).exp()
    return terms.sum(0) * (math.tau * clock**3).rsqrt()


@cache
def powers(device: torch.device, count: int = NODES) -> Tensor:
    """(3, nodes): 1, the position and its square."""
    return nodes(device, count)[0] ** torch.arange(3, device=device)[:, None]


def tilts(terms: Tensor, count: int = NODES) -> Tensor:
    """The factors (..., nodes) of some tilts, whose `terms` (..., 2 or 3) are a constant, a slope and any curve."""
    return (terms @ powers(terms.device, count)[: terms.shape[-1]]).exp_()


def in_parts(solve: Callable[..., Tensor], size: int, *rows: Tensor) -> Tensor:
    """`solve` on `size` rows at a time, so that memory is bounded, with or without a gradient."""
    parts = list(zip(*(values.split(size) for values in rows), strict=True))
    if len(parts) > _KEPT and torch.is_grad_enabled() and any(values.requires_grad for values in rows):
        return torch.cat([checkpoint(solve, *part, use_reentrant=False, preserve_rng_state=False) for part in parts])
    return torch.cat([solve(*part) for part in parts]) if len(parts) > 1 else solve(*rows)
