"""Chooses where and in what precision to compute, and brings images there."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.encoders.mst import MST
from pixeldrift.errors import InputError
from pixeldrift.io.pictures import Canvas
from pixeldrift.model.settings import check_choice
from pixeldrift.model.spec import Spec
from pixeldrift.progress import Progress
from pixeldrift.stimuli.augment import as_input
from pixeldrift.stimuli.dot_movies import SEED_COLUMN
from pixeldrift.stimuli.images import Stills
from pixeldrift.stimuli.movies import Movies
from pixeldrift.stimuli.store import ImageStore
from pixeldrift.training.energies import MovieFeed
from pixeldrift.training.frames import FrameFeed
from pixeldrift.trials.stimuli import Stimuli

CPU = torch.device("cpu")


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    check_choice("device", name, ["auto", *available])
    if name != "auto" and not available[name]:
        raise InputError(f"--device {name} is not available to this PyTorch installation. Use --device auto.")
    return torch.device(next(kind for kind, present in available.items() if present and name in ("auto", kind)))


def exact_device(device: torch.device) -> torch.device:
    """Where the likelihood runs. It needs float64, which Apple's GPUs lack."""
    return CPU if device.type == "mps" else device


def own_generators(device: torch.device) -> AbstractContextManager[None]:
    """Puts the caller's random generators back as they were, whatever training draws."""
    forked: AbstractContextManager[None] = torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])
    return forked


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@final
class Feed:
    """A store's images on a device: all at once where they fit, and otherwise a batch at a time."""

    def __init__(self, store: ImageStore, device: torch.device, resident: bool = True) -> None:
        self.store, self.device = store, device
        self._all = torch.from_numpy(store.pixels) if device.type == "cpu" and store.pixels is not None else None
        if resident and device.type == "cuda" and np.prod(store.shape) < 0.4 * torch.cuda.mem_get_info()[0]:
            self._all = torch.empty(store.shape, dtype=torch.uint8, device=device)
            for start in range(0, len(store), 256):
                indices = np.arange(start, min(start + 256, len(store)))
                self._all[start : start + 256] = torch.from_numpy(store.take(indices))

    @staticmethod
    def of(stimuli: Stills, canvas: Canvas, device: torch.device, progress: Progress, resident: bool = True) -> "Feed":
        """Read the images. `resident` pays off when they are used many times."""
        with progress.task("Reading images", len(stimuli)) as advance:
            return Feed(ImageStore.of(stimuli, canvas, advance), device, resident)

    def stage(self, indices: NDArray[np.int64]) -> Tensor:
        """Put indices where `take` needs them, in one transfer for many batches."""
        return torch.tensor(indices, device=CPU if self._all is None else self.device)

    def take(self, indices: Tensor) -> Tensor:
        """(len(indices), size, size, 3) bytes on the device, without waiting for it."""
        if self._all is not None:
            return self._all.index_select(0, indices)
        pixels = torch.from_numpy(self.store.take(indices.numpy()))
        if self.device.type == "cuda":
            return pixels.pin_memory().to(self.device, non_blocking=True)
        return pixels.to(self.device)

    def apply(self, method: Callable[[Tensor], Tensor], indices: NDArray[np.int64], batch: int) -> Iterator[Tensor]:
        """What an encoder's method gives for some images, `batch` at a time."""
        return (method(as_input(self.take(part))) for part in self.stage(indices).split(batch))

    def sample(self, indices: NDArray[np.int64]) -> Tensor:
        """Some images, as an encoder takes them."""
        return as_input(self.take(self.stage(indices)))


AnyFeed = Feed | MovieFeed | FrameFeed


def feed_for(
    stimuli: Stimuli | None, spec: Spec, device: torch.device, progress: Progress, resident: bool = False
) -> AnyFeed | None:
    """The encoder's inputs, if the model has an encoder."""
    if spec.canvas and isinstance(stimuli, Stills):
        return Feed.of(stimuli, spec.canvas, device, progress, resident)
    if not (spec.canvas and isinstance(stimuli, Movies)):
        return None
    if spec.encoder == MST and not spec.frames:
        return MovieFeed(stimuli, spec.canvas, device, progress)
    if not stimuli.exact:
        raise InputError(
            f"Without a '{SEED_COLUMN}' column, the frames that people saw are not known, and only --encoder mst can "
            "take such movies, as wholes. Add the seeds, or leave --encoder and --from-image out."
        )
    return FrameFeed(stimuli, spec.canvas, spec.encoder, device)
