"""Searches for a smooth change to an image that alters the model's decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from pixeldrift.analysis.explaining.fields import cells_for, spreading
from pixeldrift.analysis.explaining.observer import Observer, gradient
from pixeldrift.decision.observed import Censored, Observed
from pixeldrift.io.pictures import Canvas
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.stimuli.augment import as_input

FLIP = "flip"
TIMED_GOALS, UNTIMED_GOALS = ("faster", "slower", FLIP), ("easier", "harder", FLIP)
_STEPS = 16
_FLIP_ROOM = 3  # times the limit, since a flip stops as soon as it is clear
_NOTABLE = 0.01  # as a share of the RT, or as a chance
_FLIPPED, _KEPT = 1.1, 0.2  # log odds: 3 to 1 for the new choice, and 55 to 45 for the old one


@final
@dataclass(frozen=True)
class Kind:
    """A family of changes. Each is a smooth field, so none can hide in noise that a person would not see.

    Attributes:
        channels: 1 adds shares of the range to the brightness, and 3 to each colour. 2 displaces the pixels, by
            shares of the side.
        blur: The field's smoothness, as an SD in shares of the side.
        limit: Its largest root mean square, at a strength of 1.
    """

    channels: int
    blur: float
    limit: float

    def field(self, grids: Tensor, size: int) -> Tensor:
        spread = spreading(grids.shape[-1], self.blur, size).to(grids.device)
        return spread @ grids @ spread.T

    def apply(self, images: Tensor, grids: Tensor) -> Tensor:
        """(N, 3, side, side) images in 0..1, of any side, each changed by its grid."""
        size = images.shape[-1]
        field = self.field(grids, size)
        if self.channels != 2:
            return (images + field).clamp(0, 1)
        centres = (2 * torch.arange(size, device=images.device) + 1) / size - 1
        sources = (torch.stack(torch.meshgrid(centres, centres, indexing="xy")) - 2 * field).permute(0, 2, 3, 1)
        return functional.grid_sample(images, sources, padding_mode="border", align_corners=False)


KINDS = {"shade": Kind(1, 1 / 40, 0.06), "tint": Kind(3, 1 / 40, 0.06), "warp": Kind(2, 1 / 16, 0.008)}


def change_picture(
    observer: Observer,
    picture: Image.Image,
    trial: TrialTensors,
    goals: Sequence[str],
    kind: Kind,
    strength: float,
    canvas: Canvas,
    device: torch.device,
) -> list[Image.Image]:
    """A grey or RGB picture, changed for each goal, in 8 bits and at its own size. `trial` is one that showed it."""
    left, top = ((canvas.extent - side) // 2 for side in picture.size)
    box = left, top, left + picture.width, top + picture.height
    seen, inside = (
        as_input(torch.tensor(own)[None]).to(device)
        for own in (
            canvas.place(picture),
            Canvas(canvas.size, canvas.extent, "black").place(Image.new("L", picture.size, 255)),
        )
    )
    cells = cells_for(kind.blur, min(canvas.size, canvas.extent))
    start = torch.zeros(len(goals), kind.channels, cells, cells, device=device)
    trials = trial[torch.zeros(len(goals), dtype=torch.long)]
    grids = _search(observer, seen, inside[:, :1], trials, goals, kind, strength * kind.limit, start)
    whole = as_input(torch.tensor(Canvas(canvas.extent, canvas.extent, canvas.background).place(picture))[None])
    arrays = ((255 * kind.apply(whole, grid[None])[0]).round().byte().permute(1, 2, 0).numpy() for grid in grids.cpu())
    mode = "RGB" if kind.channels == 3 else picture.mode
    return [Image.fromarray(np.ascontiguousarray(array)).crop(box).convert(mode) for array in arrays]


def _search(
    observer: Observer,
    image: Tensor,
    inside: Tensor,
    trials: TrialTensors,
    goals: Sequence[str],
    kind: Kind,
    limit: float,
    grids: Tensor,
) -> Tensor:
    """Gradient ascent, in steps of a set size, within a limit on the field. It returns each goal's best grid."""

    def size(grids: Tensor) -> Tensor:
        squares = kind.field(grids, image.shape[-1]).square() * inside
        return (squares.mean((1, 2, 3), keepdim=True) / inside.mean()).sqrt().clamp_min(1e-30)

    images, best, highest = image.expand(len(goals), -1, -1, -1), grids.clone(), torch.full([len(goals)], -torch.inf)
    limits = limit * grids.new_tensor([_FLIP_ROOM if goal == FLIP else 1 for goal in goals]).view(-1, 1, 1, 1)
    stride = (limit + limits) / 12
    with torch.no_grad():
        chosen, rival = _outcomes(observer.decisions(image, trials[torch.arange(1)]))[0][0].topk(2).indices
    for _ in range(_STEPS):
        changed = torch.lerp(images, kind.apply(images, grids.requires_grad_()), inside)
        scores = _scores(observer.decisions(changed, trials), goals, int(chosen), int(rival))
        slope, grids = gradient(scores, grids), grids.detach()
        better = scores.detach() > highest
        highest = torch.where(better, scores.detach(), highest)
        best[better], stride[~better] = grids[better], 0.6 * stride[~better]
        slope = slope / slope.abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-30)
        grids = grids + stride * slope / size(slope)
        grids = grids * (limits / size(grids)).clamp_max(1)
    return best


