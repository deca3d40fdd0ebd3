"""Maps of how the evidence changes with the pixels."""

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
from pixeldrift.training.devices import Feed

PATCH, STEP = 0.01, 0.1
"""A map's unit is the change in evidence when this share of the square's area brightens by this share of the range."""


@final
@dataclass(frozen=True)
class Map:
    """The slope of the evidence, over the encoder's square, on some trials.

    Attributes:
        signed: (3, cells, cells): the mean over images, for red, green and blue. Their sum is that for brightness.
        sensitivity: (cells, cells): the root mean square over images, for the most telling change of colour.
        images: How many were averaged.
    """

    signed: NDArray[np.float64]
    sensitivity: NDArray[np.float64]
    images: int

    @property
    def brightness(self) -> NDArray[np.float64]:
        total: NDArray[np.float64] = self.signed.sum(0)
        return total

    def table(self, extent: int) -> pd.DataFrame:
        """A row for each cell, whose centre is `x` and `y` pixels from the top left corner."""
        y, x = (np.indices(self.sensitivity.shape) + 0.5) * extent / len(self.sensitivity)
        values = {"brightness": self.brightness, **dict(zip(["red", "green", "blue"], self.signed, strict=True))}
        columns = {"x": x, "y": y, **values, "sensitivity": self.sensitivity}
        return pd.DataFrame({name: own.ravel().astype(np.float32) for name, own in columns.items()})


def evidence_map(
    observer: Observer,
    feed: Feed,
    trials: TrialTensors,
    response: Tensor,
    canvas: Canvas,
    blur: float,
    advance: Callable[[int], None] = lambda count: None,
) -> Map:
    """The map of the evidence for each trial's `response`, in which each of the trials' images counts once.

    `blur` is an SD, as a share of the square's side.
    """
    cells = cells_for(blur, min(canvas.size, canvas.extent))
    spread = spreading(cells, blur, canvas.size).double()
    spread = spread / spread.sum(0) * canvas.size  # so that each cell holds a mean slope per unit of area
    distinct, which, counts = trials.image.unique(return_inverse=True, return_counts=True)
    total, squares = torch.zeros(3, cells, cells, dtype=torch.float64), torch.zeros(cells, cells, dtype=torch.float64)
    for number, images in enumerate(feed.inputs(distinct.numpy(), observer.batch)):
        rows = (which // observer.batch == number).nonzero()[:, 0]
        parameters = observer.parameters(images.requires_grad_(), trials[rows], which[rows] % observer.batch)
        evidence = advantage(parameters).gather(1, response[rows, None])[:, 0]
        slopes = spread.T @ gradient(evidence / counts[which[rows]], images).cpu().double() @ spread * PATCH * STEP
        total, squares = total + slopes.sum(0), squares + 3 * slopes.square().sum((0, 1))
        advance(len(images))
    return Map((total / len(distinct)).numpy(), (squares / len(distinct)).sqrt().numpy(), len(distinct))
