"""Vision models from Hugging Face's transformers, named as hf:OWNER/NAME or hf:FOLDER.

Only classes that ship with transformers are built, and only safetensors weights are read, so a model runs no code of
its own.
"""

import inspect
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, final

import torch
from PIL import Image
from torch import Tensor

from pixeldrift.errors import InputError, counted, listing

PREFIX = "hf:"
_EXAMPLE = f"{PREFIX}facebook/dinov2-small"
_MOST_EXTRA_TOKENS = 16  # class, distillation and register tokens
_UNUSED = ("id2label", "label2id", "architectures", "dtype", "transformers_version")
_FETCHES_CODE = ("auto_map", "attn_implementation", "experts_implementation", "quantization_config")


@contextmanager
def _transformers() -> Iterator[Any]:
    """The library, kept from printing its progress and its table of the classifier's unused weights."""
    try:
        import transformers
    except ImportError as error:
        raise InputError(
            "A Hugging Face encoder needs transformers. Install it with: pip install 'pixeldrift[hf]'"
        ) from error
    logging: Any = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def read_architecture(name: str) -> dict[str, Any]:
    """All that is needed to build a model again with no network: its configuration, and what it expects of pixels."""
    start = f"--encoder {PREFIX}{name}:"
    with _transformers() as library:
        try:
            whole = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
        except ValueError as error:
            raise InputError(
                f"{start} transformers has no such kind of model, and pixeldrift runs no code that comes with one. "
                f"Upgrade transformers, or use another model, such as {_EXAMPLE}."
            ) from error
        except Exception as error:  # the HTTP client, and so its exceptions, change between hub versions
            raise InputError(
                f"{start} no config.json could be read from a folder or a model on huggingface.co of that name. "
                f"Write it as in {_EXAMPLE}. If it is right, check the network, and log in for a gated model."
            ) from error
        configuration = getattr(whole, "vision_config", whole)  # of CLIP and its like, the half that sees
        if configuration.model_type == "timm_wrapper":
            raise InputError(f"{start} is a timm model. Use --encoder timm:{Path(name).name}.")
        _class_of(library, configuration, name)
        try:
            processor = library.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            swatches = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white", "red")]
            prepared = processor(images=swatches, return_tensors="pt")["pixel_values"]
        except Exception as error:  # as above
            raise InputError(
                f"{start} has no usable preprocessor_config.json, which says how to scale the pixels. Save the "
                "model's image processor beside it, with save_pretrained()."
            ) from error
    # Processors scale pixels by many different options, so this reads off what this one does to three flat colours.
    size = prepared.shape[-1]
    black, white, red = prepared[:, :, prepared.shape[-2] // 2, size // 2].double()
    return {
        "configuration": _plain(json.loads(configuration.to_json_string(use_diff=False))),
        "size": size,
        "mean": (black / (black - white)).round(decimals=5).tolist(),
        "sd": (1 / (white - black)).round(decimals=5).tolist(),
        "blue_first": bool((red - black).argmax() == 2),
    }


def _plain(entries: Mapping[str, Any]) -> dict[str, Any]:
    """A configuration without what the encoder does not use, and without any entry that could name code to fetch."""
    return {
        key: _plain(value) if isinstance(value, Mapping) else value
        for key, value in entries.items()
        if not key.startswith("_") and key not in (*_UNUSED, *_FETCHES_CODE)
    }


def _class_of(library: Any, configuration: Any, name: str) -> Any:
    """The model's class without a head, if it turns whole images into features."""
    kind = library.MODEL_MAPPING.get(type(configuration), None)
    sees = getattr(kind, "main_input_name", None) == "pixel_values"
    # A detector answers queries, a masked autoencoder hides patches at random, and a video model needs frames.
    other = any(getattr(configuration, key, None) for key in ("is_encoder_decoder", "mask_ratio", "num_frames"))
    if other or not sees:
        raise InputError(
            f"--encoder {PREFIX}{name}: is a {configuration.model_type} model, which does not turn an image into "
            f"features. Use an image classifier or a vision backbone, such as {_EXAMPLE}."
        )
    return kind


@final
class FromTransformers:
    """How to build and run one model, given its `read_architecture`."""

    def __init__(self, name: str, architecture: Mapping[str, Any]) -> None:
        self.name, self._architecture = name, architecture
        self.size, self.mean, self.sd = architecture["size"], architecture["mean"], architecture["sd"]
        self.repository = None if Path(name).is_dir() else name

    def build(self, size: int, pretrained: bool) -> Any:
        with _transformers() as library:
            configuration = library.AutoConfig.for_model(**_plain(self._architecture["configuration"]))
            kind = _class_of(library, configuration, self.name)
            # A classifier's checkpoint has no weights for this layer, which would be left random.
            options = {"add_pooling_layer": False} if "add_pooling_layer" in inspect.signature(kind).parameters else {}
            if not pretrained:
                return kind(configuration, **options)
            net, found = kind.from_pretrained(
                self.name, config=configuration, use_safetensors=True, dtype=torch.float32, output_loading_info=True,
                **options,
            )  # fmt: skip
        if missing := sorted(found["missing_keys"]):
            raise InputError(
                f"--encoder {PREFIX}{self.name}: its file lacks {counted(len(missing), 'tensor')} of the model "
                f"({listing(missing, 3)}). Save it again, or use another model."
            )
        return net

    def features(self, net: Any, images: Tensor) -> Tensor:
        return self._pooled(net, self._run(net, images, False), images.shape[-1])

    def stages(self, net: Any, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        output, size = self._run(net, images, True), images.shape[-1]
        return self._pooled(net, output, size), [_as_map(net, values, size) for values in output.hidden_states[1:]]

    def _run(self, net: Any, images: Tensor, hidden: bool) -> Any:
        resizes = "interpolate_pos_encoding" in inspect.signature(net.forward).parameters
        return net(
            pixel_values=images.flip(1) if self._architecture["blue_first"] else images,
            output_hidden_states=hidden,
            return_dict=True,
            **({"interpolate_pos_encoding": True} if resizes else {}),
        )

    def _pooled(self, net: Any, output: Any, size: int) -> Tensor:
        """The model's own summary of the image, or else its class token, or else its last map's mean."""
        last: Tensor = output.last_hidden_state
        pooled: Tensor | None = output.get("pooler_output")
        if pooled is not None:
            return pooled.flatten(1)
        maps = _as_map(net, last, size)
        return last[:, 0] if maps.numel() < last.numel() else maps.mean((2, 3))


def _as_map(net: Any, values: Tensor, size: int) -> Tensor:
    """(N, channels, height, width), from that or from (N, tokens, channels) in which the patches come last."""
    if values.ndim == 4:
        return values
    patch = getattr(net.config, "patch_size", None)
    side = size // patch if isinstance(patch, int) else 0
    if not side or not 0 <= values.shape[1] - side**2 <= _MOST_EXTRA_TOKENS:  # patches are merged on the way up
        side = math.isqrt(values.shape[1])
    return values[:, -(side**2) :].mT.reshape(len(values), -1, side, side)
