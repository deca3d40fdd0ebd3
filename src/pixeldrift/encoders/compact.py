"""The default encoder: a small strided network that trains in a minute or two on a laptop."""

from collections import OrderedDict
from typing import final

import torch
from torch import Tensor, nn

from pixeldrift.encoders.standardise import Standardise
from pixeldrift.errors import InputError

_LAYERS = ((16, 8, 4), (32, 3, 2), (64, 3, 2), (64, 3, 1), (64, 3, 1))  # channels, kernel, stride
_UNITS = 64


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
class UnitNorm(nn.BatchNorm1d):
    """Batch norm that remembers the very variance it divided by.

    PyTorch remembers the unbiased one, which is a third larger when a study has four images, and so would
    predict with a different function from the one that it trained.
    """

    def forward(self, units: Tensor) -> Tensor:
        assert self.running_mean is not None
        assert self.running_var is not None
        mean, variance = self.running_mean, self.running_var
        if self.training:
            variance, mean = torch.var_mean(units, 0, correction=0)
            self.running_mean.lerp_(mean.detach(), 0.1)
            self.running_var.lerp_(variance.detach(), 0.1)
        return torch.addcmul(self.bias, units - mean, self.weight * (variance + self.eps).rsqrt())


def compact_encoder(size: int) -> nn.Sequential:
    """The network for `size` x `size` images. Its norms are over the batch, so an image's contrast survives."""
    if size < 32:
        raise InputError("--encoder compact needs an --image-size of 32 or more.")
    layers: OrderedDict[str, nn.Module] = OrderedDict(standardise=Standardise(size))
    inputs, side = 3, size
    for number, (channels, kernel, stride) in enumerate(_LAYERS, 1):
        padding = (kernel - stride + 1) // 2
        conv = nn.Conv2d(inputs, channels, kernel, stride, padding, bias=False)
        parts = OrderedDict(conv=conv, norm=nn.BatchNorm2d(channels), relu=nn.ReLU(inplace=True))
        layers[f"conv{number}"] = nn.Sequential(parts)
        inputs, side = channels, (side + 2 * padding - kernel) // stride + 1
    layers["pool"] = PositionPool(inputs, side)
    linear = nn.Linear(inputs, _UNITS, bias=False)
    layers["fc1"] = nn.Sequential(OrderedDict(linear=linear, norm=UnitNorm(_UNITS), relu=nn.ReLU()))
    return nn.Sequential(layers)
