"""Smooth fields over an image, each described by a coarse grid of numbers."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def cells_for(blur: float, most: int) -> int:
    """How many cells across describe a field that is blurred by this share of the image's side."""
    return min(most, math.ceil(1 / blur)) if blur else most


def spreading(cells: int, blur: float, size: int) -> Tensor:
    """(size, cells): blurs a row of cells, by an SD that is a share of its length, and resizes it.

    `matrix @ grid @ matrix.T` is the field. Rows sum to 1, so a constant grid gives that constant.
    """
    place = (torch.arange(cells) + 0.5) / cells
    weights = (-0.5 * ((place[:, None] - place) / max(blur, 1e-6)).square()).softmax(1)
    return functional.interpolate(weights[None, None], (size, cells), mode="bilinear", antialias=True)[0, 0]
