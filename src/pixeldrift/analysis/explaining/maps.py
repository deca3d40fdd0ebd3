"""Maps of how the evidence depends on the pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.analysis.explaining.fields import cells_for, spreading
from pixeldrift.analysis.explaining.observer import Observer, advantage, gradient
from pixeldrift.io.pictures import Canvas
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.stimuli.augment import as_input
from pixeldrift.training.devices import Feed

PATCH, STEP = 0.01, 0.1
"""Maps are of a patch that has this share of the square's area. In a template it brightens by `STEP` of the range."""

_FEWEST_POINTS = 16  # on the paths to all of a map's images
_MOST_COMPARED = 200  # images, to see where they vary


@final
@dataclass(frozen=True)
class Map:
    """How the evidence on some trials depends on each cell of the encoder's square.

    Attributes:
        template: (3, cells, cells): its mean slope, for red, green and blue. Their sum is that for brightness.
        contribution: (cells, cells): what the cell adds to it, on the way from the median image to each trial's.
        importance: (cells, cells): the same, counted without its sign.
        variation: (cells, cells): the SD of its pixels across the images. Where that is 0, no trial tested the slope.
        images: How many were averaged.
    """

    template: NDArray[np.float64]
    contribution: NDArray[np.float64]
    importance: NDArray[np.float64]
    variation: NDArray[np.float64]
    images: int

    @property
    def brightness(self) -> NDArray[np.float64]:
        total: NDArray[np.float64] = self.template.sum(0)
        return total

    def blank(self) -> "Map":
        nothing = np.zeros_like(self.importance)
        return Map(np.zeros_like(self.template), nothing, nothing, self.variation, self.images)

    def table(self, extent: int) -> pd.DataFrame:
        """A row for each cell, whose centre is `x` and `y` pixels from the top left corner."""
        y, x = (np.indices(self.importance.shape) + 0.5) * extent / len(self.importance)
        columns = {"x": x, "y": y, "importance": self.importance, "contribution": self.contribution}
        columns |= {"template": self.brightness, **dict(zip(["red", "green", "blue"], self.template, strict=True))}
        return pd.DataFrame({name: own.ravel().astype(np.float32) for name, own in columns.items()})


@final
class Mapper:
    """Makes maps. `usual` (N, size, size, 3) samples the run's images, and `blur` is an SD in shares of the side."""

    def __init__(self, observer: Observer, usual: NDArray[np.uint8], canvas: Canvas, blur: float) -> None:
        self._observer, self._size = observer, canvas.size
        spread = spreading(cells_for(blur, min(canvas.size, canvas.extent)), blur, canvas.size).double()
        self._spread = spread / spread.sum(0)
        self._median = as_input(torch.tensor(np.median(usual, 0)[None]))

    def _smoothed(self, pixels: Tensor) -> Tensor:
        """Each cell's weighted mean of the pixels around it."""
        return self._spread.T @ pixels.cpu().double() @ self._spread

    def of(self, feed: Feed, trials: TrialTensors, response: Tensor, advance: Callable[[int], None]) -> Map:
        """The map of the evidence for each trial's `response`. Each of the feed's images counts once.

        Contributions are integrated gradients. Many images share the integral, with one point on each one's path.
        """
        count, median, batch = len(feed.store), self._median.to(feed.device), self._observer.batch
        points, cells = -(-_FEWEST_POINTS // count), self._spread.shape[1]
        order = torch.randperm(points * count, generator=torch.Generator().manual_seed(0))
        along = ((order + 0.5) / len(order)).view(points, count, 1, 1, 1).to(feed.device)
        repeats, sums = torch.bincount(trials.image), torch.zeros(5, cells, cells, dtype=torch.float64)
        for number, images in enumerate(feed.apply(lambda images: images, np.arange(count), batch)):
            rows = (trials.image // batch == number).nonzero()[:, 0]
            shown = trials[rows], response[rows], 1 / repeats[trials.image[rows]]
            sums[:3] += self._smoothed(self._slopes(images, *shown)).sum(0) * STEP
            for share in along[:, number * batch : (number + 1) * batch]:
                slopes = self._slopes(torch.lerp(median, images, share), *shown)
                added = self._smoothed((slopes * (images - median)).sum(1)) / points
                sums[3:] += torch.stack([added.sum(0), added.abs().sum(0)])
            advance(len(images))
        means = (sums * PATCH * self._size**2 / count).numpy()
        pixels = feed.store.take(np.arange(min(count, _MOST_COMPARED)))
        variation = self._smoothed(as_input(torch.tensor(pixels)).std(0, correction=0).mean(0)).numpy()
        return Map(means[:3], means[3], means[4], variation, count)

    def _slopes(self, images: Tensor, trials: TrialTensors, response: Tensor, weight: Tensor) -> Tensor:
        """The gradient of the weighted evidence, by one batch of images."""
        images = images.detach().requires_grad_()
        parameters = self._observer.parameters(images, trials, trials.image % self._observer.batch)
        return gradient(advantage(parameters).gather(1, response[:, None])[:, 0] * weight, images)
