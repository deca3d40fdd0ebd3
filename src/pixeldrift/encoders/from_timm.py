"""Networks from timm, named as timm:NAME."""

from typing import Any, final

from torch import Tensor

from pixeldrift.errors import InputError

PREFIX = "timm:"


def _timm() -> Any:
    """It takes seconds to import, so that waits until it is needed."""
    import timm

    return timm


@final
class FromTimm:
    """How to build and run one of timm's models, without its classifier."""

    def __init__(self, name: str) -> None:
        try:
            found = _timm().get_pretrained_cfg(name, allow_unregistered=False)
        except RuntimeError as error:
            raise InputError(
                f"--encoder {PREFIX}{name}: timm has no such model. Use a name from timm.list_pretrained(), such as "
                f"{PREFIX}resnet18.a1_in1k."
            ) from error
        self.name, self.size, self.mean, self.sd = name, int(found.input_size[-1]), found.mean, found.std
        self.repository: str | None = found.hf_hub_id
        self._fixed_size = found.fixed_input_size

    def build(self, size: int, pretrained: bool) -> Any:
        resized = {"img_size": size} if self._fixed_size and size != self.size else {}
        try:
            return _timm().create_model(self.name, num_classes=0, pretrained=pretrained, **resized)
        except (TypeError, AssertionError) as error:
            raise InputError(f"{PREFIX}{self.name} cannot take {size} pixels. Leave --image-size out.") from error

    def features(self, net: Any, images: Tensor) -> Tensor:
        features: Tensor = net(images)
        return features

    def stages(self, net: Any, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        if not hasattr(net, "forward_intermediates"):
            return net(images), []
        last, maps = net.forward_intermediates(images)
        return net.forward_head(last), maps
