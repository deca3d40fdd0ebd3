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
from pixeldrift.encoders.features import frozen_features
from pixeldrift.encoders.inspect import count_features, layer_reader
from pixeldrift.encoders.mst import MST, Mst
from pixeldrift.model.columns import CALIBRATING, FITTED, NAMING, columns_of
from pixeldrift.model.settings import CUSTOM
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.progress import Progress
from pixeldrift.training.devices import CPU, AnyFeed, has_bfloat16


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A copy of a module's state, on the CPU and ready to save."""
    state = module.state_dict().items()
    return {name: value.to(CPU, copy=True, memory_format=torch.contiguous_format) for name, value in state}


@final
class Network(nn.Module):
    """A network with untrained weights. It takes a copy of `encoder`, if that exists already."""

    def __init__(self, spec: Spec, encoder: nn.Module | None = None) -> None:
        super().__init__()
        assert spec.canvas is not None
        assert spec.readout is not None
        self.kind, self.size, self.choices = spec.encoder, spec.canvas.size, len(spec.labels)
        self.columns, self.frozen, size = spec.readout, spec.readout.frozen, spec.canvas.size
        if encoder is not None:
            self.encoder: nn.Module = copy.deepcopy(encoder).cpu().float()
        elif self.kind == MST:
            self.encoder = Mst()
        else:
            self.encoder = (
                BUILT_IN[self.kind](size) if self.kind in BUILT_IN else Backbone(self.kind, size, spec.architecture)
            )
        width = len(self.encoder.kinds) if isinstance(self.encoder, Mst) else count_features(self.encoder, size)
        self.widths, outputs = (
            [width],
            self.columns.channels * (self.columns.outputs - len(CALIBRATING) * self.columns.calibrated),
        )
        if self.frozen:
            with torch.no_grad():
                groups = frozen_features(self.encoder, torch.zeros(2, 3, size, size), self.columns.grids)
            self.widths, outputs = [group.shape[1] for group in groups], NAMING + len(FITTED) * self.columns.channels
        self.readout = nn.Linear(sum(self.widths), self.choices * (outputs + 1))

    def features(self, images: Tensor, reduced: bool = False) -> Tensor:
        """What the readout sees (N, sum of `widths`). `images` may be overwritten."""
        if self.frozen:
            return torch.cat(frozen_features(self.encoder, self._laid_out(images), self.columns.grids), 1)
        return self.encode(images, reduced)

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

        The evidence is the drift's and then each start's, and for each, the shared output and then the people's.

        `reduced` allows bfloat16 in the encoder.
        """
        return self.read_out(self.features(images, reduced))

    def read_out(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.readout(features).unflatten(1, (self.choices, -1))
        return outputs

    def chunk(self, device: torch.device) -> int:
        """How many images to run at once: on a CPU, few enough to stay in its cache."""
        images_at_128 = 256 if device.type != "cpu" else 4 if self.kind == "paper" else 16 if self.frozen else 64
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
            for batch in feed.inputs(images, self.chunk(feed.device)):
                part = method(batch)
                # One array from the start, since a list of parts would hold all features twice.
                found = found if done else part.new_empty(len(images), *part.shape[1:])
                found[done : done + len(part)], done = part, done + len(part)
                advance(len(batch))
        return found

    def activations(self, feed: AnyFeed, images: NDArray[np.int64]) -> dict[str, NDArray[np.float32]]:
        """Each layer's (len(images), units) activations. `images` index the feed's store, and may repeat."""
        distinct, which = np.unique(images, return_inverse=True)
        read = layer_reader(self.encoder, feed.device)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # so that a GPU's agree with a CPU's
            parts = [read(batch) for batch in feed.inputs(distinct, self.chunk(feed.device))]
        return {name: torch.cat([part[name] for part in parts]).numpy()[which] for name in parts[0]}
