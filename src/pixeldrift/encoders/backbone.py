"""Pretrained networks from timm."""

from typing import Any, final

import torch
from torch import Tensor, nn

from pixeldrift.errors import InputError

PREFIX = "timm:"


def _timm() -> Any:
    try:
        import timm
    except ImportError as error:
        raise InputError("A timm encoder needs timm. Install it with: pip install 'pixeldrift[timm]'") from error
    return timm


def _configuration(name: str) -> Any:
    try:
        found = _timm().get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError as error:
        raise InputError(
            f"--encoder {PREFIX}{name}: timm has no such model. Use a name from timm.list_pretrained(), such as "
            f"{PREFIX}resnet18.a1_in1k."
        ) from error
    return found


def native_size(name: str) -> int:
    """The side of the images that a model was trained on."""
    return int(_configuration(name).input_size[-1])


@final
class Backbone(nn.Module):
    """A timm model without its classifier, behind its own normalisation. Its weights are random until `download`."""

    mean: Tensor
    sd: Tensor

    def __init__(self, name: str, size: int) -> None:
        super().__init__()
        configuration = _configuration(name)
        self._arguments = {"model_name": name, "num_classes": 0}
        if configuration.fixed_input_size and size != native_size(name):
            self._arguments["img_size"] = size
        try:
            self.net = _timm().create_model(**self._arguments)
        except (TypeError, AssertionError) as error:
            raise InputError(f"{PREFIX}{name} cannot take {size} pixels. Leave --image-size out.") from error
        self.register_buffer("mean", torch.tensor(configuration.mean).view(-1, 1, 1))
        self.register_buffer("sd", torch.tensor(configuration.std).view(-1, 1, 1))

    def download(self) -> None:
        try:
            self.net = _timm().create_model(**self._arguments, pretrained=True)
        except Exception as error:  # the HTTP client, and so its exceptions, change between hub versions
            raise InputError(
                f"The weights of {self._arguments['model_name']} could not be downloaded ({type(error).__name__}). "
                "Run it once with a network, or copy Hugging Face's cache from a machine that has."
            ) from error

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.net((images - self.mean) / self.sd)
        return features

    def stages(self, images: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The features, and the (N, channels, height, width) map after each CNN stage or transformer block."""
        if not hasattr(self.net, "forward_intermediates"):
            return self(images), {}
        last, maps = self.net.forward_intermediates((images - self.mean) / self.sd)
        return self.net.forward_head(last), {f"stage{number}": values for number, values in enumerate(maps, 1)}
