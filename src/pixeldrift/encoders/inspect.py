"""Looks inside any encoder: how many features it gives, and what its layers do."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from pixeldrift.encoders.block import Block
from pixeldrift.errors import InputError

_NONLINEARITIES = (nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Softplus, nn.Tanh)


def count_features(encoder: nn.Module, size: int) -> int:
    """Try an encoder on two test images, and return how many features it gives for each."""
    contract = f"An encoder takes float32 RGB images in 0..1, shaped (N, 3, {size}, {size}), and returns (N, features)."
    try:
        with torch.no_grad():
            features = encoder.eval()(torch.full((2, 3, size, size), 0.5))
    except Exception as error:  # a user's module may raise anything
        raise InputError(
            f"The encoder failed on a test image: {error}. {contract} Change its first layer, or set image_size."
        ) from error
    if not isinstance(features, Tensor) or features.ndim < 2 or len(features) != 2:
        found = f"shape {tuple(features.shape)}" if isinstance(features, Tensor) else f"a {type(features).__name__}"
        raise InputError(f"The encoder returned {found} for 2 images. {contract}")
    return features[0].numel()


def layer_reader(encoder: nn.Module, device: torch.device) -> Callable[[Tensor], dict[str, Tensor]]:
    """A function from images to each layer's (N, units) activations, in order.

    They are taken after each nonlinearity, as each channel's maximum over space. An encoder with no
    nonlinearity among its modules gives its output alone.
    """
    encoder = copy.deepcopy(encoder).to(device).eval()
    found: dict[str, Tensor] = {}

    def keep(name: str, output: Tensor) -> None:
        while name in found:  # one module may be used several times
            name += "'"
        found[name] = output.amax((2, 3)) if output.ndim == 4 else output.flatten(1).clone()

    for name, module in encoder.named_modules():
        if isinstance(module, Block):
            module.plain = True
        if isinstance(module, _NONLINEARITIES):
            module.register_forward_hook(lambda _m, _i, output, name=name: keep(name.removesuffix(".relu"), output))

    @torch.no_grad()
    def read(images: Tensor) -> dict[str, Tensor]:
        found.clear()
        output = encoder(images.contiguous())
        return {name: values.cpu() for name, values in (found or {"output": output.flatten(1)}).items()}

    return read
