"""Published networks, from timm or from Hugging Face."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, final

import torch
from torch import Tensor, nn

from pixeldrift.encoders import from_timm, from_transformers
from pixeldrift.errors import InputError

Architecture = Mapping[str, Any] | None
"""What a run stores to build a Hugging Face model again with no network. For a timm model, the name is enough."""


def is_published(encoder: str) -> bool:
    """Whether an encoder's name is timm:NAME or hf:NAME."""
    return encoder.startswith((from_timm.PREFIX, from_transformers.PREFIX))


def look_up(encoder: str) -> tuple[str, Architecture]:
    """An encoder's name, with a full path if it is a folder's, and its architecture if a run must store one."""
    if not encoder.startswith(from_transformers.PREFIX):
        return encoder, None
    name = encoder.removeprefix(from_transformers.PREFIX)
    if name and (folder := Path(name).expanduser()).is_dir():
        name = str(folder.resolve())
    return from_transformers.PREFIX + name, from_transformers.read_architecture(name)


def _source(encoder: str, architecture: Architecture) -> from_timm.FromTimm | from_transformers.FromTransformers:
    if not encoder.startswith(from_transformers.PREFIX):
        return from_timm.FromTimm(encoder.removeprefix(from_timm.PREFIX))
    name = encoder.removeprefix(from_transformers.PREFIX)
    return from_transformers.FromTransformers(name, architecture or from_transformers.read_architecture(name))


def native_size(encoder: str, architecture: Architecture = None) -> int:
    """The side of the images that a published network was trained on."""
    return int(_source(encoder, architecture).size)


def download_notice(encoder: str, architecture: Architecture = None) -> str | None:
    """What to tell the user before `Backbone.download`, unless the weights are on this computer already."""
    from huggingface_hub import constants, try_to_load_from_cache

    repository, files = _source(encoder, architecture).repository, ["model.safetensors", "model.safetensors.index.json"]
    if not repository or any(isinstance(try_to_load_from_cache(repository, file), str) for file in files):
        return None
    return f"Downloading the weights of {repository} from huggingface.co, once, into {constants.HF_HUB_CACHE}."


@final
class Backbone(nn.Module):
    """A published network without its classifier, behind its own normalisation. It is random until `download`."""

    mean: Tensor
    sd: Tensor

    def __init__(self, encoder: str, size: int, architecture: Architecture = None) -> None:
        super().__init__()
        self._source, self._size, self._arguments = _source(encoder, architecture), size, (encoder, size, architecture)
        self.net = self._source.build(size, pretrained=False)
        self.register_buffer("mean", torch.tensor(self._source.mean).view(-1, 1, 1))
        self.register_buffer("sd", torch.tensor(self._source.sd).view(-1, 1, 1))

    def download(self) -> None:
        """Take the published weights, from the cache if they are there."""
        try:
            self.net = self._source.build(self._size, pretrained=True)
        except InputError:
            raise
        except Exception as error:  # the HTTP client, and so its exceptions, change between hub versions
            name, cause = self._source.name, type(error).__name__
            raise InputError(
                f"{name}: has no model.safetensors that can be read ({cause}). Save it again with save_pretrained()."
                if Path(name).is_absolute()
                else f"The weights of {name} could not be downloaded as safetensors ({cause}). Run it once with a "
                "network, or copy Hugging Face's cache from a machine that has."
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        """It is sent to a worker as its weights, since transformers leaves hooks in a model that cannot be pickled."""
        return _rebuilt, (self._arguments, self.state_dict(), self.training)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Backbone":
        twin = memo[id(self)] = Backbone.__new__(Backbone)
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin

    def forward(self, images: Tensor) -> Tensor:
        return self._source.features(self.net, (images - self.mean) / self.sd)

    def stages(self, images: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The features, and the (N, channels, height, width) map after each CNN stage or transformer block."""
        features, maps = self._source.stages(self.net, (images - self.mean) / self.sd)
        return features, {f"stage{number}": values for number, values in enumerate(maps, 1)}


def _rebuilt(arguments: tuple[str, int, Architecture], weights: dict[str, Tensor], training: bool) -> Backbone:
    with torch.random.fork_rng(devices=[]):
        backbone = Backbone(*arguments)
    backbone.load_state_dict(weights)
    return backbone.train(training)
