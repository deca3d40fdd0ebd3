"""One training step: augmentation, encoder, variational objective and optimiser. A GPU replays it as a graph."""

from collections.abc import Callable
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixeldrift.decision.overlap import overlapped
from pixeldrift.fitting.batches import Batches, Planner
from pixeldrift.fitting.devices import Feed
from pixeldrift.fitting.model import Model
from pixeldrift.fitting.optimiser import Optimiser
from pixeldrift.fitting.posterior import draw
from pixeldrift.fitting.recipes import Recipe
from pixeldrift.fitting.settings import CUSTOM
from pixeldrift.fitting.tensors import TrialTensors
from pixeldrift.stimuli.augment import Shift, Warp, as_input

_STEPS_BEFORE_CAPTURE = 2  # these compile the kernels and choose the convolutions' algorithms


@final
class Stepper:
    """Trains a model, which is already on the feed's device, on some trials."""

    def __init__(self, model: Model, feed: Feed, trials: TrialTensors, recipe: Recipe) -> None:
        assert model.network is not None
        self._model, self._network, self._feed, self._trials, self._recipe = (
            model,
            model.network,
            feed,
            trials,
            recipe,
        )
        device, size = feed.device, model.network.size
        # Each trial of a step gathers its person's Cholesky factor, which bounds the step's size.
        most_trials = min(recipe.trials, max(64, 2 * 10**7 // model.posterior.raw_factor[0].numel()))
        self.planner = Planner(trials.image.cpu().numpy(), recipe.images, most_trials)
        self._prepare: Callable[[Tensor], Tensor] = as_input
        if recipe.augment:
            augment = Shift(size) if recipe.augment == "shift" else Warp(size, wide=recipe.augment == "wide warp")
            self._prepare = augment.to(device)
        # Instance norm treats each image alone, so a CPU can take the paper's network a few images at a time.
        self._chunk = model.network.chunk(device) if device.type == "cpu" and model.spec.encoder == "paper" else None
        self._graphed = device.type == "cuda" and model.spec.encoder != CUSTOM  # a user's code may wait on the host
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream() if self._graphed else None
        self._eager_steps = 0

        # A step reads and writes only these tensors, so that its graph stays valid.
        self._pixels = torch.empty(self.planner.images, size, size, 3, dtype=torch.uint8, device=device)
        self._batch = trials.person.new_zeros(3, self.planner.trials)
        self._pace = torch.zeros((), device=trials.rt.device)
        self._total = trials.rt.new_zeros(())
        self._one_hot = torch.eye(model.network.choices, dtype=torch.float64, device=trials.rt.device)

        self.optimiser = Optimiser(model, recipe)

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
        self._model.zero_grad()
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
        """These trials' share of the negative ELBO, scaled so that a step averages one trial's worth."""
        drawn, outputs = overlapped(
            lambda: self._draw(rows), lambda: self._network(self._prepare(pixels), reduced=True)
        )
        trials, values, prior = drawn
        outputs = outputs.to(rows.device).double().index_select(0, place)
        evidence, guide = outputs[..., :-1], outputs[..., -1]
        distribution = self._model.coefficients.distribution(values, evidence, trials)
        gain, weight = distribution.log_density(trials.rt, trials.response).mean(0), live.double()
        self._total += gain.detach() @ weight
        if self._recipe.guide:
            gain = gain - self._recipe.guide * (guide - self._one_hot[trials.response]).square().sum(1)
        return torch.dot(gain + prior, weight) * (-self.planner.steps_per_epoch / len(self._trials))

    def _draw(self, rows: Tensor) -> tuple[TrialTensors, Tensor, Tensor]:
        """What does not need the encoder: the trials, their posterior draws, and one trial's share of the prior."""
        trials, mean, factor = self._trials[rows], self._model.posterior.mean, self._model.posterior.factor()
        noise = torch.randn(self._recipe.pairs, len(rows), mean.shape[1], dtype=mean.dtype, device=mean.device)
        # The prior and the entropy count once per data set.
        entropy = factor.diagonal(dim1=1, dim2=2).log().sum()
        prior = (self._model.coefficients.expected_log_prior(mean, factor) + entropy) / len(self._trials)
        return trials, draw(mean, factor, trials.person, noise), prior
