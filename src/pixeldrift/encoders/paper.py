"""The paper's network: six convolutional blocks and a fully connected layer."""

import math
from collections import OrderedDict

from torch import nn

from pixeldrift.encoders.block import Block
from pixeldrift.encoders.standardise import Standardise
from pixeldrift.errors import InputError

_CHANNELS = (64, 64, 128, 128, 128, 256)
_UNITS = 1024
_SPREAD = 0.25  # of a centred input: about that of the photographs that the VGG layers were trained on


def paper_encoder(size: int) -> nn.Sequential:
    """The network for `size` x `size` images, with random weights."""
    side = size >> len(_CHANNELS)
    if side == 0:
        raise InputError("--encoder paper halves the image six times, so --image-size must be 64 or more.")
    layers: OrderedDict[str, nn.Module] = OrderedDict(standardise=Standardise(size, _SPREAD))
    for number, (inputs, outputs) in enumerate(zip((3, *_CHANNELS), _CHANNELS, strict=False), 1):
        layers[f"conv{number}"] = Block(inputs, outputs)
    layers["flatten"] = nn.Flatten()
    layers["fc1"] = nn.Sequential(OrderedDict(linear=nn.Linear(_CHANNELS[-1] * side**2, _UNITS), relu=nn.ReLU()))
    layers["dropout"] = nn.Dropout(0.5)
    encoder = nn.Sequential(layers)
    for layer in encoder.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            lecun_normal(layer)
    return encoder


def lecun_normal(layer: nn.Conv2d | nn.Linear) -> None:
    """The paper's start: weights of variance 1 / inputs, cut off at two SDs, and biases of zero."""
    sd_after_cut = 0.87962566
    sd = 1 / math.sqrt(layer.weight[0].numel()) / sd_after_cut
    nn.init.trunc_normal_(layer.weight, std=sd, a=-2 * sd, b=2 * sd)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
