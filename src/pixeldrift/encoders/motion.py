"""Opponent motion energy (Adelson & Bergen, 1985), in each frame or summed over a movie."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

VERSION = 1
"""Cached energies are stored under it, so raise it with any change to the filters or to how dots are painted."""

SIZE = 48
"""The usual side of a frame, in pixels."""

ORIENTATIONS = 4
"""Each stands for two opposite directions. The first is rightwards, and the rest follow anticlockwise."""

CELLS = 6
"""The energy is pooled in so many cells along each side of the frame."""

_WAVELENGTHS = (8.0, 16.0)  # pixels at 60 frames a second; a filter prefers a quarter of its wavelength a frame
_ENVELOPE = 0.4  # its SD, in wavelengths
_PLACES = 2  # filters along each side of a cell
_HALF_SATURATION = 0.001  # the amplitude, in units of white, that gives half of the full response


@cache
def _filters(size: int, rate: float) -> tuple[Tensor, Tensor]:
    """Complex Gabor filters as factors down and across the frame, with the real parts' places and then the imaginary.

    Their shapes are (wavelengths, orientations, size, 2 x places) and (wavelengths, orientations, 2 x places, size).
    """
    count = CELLS * _PLACES
    offset = torch.arange(size) + 0.5 - (torch.arange(count)[:, None] + 0.5) * size / count
    # Fewer frames make longer steps at the same speed. Under 4 pixels, a wavelength would alias.
    wavelength = torch.tensor(_WAVELENGTHS).view(-1, 1, 1, 1) * max(0.5, 60 / rate)
    angle, sd = torch.arange(ORIENTATIONS).view(-1, 1, 1) * math.pi / ORIENTATIONS, _ENVELOPE * wavelength
    envelope = (-((offset / sd) ** 2) / 2).exp() / (sd * (2 * math.pi) ** 0.5)
    waves = (2 * math.pi * part * offset / wavelength for part in (-angle.sin(), angle.cos()))
    down, across = (torch.stack([envelope * wave.cos(), envelope * wave.sin()], 2).flatten(2, 3) for wave in waves)
    return down.mT.contiguous(), across


def motion_energy(movie: Tensor, rate: float) -> Tensor:
    """(ORIENTATIONS, CELLS, CELLS) in seconds, from a grey movie (frames, size, size) in 0..1 at `rate` Hz.

    A cell is positive for motion in its orientation's first direction.
    """
    opponent, gain = _opponent(movie, rate)
    return functional.avg_pool2d((gain[:, None, None, None] @ opponent)[..., 0, :].mean(0).mT, _PLACES) / rate


def motion_by_frame(movie: Tensor, rate: float) -> Tensor:
    """The same per second, with a first axis of frames. Each is set against the one before, so the first has none."""
    opponent, gain = _opponent(movie, rate)
    energy = functional.pad((opponent * gain[:, None, None, :, None]).mean(0), (0, 0, 1, 0))
    return functional.avg_pool2d(energy.permute(2, 0, 3, 1), _PLACES)


def _opponent(movie: Tensor, rate: float) -> tuple[Tensor, Tensor]:
    """The energy (wavelengths, orientations, x, frames - 1, y), and its gain (wavelengths, frames - 1).

    That divides a frame's by the energy of all filters of the same wavelength, so contrast matters only when it is low.
    """
    down, across = _filters(movie.shape[-1], rate)
    frames, count = len(movie), CELLS * _PLACES
    contrast = (movie - movie.mean((1, 2), keepdim=True)).flatten(0, 1)
    # Two real matrix products, laid out so that nothing is copied between them.
    rows = (across.flatten(0, 2) @ contrast.T).view(*across.shape[:2], 2 * count * frames, -1)
    parts = (rows @ down).view(*across.shape[:2], 2, count, frames, 2, count)
    real, imaginary = (
        parts[:, :, 0, ..., 0, :] - parts[:, :, 1, ..., 1, :],
        parts[:, :, 0, ..., 1, :] + parts[:, :, 1, ..., 0, :],
    )
    # The two temporal filters add the frame before, a quarter of a cycle ahead or behind. The difference between
    # their energies, and the sum, come to these. The last axes are x, time and y.
    opponent = imaginary[..., 1:, :] * real[..., :-1, :] - real[..., 1:, :] * imaginary[..., :-1, :]
    power = (real.square() + imaginary.square()).mean((1, 2)).mean(-1)
    pooled = (power[:, 1:] + power[:, :-1]) / 2 + _HALF_SATURATION**2
    return opponent, pooled.reciprocal()
