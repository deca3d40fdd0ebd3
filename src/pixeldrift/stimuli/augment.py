"""Augmentation for training. Each module turns (N, size, size, 3) bytes into the encoder's input."""

from typing import final

import torch
from torch import Tensor, nn
from torch.nn import functional

_PAPER_SIZE = 128  # distances below are pixels at this size
_KNOTS = 4
_WARP_SD = 3.0
_WARP_CHANCE = 0.75
_PAPER_SHIFT = ((0.0, 0.0), (2.0, 1.0))  # lowest and highest, as (horizontal, vertical)
_WIDE_SHIFT = 4


def as_input(pixels: Tensor) -> Tensor:
    """(N, size, size, 3) bytes as channels-last (N, 3, size, size) floats in 0..1."""
    pixels = pixels.permute(0, 3, 1, 2)
    return pixels * (1 / 255) if pixels.is_cuda else pixels.float().mul_(1 / 255)  # whichever is faster there


@final
class Shift(nn.Module):
    """Moves each image by up to 4 pixels each way, so that a network cannot learn it by heart."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.reach = size, max(1, round(_WIDE_SHIFT * size / _PAPER_SIZE))

    def forward(self, pixels: Tensor) -> Tensor:
        for axis in (1, 2):
            first, last = (pixels.narrow(axis, edge, 1).repeat_interleave(self.reach, axis) for edge in (0, -1))
            pixels = torch.cat([first, pixels, last], axis)
        top, left = torch.randint(2 * self.reach + 1, (2, len(pixels)), device=pixels.device)
        crops = pixels.flatten(2).unfold(1, self.size, 1).unfold(2, 3 * self.size, 3)
        return as_input(crops[torch.arange(len(pixels), device=pixels.device), top, left].unflatten(2, (-1, 3)))


@final
class Warp(nn.Module):
    """The paper's augmentation: a smooth random warp, and a shift of a pixel or two (up to 4 with `wide`)."""

    enlarge: Tensor
    identity: Tensor
    shifts: Tensor

    def __init__(self, size: int, wide: bool = False) -> None:
        super().__init__()
        # Bicubic enlargement is linear and separable, so two small matrix products apply it.
        enlarge = functional.interpolate(torch.eye(_KNOTS)[None, None], (size, _KNOTS), mode="bicubic")[0, 0]
        centres = (2 * torch.arange(size) + 1) / size - 1
        shifts = ((-_WIDE_SHIFT,) * 2, (_WIDE_SHIFT,) * 2) if wide else _PAPER_SHIFT
        self.register_buffer("enlarge", enlarge)
        self.register_buffer("identity", torch.stack(torch.meshgrid(centres, centres, indexing="xy")))
        self.register_buffer("shifts", torch.tensor(shifts, dtype=torch.float32).view(2, 2, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        count, device = len(pixels), pixels.device
        warped = torch.rand(count, 1, 1, 1, device=device) < _WARP_CHANCE
        warp = torch.randn(count, 2, _KNOTS, _KNOTS, device=device) * warped * _WARP_SD
        shift = torch.lerp(self.shifts[0], self.shifts[1], torch.rand(count, 2, 1, 1, device=device)).round()
        knots = (warp - shift) * (2 / _PAPER_SIZE)
        grid = (self.enlarge @ (knots @ self.enlarge.T)).add_(self.identity).permute(0, 2, 3, 1)
        images = functional.grid_sample(as_input(pixels), grid, padding_mode="border", align_corners=False)
        # The GPU's first block repacks its input whatever the layout.
        return images if images.is_cuda else images.contiguous(memory_format=torch.channels_last)
