"""Centres and scales an encoder's input by the training set's statistics."""

from typing import final

import torch
from torch import Tensor, nn


@final
class Standardise(nn.Module):
    """Subtracts the mean image and scales all pixels alike, to an SD of `spread`. It starts as the identity.

    The same map is applied to every image, so differences in contrast, colour and position survive.
    """

    offset: Tensor
    gain: Tensor

    def __init__(self, size: int, spread: float = 1.0) -> None:
        super().__init__()
        self.spread = spread
        self.register_buffer("offset", torch.zeros(1, 3, size, size))
        self.register_buffer("gain", torch.ones(()))

    def adapt(self, images: Tensor) -> None:
        """Take the statistics of some (N, 3, size, size) images, on any device."""
        mean = images.mean(0, keepdim=True)
        gain = self.spread / (images - mean).square_().mean().sqrt().clamp_min(1e-4)
        self.gain.copy_(gain)
        self.offset.copy_(-mean * gain)

    def forward(self, images: Tensor) -> Tensor:
        """Overwrites `images`, because a second copy of a batch takes a sixth of a CPU's training step.

        Images whose gradient is wanted are left as they are.
        """
        return torch.addcmul(self.offset, images, self.gain, out=None if images.requires_grad else images)
