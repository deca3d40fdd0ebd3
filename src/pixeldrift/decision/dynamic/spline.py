"""A cubic B-spline in time, whose control points (..., knots) lie a `spacing` (...) apart from 0 on.

The first and the last are repeated, so it is flat from one `spacing` after the last. Times broadcast against (...).
"""

import torch
from torch import Tensor


def _pieces(knots: Tensor) -> Tensor:
    """(..., knots + 1, 4): each piece's coefficients, from the constant to the cube."""
    padded = torch.cat([knots[..., :1], knots, *[knots[..., -1:]] * 3], -1)
    a, b, c, d = padded.unfold(-1, 4, 1).unbind(-1)
    return torch.stack([(a + 4 * b + c) / 6, (c - a) / 2, (a + c) / 2 - b, (d - a) / 6 + (b - c) / 2], -1)


def _look_up(pieces: Tensor, place: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
    """The coefficients of the piece at each place, and how far into it that lies."""
    count, rows = pieces.shape[-2], pieces.shape[:-2]
    piece = place.detach().nan_to_num().clamp(0, count - 1).long()
    index = piece + count * torch.arange(rows.numel(), device=place.device).view(rows)
    return tuple(own.flatten().take(index) for own in pieces.unbind(-1)), place - piece


def spline(knots: Tensor, spacing: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
    """Its value, and its slope per second."""
    (zeroth, first, second, third), x = _look_up(_pieces(knots), (time / spacing).clamp_max(knots.shape[-1]))
    return zeroth + x * (first + x * (second + x * third)), (first + x * (2 * second + 3 * x * third)) / spacing


def spline_integral(knots: Tensor, spacing: Tensor, time: Tensor) -> Tensor:
    """Its integral from 0."""
    pieces, place = _pieces(knots) / torch.arange(1, 5, device=knots.device), time / spacing
    whole, inside = pieces.sum(-1, keepdim=True), place.clamp_max(knots.shape[-1])
    (before, zeroth, first, second, third), x = _look_up(torch.cat([whole.cumsum(-2) - whole, pieces], -1), inside)
    return spacing * (before + x * (zeroth + x * (first + x * (second + x * third))) + (place - inside) * zeroth)
