"""An encoder with dynamics of its own: the compact network drives a small recurrent layer for some steps."""

from typing import final

import torch
from torch import Tensor, nn

from pixeldrift.encoders.compact import UNITS, compact_encoder

RECURRENT = "recurrent"
STEPS = 10

_UNITS = 32
_RENEWED = 0.4  # the share of a unit's state that each step replaces, which keeps the course smooth


@final
class Recurrent(nn.Module):
    """Turns images into the units' rates (N, STEPS, units). The image stays on throughout."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.stem, self.input = compact_encoder(size), nn.Linear(UNITS, 2 * _UNITS)
        self.lateral = nn.Linear(_UNITS, _UNITS, bias=False)
        for step in range(1, STEPS + 1):  # so that each step is a layer for `analyze`
            self.add_module(f"step{step}", nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        # The image's onset sets the first state, so that early evidence can be as strong as late evidence.
        state, drive = self.input(self.stem(images)).chunk(2, 1)
        rates = [self.get_submodule("step1")(state)]
        for step in range(2, STEPS + 1):
            state = state.lerp(drive + self.lateral(rates[-1]), _RENEWED)
            rates.append(self.get_submodule(f"step{step}")(state))
        return torch.stack(rates, 1)
