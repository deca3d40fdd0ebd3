"""The features from which a frozen encoder is read out: its output, its layers, and the pixels themselves.

They come in groups of like features, such as one layer on one grid. The readout learns how much each group matters.
"""

import itertools
import math
from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn
from torch.nn import functional

from pixeldrift.encoders.inspect import look_inside

_LAYERS = 4
_FINEST_GRID, _MOST_PER_LAYER = 8, 8192
_PLAIN_GRIDS = (4, 8, 16, 32)

FINE_LUMINANCE = tuple(f"luminance {side}" for side in _PLAIN_GRIDS[1:])
"""The names of the groups that are one fine grid each."""


@final
@dataclass(frozen=True)
class Features:
    """A network that was trained on labels discards much that the labels do not name, and colour first of all.

    So beside its output, these describe the image itself and some `layers`, by their moments and on `grids`.
    """

    layers: frozenset[int]
    grids: bool

    @staticmethod
    def choose(encoder: nn.Module, images: Tensor, grids: bool) -> "Features":
        """With up to four layers from first to last, as some images find them."""
        inner = len(look_inside(encoder, images, lambda maps: None)[1]) - 1
        return Features(
            frozenset(round(place * (inner - 1) / (_LAYERS - 1)) for place in range(_LAYERS * bool(inner))), grids
        )

    def of(self, encoder: nn.Module, images: Tensor) -> dict[str, Tensor]:
        """Groups of features (N, width), by name. The first is the encoder's output."""
        plain, place = _plain_maps(images), itertools.count()  # before the encoder overwrites the images
        output, layers = look_inside(
            encoder, images, lambda maps: _describe(maps, self.grids) if next(place) in self.layers else []
        )
        described = {"plain": _moments(plain).split(5, 1), **{f"layer {name}": own for name, own in layers.items()}}
        groups = {f"{name} {number}": group for name, own in described.items() for number, group in enumerate(own)}
        return {"output": output, **groups, **(_plain_grids(plain) if self.grids else {})}


def _describe(activity: Tensor, grids: bool) -> list[Tensor]:
    """A layer's groups. A map with many channels gets a coarse grid."""
    if activity.ndim != 4:
        return [activity.flatten(1).clone()]
    side = min(_FINEST_GRID, *activity.shape[2:], math.isqrt(_MOST_PER_LAYER // activity.shape[1]))
    return [_moments(activity), *([_on_grid(activity, side).flatten(1)] if grids and side > 1 else [])]


def _moments(maps: Tensor) -> Tensor:
    """Each channel's mean over space, and its first and second moments along each axis."""
    parts = []
    for profile in (maps.mean(2), maps.mean(3)):
        place = torch.linspace(-1, 1, profile.shape[2], device=maps.device)
        parts.append(profile @ torch.stack([place, place.square() - place.square().mean()], 1) / len(place))
    return torch.cat([profile.mean(2, keepdim=True), *parts], 2).flatten(1)


def _on_grid(maps: Tensor, side: int) -> Tensor:
    """Averages over overlapping tents, so that a small shift of the image makes a small change."""
    rows, columns = (_tents(length, side, maps.device) for length in maps.shape[2:])
    return rows @ maps @ columns.T


def _tents(length: int, count: int, device: torch.device) -> Tensor:
    pixels, centres = ((torch.arange(own, device=device) + 0.5) / own for own in (length, count))
    weights = (1 - count * (pixels - centres[:, None]).abs()).clamp_min(0)
    return weights / weights.sum(1, keepdim=True)


def _plain_maps(images: Tensor) -> Tensor:
    """Luminance, the two opponent colours, and the strength of vertical and of horizontal edges."""
    red, green, blue = images.unbind(1)
    luminance = (red + green + blue) / 3
    edges = [luminance.diff(dim=axis, append=luminance.narrow(axis, -1, 1)).abs() for axis in (2, 1)]
    return torch.stack([luminance, red - green, blue - (red + green) / 2, *edges], 1)


def _plain_grids(plain: Tensor) -> dict[str, Tensor]:
    """Luminance, colour, and edges at four orientations, each on grids from coarse to fine."""
    light = functional.pad(plain[:, :1], (0, 1, 0, 1), "replicate")
    oblique = [(light[..., 1:, 1:] - light[..., :-1, :-1]).abs(), (light[..., 1:, :-1] - light[..., :-1, 1:]).abs()]
    maps = torch.cat([plain, *oblique], 1)
    sides = {min(side, maps.shape[2]): side for side in _PLAIN_GRIDS}  # a small image has no finer grid than itself
    return {
        f"{name} {named}": part.flatten(1)
        for side, named in sides.items()
        for name, part in zip(["luminance", "colour", "edges"], _on_grid(maps, side).split([1, 2, 4], 1), strict=True)
    }
