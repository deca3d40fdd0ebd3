import numpy as np
import pytest
import torch
from torch.nn import functional

from pixeldrift.stimuli.augment import Shift, Warp


def displacements(augment):
    """Augment images whose red and green give each pixel's position, and read off where each came from."""
    y, x = torch.meshgrid(*[torch.arange(128)] * 2, indexing="ij")
    pixels = torch.stack([x, y, 0 * x], -1).to(torch.uint8).repeat(400, 1, 1, 1)
    torch.manual_seed(0)
    return (255 * augment(pixels)[:, :2] - torch.stack([x, y]))[..., 15:-15, 15:-15].flatten(2)


def test_the_papers_warp():
    moves = displacements(Warp(128))
    rigid = moves.std(2).amax(1) < 1e-3
    assert rigid.double().mean().item() == pytest.approx(0.25, abs=0.06)
    assert {tuple(move) for move in (-moves[rigid, :, 0]).round().tolist()} == {
        (x, y) for x in (0, 1, 2) for y in (0, 1)
    }
    expected = functional.interpolate(3 * torch.randn(400, 1, 4, 4), (128, 128), mode="bicubic")[..., 15:-15, 15:-15]
    assert moves[~rigid, 1].std().item() == pytest.approx(np.hypot(expected.std().item(), 0.5), rel=0.06)


def test_shift_moves_whole_images_by_whole_pixels():
    moves = displacements(Shift(128))
    assert moves.std(2).max() < 1e-3
    assert moves.round().unique().tolist() == list(range(-4, 5))
