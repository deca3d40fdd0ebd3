"""Brings movies to an encoder one frame after another."""

from collections.abc import Callable, Iterator
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.encoders.motion import motion_by_frame
from pixeldrift.encoders.mst import MST
from pixeldrift.io.pictures import Canvas
from pixeldrift.model.settings import CUSTOM
from pixeldrift.stimuli.augment import as_input
from pixeldrift.stimuli.movies import Movies, Reel

_TYPICAL = 0.5  # seconds. A frame's motion energy is scaled to so long a movie, for which the MST units are tuned


@final
class FrameFeed:
    """What a `Feed` is to images. The `encoder` "mst" is given each frame's motion energy, and any other its pixels."""

    def __init__(self, movies: Movies, canvas: Canvas, encoder: str, device: torch.device) -> None:
        self.device, self._movies, self._canvas, self._encoder = device, movies, canvas, encoder
        self._clips = movies.clips()[0]

    def _frames(self, indices: NDArray[np.int64]) -> Iterator[Tensor]:
        return map(self._input, self._movies.play([self._clips[index] for index in indices], self._canvas))

    def _input(self, reel: Reel) -> Tensor:
        if self._encoder == MST:
            return (_TYPICAL * motion_by_frame(torch.from_numpy(reel.grey) / 255, reel.rate)).to(self.device)
        return as_input(torch.from_numpy(reel.colour).to(self.device))

    def by_frame(self, method: Callable[[Tensor], Tensor], indices: NDArray[np.int64], batch: int) -> Iterator[Tensor]:
        """What an encoder's method gives (frames, ...) for each movie. A user's module gets all frames at once."""
        for frames in self._frames(indices):
            yield torch.cat([method(part) for part in frames.split(len(frames) if self._encoder == CUSTOM else batch)])

    def apply(self, method: Callable[[Tensor], Tensor], indices: NDArray[np.int64], batch: int) -> Iterator[Tensor]:
        """Its mean over each movie's frames (1, ...)."""
        return (own.mean(0, keepdim=True) for own in self.by_frame(method, indices, batch))

    def sample(self, indices: NDArray[np.int64]) -> Tensor:
        """The middle frame of each."""
        return torch.stack([frames[len(frames) // 2].clone() for frames in self._frames(indices)])
