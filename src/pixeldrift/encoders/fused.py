"""The paper's block through the Triton kernels. Importing this needs Triton."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pixeldrift.encoders import kernels

# Tile shapes by kernel and by whether it computes the convolution, chosen by timing on an H100.
TILES = {
    ("forward", True): {"WINDOWS": 64, "CHANNELS": 32, "num_warps": 4},
    ("backward", True): {"WINDOWS": 64, "CHANNELS": 32, "num_warps": 4},
    ("forward", False): {"WINDOWS": 32, "CHANNELS": 32, "num_warps": 4},
    ("backward", False): {"WINDOWS": 32, "CHANNELS": 32, "num_warps": 4},
}


def _launch(name: str, stem: bool, source: Tensor, *tensors: Tensor, shape: torch.Size, **constants: float) -> None:
    count, down, across, channels = shape
    tile = TILES[name, stem]
    kernel = getattr(kernels, name)[channels // tile["CHANNELS"], count]
    kernel(source, *tensors, source[0].numel(), down * across, across, channels, STEM=stem, **constants, **tile)


class _Block(torch.autograd.Function):
    """`source` is (N, H, W, C): a convolution's output, or a padded image if `weight` is given."""

    @staticmethod
    def forward(
        ctx: Any, source: Tensor, weight: Tensor | None, bias: Tensor, scale: Tensor, shift: Tensor, eps: float
    ) -> Tensor:
        ctx.stem = weight is not None
        weight = bias if weight is None else weight.contiguous()
        count, height, width, _ = source.shape
        pooled = source.new_empty(count, height // 2 - ctx.stem, width // 2 - ctx.stem, len(bias))
        output, moments = torch.empty_like(pooled), bias.new_empty(count, 2, len(bias))
        tensors = (source, weight, bias, scale, shift, pooled, output, moments)
        _launch("forward", ctx.stem, *tensors, shape=pooled.shape, EPS=eps)
        ctx.save_for_backward(source, weight, bias, scale, pooled, moments)
        return output

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        source, weight, bias, _, pooled, _ = saved = ctx.saved_tensors
        sums = bias.new_empty(len(source), 3, len(bias))
        target = weight.new_empty(len(source) * 4, *weight.shape) if ctx.stem else torch.empty_like(source)
        _launch("backward", ctx.stem, *saved, upstream.contiguous(), target, sums, shape=pooled.shape)
        return (*((None, target.sum(0)) if ctx.stem else (target, None)), *sums.sum(0), None)


def fused_block(images: Tensor, conv: nn.Conv2d, norm: nn.InstanceNorm2d, dtype: torch.dtype) -> Tensor:
    """Convolve, rectify, normalise and pool (N, C, H, W) images of even height and width, in `dtype`."""
    count, channels, height, width = images.shape
    if channels == 3 and not images.requires_grad:
        source = images.new_zeros(count, height + 2, width + 2, 4, dtype=dtype)
        source[:, 1:-1, 1:-1, :3] = images.permute(0, 2, 3, 1)
        weight = conv.weight
    else:
        convolved = functional.conv2d(images.to(dtype), conv.weight.to(dtype), padding=1)
        source, weight = convolved.permute(0, 2, 3, 1).contiguous(), None
    output: Tensor = _Block.apply(source, weight, conv.bias, norm.weight, norm.bias, norm.eps)
    return output.permute(0, 3, 1, 2)