def _outcomes(decisions: Observed) -> tuple[Tensor, Tensor]:
    """Each response's log chance (trials, K), where that of a withheld one is of no response, and the mean RT."""
    chances, rt = decisions.outcomes()
    mean_rt = (chances * rt).sum(1) / chances.sum(1)
    if isinstance(decisions, Censored) and decisions.withheld:
        chances = torch.cat([1 - chances[:, 1:], chances[:, 1:]], 1)
    return chances.clamp_min(1e-12).log(), mean_rt


def _scores(decisions: Observed, goals: Sequence[str], chosen: int, rival: int) -> Tensor:
    """How well each distribution meets its goal. A flip aims to be clear and no more, and so stays small."""
    chances, mean_rt = _outcomes(decisions)
    others = chances.index_fill(1, torch.tensor(chosen), -torch.inf)
    lead = chances[:, chosen] - others.amax(1)
    ease = -mean_rt.log() if goals == TIMED_GOALS else lead
    kept = 2 * (lead - _KEPT).clamp_max(0)
    flipped = -(chances[:, rival] - chances[:, chosen] - _FLIPPED).abs()
    return torch.stack([ease + kept, kept - ease, flipped]).diagonal().float()


def judged(goal: pd.Series, chances: pd.DataFrame, mean_rt: pd.Series | None) -> pd.DataFrame:
    """Each stimulus's `likeliest` response, and whether it `met` its goal. Each original comes before its changes."""
    original = pd.Series(goal.index).where(goal == "original").ffill().astype(int).to_numpy()
    likeliest, chance = chances.idxmax(axis=1).to_numpy(), chances.max(axis=1).to_numpy()
    gained = chance - chance[original]
    if goal.isin(TIMED_GOALS[:2]).any() and mean_rt is not None:
        gained = np.log(mean_rt.to_numpy(float)[original] / mean_rt.to_numpy(float))
    wanted = np.where(goal.isin([TIMED_GOALS[0], UNTIMED_GOALS[0]]), gained, -gained) > _NOTABLE
    kept = likeliest == likeliest[original]
    met = pd.Series(np.where(np.where(goal == FLIP, ~kept, kept & wanted), "yes", "no")).mask(goal == "original", "")
    return pd.DataFrame({"met": met, "likeliest": likeliest})


@final
@dataclass(frozen=True)
class Changed:
    """New stimuli.

    Attributes:
        table: A row for each file, with each original before its changes.
        files, pictures: By the file's name, its PNG bytes and its picture.
        population: Whether they are for a new person from the group.
        chance: That of each one's likeliest response.
    """

    table: pd.DataFrame
    files: dict[str, bytes]
    pictures: dict[str, Image.Image]
    population: bool
    chance: pd.Series
