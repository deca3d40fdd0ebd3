"""One training step: augmentation, encoder, objective and optimiser. A GPU replays it as a graph."""

from collections.abc import Callable
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.encoders import BUILT_IN
from pixeldrift.stimuli.augment import Shift, Warp, as_input
from pixeldrift.training.descent.batches import Batches, Planner
from pixeldrift.training.descent.objectives import Objective
from pixeldrift.training.descent.optimiser import Optimiser
from pixeldrift.training.devices import Feed

_STEPS_BEFORE_CAPTURE = 2  # these compile the kernels and choose the convolutions' algorithms


@final
class Stepper:
    """Trains an objective's weights, which are already on the feed's device."""

    def __init__(self, objective: Objective, feed: Feed) -> None:
        network, trials, recipe = objective.network, objective.trials, objective.recipe
        self.objective, self._network, self._feed, self._trials = objective, network, feed, trials
        device, size = feed.device, network.size
        # Each trial of a step gathers its person's Cholesky factor, which bounds the step's size.
        gathered = max([1, *(weight[0].numel() for weight in objective.coefficients() if weight.ndim == 3)])
        most_trials = min(recipe.trials, max(64, 2 * 10**7 // gathered))
        self.planner = Planner(trials.image.cpu().numpy(), recipe.images, most_trials)
        self._prepare: Callable[[Tensor], Tensor] = as_input
        if recipe.augment:
            augment = Shift(size) if recipe.augment == "shift" else Warp(size, wide=recipe.augment == "wide warp")
            self._prepare = augment.to(device)
        # Instance norm treats each image alone, so a CPU can take the paper's network a few images at a time.
        self._chunk = network.chunk(device) if device.type == "cpu" and network.kind == "paper" else None
        # Other code may wait on the host, and a step with conditions has no fixed shape.
        self._graphed = device.type == "cuda" and network.kind in BUILT_IN and objective.condition is None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream() if self._graphed else None
        self._eager_steps = 0

        # A step reads and writes only these tensors, so that its graph stays valid.
        self._pixels = torch.empty(self.planner.images, size, size, 3, dtype=torch.uint8, device=device)
        self._batch = trials.person.new_zeros(3, self.planner.trials)
        self._pace = torch.zeros((), device=trials.rt.device)
        self._total = trials.rt.new_zeros(())

        self.optimiser = Optimiser(objective)

    def run(self, batches: Batches, schedule: NDArray[np.float64], advance: Callable[[int], None]) -> float:
        """Take one step per batch, at `schedule` times the peak rates. Returns the mean log-likelihood."""
        self._network.train()
        self._total.zero_()
        images, trials = (self._feed.stage(batches.images), torch.from_numpy(batches.trials).to(self._batch.device))
        paces = self._pace.new_tensor(schedule)
        for step in range(len(images)):
            self._pixels.copy_(self._feed.take(images[step]))
            self._batch.copy_(trials[step])
            self._pace.copy_(paces[step])
            if self._stream is None:
                self._step()
            else:
                self._replay(self._stream)
            advance(1)
        return float(self._total) / int(batches.trials[:, 2].sum())

    def _replay(self, stream: torch.cuda.Stream) -> None:
        if self._eager_steps < _STEPS_BEFORE_CAPTURE:
            self._eager_steps += 1
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._step()
            torch.cuda.current_stream().wait_stream(stream)
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=stream):
                self._step()
        self._graph.replay()

    def _step(self) -> None:
        self.objective.zero_grad()
        if self._chunk is None:
            self._loss(self._pixels, *self._batch).backward(retain_graph=self._graphed)  # see `overlapped`
        else:
            rows, place, live = self._batch
            for index, pixels in enumerate(self._pixels.split(self._chunk)):
                own = (place // self._chunk == index) & (live > 0)
                if own.any():
                    self._loss(pixels, rows[own], place[own] % self._chunk, live[own]).backward()
        self.optimiser.step(self._pace)

    def _loss(self, pixels: Tensor, rows: Tensor, place: Tensor, live: Tensor) -> Tensor:
        """These trials' share of the negative objective, scaled so that a step averages one trial's worth."""

        def encode() -> Tensor:
            outputs: Tensor = self._network(self._prepare(pixels), reduced=True)
            return outputs.to(rows.device).double().index_select(0, place)

        (log_lik, gain), weight = self.objective.gains(rows, encode), live.double()
        self._total += log_lik.detach() @ weight
        return torch.dot(gain, weight) * (-self.planner.steps_per_epoch / len(self._trials))
