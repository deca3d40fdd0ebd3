"""Encoders: modules that turn (N, 3, size, size) RGB images in 0..1 into features, one row per image."""

from collections.abc import Callable

from torch import nn

from pixeldrift.encoders.compact import compact_encoder
from pixeldrift.encoders.paper import paper_encoder
from pixeldrift.encoders.recurrent import RECURRENT, Recurrent

BUILT_IN: dict[str, Callable[[int], nn.Module]] = {
    "compact": compact_encoder,
    "paper": paper_encoder,
    RECURRENT: Recurrent,
}
