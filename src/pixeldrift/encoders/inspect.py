"""Looks inside any encoder: how many features it gives, and what its layers do."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

import torch
from torch import Tensor, nn

from pixeldrift.encoders.backbone import Backbone
from pixeldrift.encoders.block import Block
from pixeldrift.errors import InputError

Kept = TypeVar("Kept")

_NONLINEARITIES = (
    nn.ReLU,
    nn.ReLU6,
    nn.LeakyReLU,
    nn.PReLU,
    nn.ELU,
    nn.GELU,
    nn.SiLU,
    nn.Softplus,
    nn.Tanh,
    nn.Sigmoid,
)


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


@torch.no_grad()
def refuse_looking_ahead(encoder: nn.Module, size: int, device: torch.device) -> None:
    """An encoder could read the RT from a movie's length, if later frames changed its earlier rows."""
    frames = torch.rand(6, 3, size, size, generator=torch.Generator().manual_seed(0)).to(device)
    whole, start = encoder.eval()(frames.clone())[:3], encoder(frames[:3].clone())
    if (whole - start).abs().max() > 0.01 * whole.abs().max():
        raise InputError(
            "The encoder's features for a frame change with the frames after it. To give evidence frame by frame, each "
            "row may depend only on its own frame and on earlier ones."
        )


def look_inside(encoder: nn.Module, images: Tensor, reduce: Callable[[Tensor], Kept]) -> tuple[Tensor, dict[str, Kept]]:
    """An encoder's (N, features), and what `reduce` keeps of each layer's activity, in order.

    A layer is a stage of a timm model, and otherwise each use of a nonlinearity.
    """
    found: dict[str, Kept] = {}

    def keep(name: str, output: Tensor) -> None:
        while name in found:  # one module may be used several times
            name += "'"
        found[name] = reduce(output)

    if isinstance(encoder, Backbone):
        output, maps = encoder.stages(images)
        return output, {name: reduce(values) for name, values in maps.items()} | {"output": reduce(output)}
    with ExitStack() as stack:
        for name, module in encoder.named_modules():
            if isinstance(module, Block):
                stack.callback(setattr, module, "plain", module.plain)
                module.plain = True
            if isinstance(module, _NONLINEARITIES):
                hook = module.register_forward_hook(
                    lambda _m, _i, out, name=name: keep(name.removesuffix(".relu"), out)
                )
                stack.callback(hook.remove)
        output = encoder(images).flatten(1)
    return output, found or {"output": reduce(output)}


def _strongest(activity: Tensor) -> Tensor:
    return activity.amax((2, 3)) if activity.ndim == 4 else activity.flatten(1).clone()


def layer_reader(encoder: nn.Module, device: torch.device) -> Callable[[Tensor], dict[str, Tensor]]:
    """A function from images to each layer's (N, units) activations, as each channel's maximum over space."""
    encoder = copy.deepcopy(encoder).to(device).eval()

    @torch.no_grad()
    def read(images: Tensor) -> dict[str, Tensor]:
        layers = look_inside(encoder, images.contiguous(), _strongest)[1]
        return {name: values.cpu() for name, values in layers.items()}

    return read
