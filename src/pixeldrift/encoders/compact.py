"""The default encoder: a small strided network that trains in a minute or two on a laptop."""

from collections import OrderedDict
from typing import final

import torch
from torch import Tensor, nn
from torch.nn import functional

from pixeldrift.encoders.standardise import Standardise
from pixeldrift.errors import InputError

_LAYERS = ((16, 8, 4), (32, 3, 2), (64, 3, 2), (64, 3, 1), (64, 3, 1))  # channels, kernel, stride
UNITS = 64


@final
class PositionPool(nn.Module):
    """Averages each channel over space, weighted by a learned quadratic function of position."""

    basis: Tensor

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        x, y = torch.cartesian_prod(*[torch.linspace(-1, 1, side)] * 2).T
        self.register_buffer("basis", torch.stack([x, y, x * x, y * y, x * y]), persistent=False)
        self.weight = nn.Parameter(torch.zeros(channels, len(self.basis)))

    def forward(self, maps: Tensor) -> Tensor:
        return (maps.flatten(2) * (1 + self.weight @ self.basis)).mean(2)


@final
class BatchNorm(nn.Module):
    """Batch norm that remembers the very variance it divided by, from its first batch on.

    PyTorch's remembers the unbiased variance, which in the last layer is a third larger when a study has
    four images. It would then predict with a different function from the one that it trained.
    """

    moments: Tensor
    batches: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))
        self.register_buffer("moments", torch.stack([torch.zeros(channels), torch.ones(channels)]))
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return functional.batch_norm(values, self.moments[0], self.moments[1], self.weight, self.bias)
        mean, variance = torch.zeros_like(self.moments)
        output = functional.batch_norm(values, mean, variance, self.weight, self.bias, training=True, momentum=1.0)
        self.batches += 1
        seen = torch.stack([mean, variance * (1 - len(mean) / values.numel())])
        self.moments.lerp_(seen, self.batches.reciprocal().clamp_min(0.1))
        return output


def compact_encoder(size: int) -> nn.Sequential:
    """The network for `size` x `size` images. Its norms are over the batch, so an image's contrast survives."""
    if size < 32:
        raise InputError("This encoder needs an --image-size of 32 or more.")
    layers: OrderedDict[str, nn.Module] = OrderedDict(standardise=Standardise(size))
    inputs, side = 3, size
    for number, (channels, kernel, stride) in enumerate(_LAYERS, 1):
        padding = (kernel - stride + 1) // 2
        conv = nn.Conv2d(inputs, channels, kernel, stride, padding, bias=False)
        parts = OrderedDict(conv=conv, norm=BatchNorm(channels), relu=nn.ReLU(inplace=True))
        layers[f"conv{number}"] = nn.Sequential(parts)
        inputs, side = channels, (side + 2 * padding - kernel) // stride + 1
    layers["pool"] = PositionPool(inputs, side)
    linear = nn.Linear(inputs, UNITS, bias=False)
    layers["fc1"] = nn.Sequential(OrderedDict(linear=linear, norm=BatchNorm(UNITS), relu=nn.ReLU()))
    return nn.Sequential(layers)
