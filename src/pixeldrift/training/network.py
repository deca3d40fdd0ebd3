"""An encoder and its readout, which together supply a model's columns."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pixeldrift.encoders import BUILT_IN
from pixeldrift.encoders.backbone import Backbone
from pixeldrift.encoders.features import FINE_LUMINANCE, Features
from pixeldrift.encoders.inspect import count_features, layer_reader
from pixeldrift.encoders.mst import MST, Mst
from pixeldrift.model.columns import FITTED, NAMING, columns_of, distractor_chances
from pixeldrift.model.settings import CUSTOM
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.progress import Progress
from pixeldrift.training.devices import CPU, AnyFeed, has_bfloat16


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A copy of a module's state, on the CPU and ready to save."""
    state = module.state_dict().items()
    return {name: value.to(CPU, copy=True, memory_format=torch.contiguous_format) for name, value in state}


def build_encoder(spec: Spec) -> nn.Module:
    """The encoder that a spec names, with untrained weights."""
    assert spec.canvas is not None
    if spec.encoder in BUILT_IN:
        return BUILT_IN[spec.encoder](spec.canvas.size)
    return Mst() if spec.encoder == MST else Backbone(spec.encoder, spec.canvas.size, spec.architecture)


@final
class Network(nn.Module):
    """A network with untrained weights. It takes a copy of `encoder`, if that exists already.

    `widths` has the size of each group of features that its readout sees, by name.
    """

    def __init__(self, spec: Spec, encoder: nn.Module | None = None) -> None:
        super().__init__()
        assert spec.canvas is not None
        assert spec.readout is not None
        self.kind, self.size, self.choices = spec.encoder, spec.canvas.size, len(spec.labels)
        self.columns = own = spec.readout
        self.encoder = build_encoder(spec) if encoder is None else copy.deepcopy(encoder).cpu().float()
        width = len(self.encoder.kinds) if isinstance(self.encoder, Mst) else count_features(self.encoder, self.size)
        self.widths, self._features = {"output": width // max(1, own.steps)}, None
        if own.frozen and self.kind != MST:
            with torch.no_grad():
                blank = torch.zeros(2, 3, self.size, self.size)
                self._features = Features.choose(self.encoder, blank, own.grids)
                self.widths = {name: group.shape[1] for name, group in self._features.of(self.encoder, blank).items()}
        outputs = NAMING + len(FITTED) * own.channels if own.frozen else own.plain * own.channels + own.pulse
        self.readout = nn.Linear(sum(self.widths.values()), self.choices * (outputs + 1))

    def features(self, images: Tensor, reduced: bool = False) -> Tensor:
        """What the readout sees (N, sum of `widths`), for each of any steps in turn. `images` may be overwritten."""
        if self._features:
            return torch.cat(list(self._features.of(self.encoder, self._laid_out(images)).values()), 1)
        if isinstance(self.encoder, Mst) and self.columns.frames:  # one frame's noise would saturate its units
            return self.encoder.drive(images)
        return self.encode(images, reduced)

    @property
    def fine_grids(self) -> list[int]:
        """The places among `widths` of the groups that are one fine grid each."""
        return [place for place, name in enumerate(self.widths) if name in FINE_LUMINANCE]

    def _laid_out(self, images: Tensor) -> Tensor:
        return images.contiguous() if self.kind == CUSTOM else images  # a user's module may call view()

    def encode(self, images: Tensor, reduced: bool = False) -> Tensor:
        """The encoder's own output (N, features). `images` may be overwritten."""
        images = self._laid_out(images)
        if reduced and self.kind == "paper" and has_bfloat16(images.device):
            with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
                features: Tensor = self.encoder(images)
        else:
            features = self.encoder(images)
        return features.flatten(1).float()

    def forward(self, images: Tensor, reduced: bool = False) -> Tensor:
        """(N, K, outputs + 1): the evidence, and last an output for the auxiliary loss.

        The evidence is each channel's in turn, and for each, the shared output and then the people's.

        `reduced` allows bfloat16 in the encoder.
        """
        return self.read_out(self.features(images, reduced))

    def read_out(self, features: Tensor) -> Tensor:
        own = self.columns
        steps = self.readout(features.unflatten(1, (max(1, own.steps), -1))).unflatten(2, (self.choices, -1))
        outputs: Tensor = steps.mean(1)
        if own.frozen or not (own.steps or own.pulse):
            return outputs
        constant, pulse, auxiliary = outputs.split([own.plain * own.channels, int(own.pulse), 1], 2)
        course = (steps - outputs[:, None])[:, : own.steps, :, : own.plain].transpose(1, 2).flatten(2)
        pulse = distractor_chances(pulse[..., 0])[..., None] if own.pulse else pulse
        return torch.cat([constant, course, pulse, auxiliary], 2)

    def chunk(self, device: torch.device) -> int:
        """How many images to run at once: on a CPU, few enough to stay in its cache."""
        images_at_128 = 256 if device.type != "cpu" else 4 if self.kind == "paper" else 16 if self._features else 64
        return max(1, min(256, round(images_at_128 * (128 / self.size) ** 2)))

    def place(self, device: torch.device = CPU) -> None:
        """Move it to the device, in the layout that suits it."""
        layout = torch.preserve_format if self.kind == CUSTOM else torch.channels_last
        self.to(device, memory_format=layout)  # type: ignore[call-overload]

    @contextmanager
    def placed(self, device: torch.device) -> Iterator[None]:
        """On the device for a while, and then back on the CPU."""
        self.place(device)
        try:
            yield
        finally:
            self.place(CPU)

    def warm_up(self, device: torch.device) -> None:
        """Compile and load the paper encoder's GPU kernels. It changes nothing, so it can run beside other work."""
        if self.kind == "paper" and device.type == "cuda":
            network = copy.deepcopy(self).eval()
            images = torch.zeros(network.chunk(device), network.size, network.size, 3, device=device).permute(
                0, 3, 1, 2
            )
            with torch.cuda.device(device):  # a new thread starts on the first GPU
                network(images, reduced=True).sum().backward()

    @torch.no_grad()
    def evidence(
        self,
        feed: AnyFeed,
        trials: TrialTensors,
        reduced: bool = False,
        advance: Callable[[int], None] = lambda count: None,
    ) -> Tensor:
        """Each trial's evidence (trials, K, outputs), from one pass over each distinct image."""
        distinct, which = np.unique(trials.image.cpu().numpy(), return_inverse=True)
        outputs = self._over(feed, distinct, lambda batch: self(batch, reduced)[..., :-1], reduced, advance)
        outputs = outputs.to(trials.rt.device).double()[torch.from_numpy(which)]
        return columns_of(outputs, trials, self.columns)

    @torch.no_grad()
    def apply_to(
        self, feed: AnyFeed, images: NDArray[np.int64], method: Callable[[Tensor], Tensor], progress: Progress
    ) -> Tensor:
        """What one of its methods gives for each of some images, on the CPU."""
        with progress.task("Encoding images", len(images)) as advance:
            return self._over(feed, images, lambda batch: method(batch).cpu(), False, advance)

    def _over(
        self,
        feed: AnyFeed,
        images: NDArray[np.int64],
        method: Callable[[Tensor], Tensor],
        reduced: bool,
        advance: Callable[[int], None],
    ) -> Tensor:
        self.eval()
        found, done = torch.empty(0), 0
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=reduced):  # so that a GPU predicts as a CPU does
            for part in feed.apply(method, images, self.chunk(feed.device)):
                # One array from the start, since a list of parts would hold all features twice.
                found = found if done else part.new_empty(len(images), *part.shape[1:])
                found[done : done + len(part)], done = part, done + len(part)
                advance(len(part))
        return found

    def activations(self, feed: AnyFeed, images: NDArray[np.int64]) -> dict[str, NDArray[np.float32]]:
        """Each layer's (len(images), units) activations. `images` index the feed's store, and may repeat.

        A movie's are the means over its frames, unless the encoder takes it whole.
        """
        distinct, which = np.unique(images, return_inverse=True)
        read, widths = layer_reader(self.encoder, feed.device), dict[str, int]()

        def side_by_side(batch: Tensor) -> Tensor:
            layers = read(batch)
            widths.update({name: own.shape[1] for name, own in layers.items()})
            return torch.cat(list(layers.values()), 1)

        found = self._over(feed, distinct, side_by_side, False, lambda count: None).split(list(widths.values()), 1)
        return {name: own.numpy()[which] for name, own in zip(widths, found, strict=True)}
