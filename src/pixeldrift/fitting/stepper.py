"""One training step: augmentation, encoder, variational objective and optimiser. A GPU replays it as a graph."""

from collections.abc import Callable
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pixeldrift.fitting.batches import Batches, Planner
from pixeldrift.fitting.devices import Feed
from pixeldrift.fitting.model import Model
from pixeldrift.fitting.orthogonal import Orthogonal
from pixeldrift.fitting.posterior import draw
from pixeldrift.fitting.recipes import Recipe
from pixeldrift.fitting.settings import CUSTOM
from pixeldrift.fitting.tensors import TrialTensors
from pixeldrift.stimuli.augment import Shift, Warp, as_input

_STEPS_BEFORE_CAPTURE = 2  # these create the optimiser's state and compile the kernels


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
            augment = (
                Shift(size) if recipe.augment == "shift" else Warp(size, wide=recipe.augment == "wide warp")
            )
            self._prepare = augment.to(device)
        # Instance norm treats each image alone, so a CPU can take the paper's network a few images at a time.
        self._chunk = (
            model.network.chunk(device) if device.type == "cpu" and model.spec.encoder == "paper" else None
        )
        self._graphed = (
            device.type == "cuda" and model.spec.encoder != CUSTOM
        )  # a user's code may wait on the host
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream() if self._graphed else None
        self._eager_steps = 0

        # A step reads and writes only these tensors, so that its graph stays valid.
        self._pixels = torch.empty(self.planner.images, size, size, 3, dtype=torch.uint8, device=device)
        self._batch = trials.person.new_zeros(3, self.planner.trials)
        self._rates = torch.zeros(2, device=trials.rt.device)
        self._total = trials.rt.new_zeros(())
        self._one_hot = torch.eye(model.network.choices, dtype=torch.float64, device=trials.rt.device)

        self._weights = [weight for weight in model.network.parameters() if weight.requires_grad]
        layers = [
            layer for layer in model.network.encoder.modules() if isinstance(layer, nn.Conv2d | nn.Linear)
        ]
        matrices = [
            layer.weight for layer in layers if isinstance(layer.weight, nn.Parameter) and recipe.orthogonal
        ]
        others = [weight for weight in self._weights if all(weight is not matrix for matrix in matrices)]
        rate, posterior_rate = self._rates
        groups = [
            {
                "params": [weight for weight in others if weight.ndim > 1],
                "lr": rate,
                "weight_decay": recipe.decay,
            },
            {"params": [weight for weight in others if weight.ndim <= 1], "lr": rate},
            {"params": list(model.posterior.parameters()), "lr": posterior_rate},
        ]
        betas = (0.9, 0.99 if recipe.adaptive else 0.999)
        adam = torch.optim.AdamW(
            groups, betas=betas, weight_decay=0, fused=device.type != "mps", capturable=self._graphed
        )
        self._optimisers = [adam, *([Orthogonal(matrices, rate, recipe.decay)] if matrices else [])]

    def run(self, batches: Batches, schedule: NDArray[np.float64], advance: Callable[[int], None]) -> float:
        """Take one step per batch, at `schedule` times the peak rates. Returns the mean log-likelihood."""
        self._network.train()
        self._total.zero_()
        images, trials = (
            self._feed.stage(batches.images),
            torch.from_numpy(batches.trials).to(self._batch.device),
        )
        rates = self._rates.new_tensor(np.outer(schedule, [self._recipe.rate, self._recipe.posterior_rate]))
        for step in range(len(images)):
            self._pixels.copy_(self._feed.take(images[step]))
            self._batch.copy_(trials[step])
            self._rates.copy_(rates[step])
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
            self._loss(self._pixels, *self._batch).backward()
        else:
            rows, place, live = self._batch
            for index, pixels in enumerate(self._pixels.split(self._chunk)):
                own = (place // self._chunk == index) & (live > 0)
                if own.any():
                    self._loss(pixels, rows[own], place[own] % self._chunk, live[own]).backward()
        if self._recipe.adaptive:
            nn.utils.clip_grad_norm_(self._weights, 2.0)
        else:
            nn.utils.clip_grad_value_([*self._weights, *self._model.posterior.parameters()], 5.0)
        for optimiser in self._optimisers:
            optimiser.step()

    def _loss(self, pixels: Tensor, rows: Tensor, place: Tensor, live: Tensor) -> Tensor:
        """These trials' share of the negative ELBO, scaled so that a step averages one trial's worth."""
        model, recipe = self._model, self._recipe
        outputs = self._network(self._prepare(pixels), reduced=True)
        evidence, guide = (output.to(rows.device).double().index_select(0, place) for output in outputs)
        trials, weight = self._trials[rows[:, None]], live.double()
        mean, factor = model.posterior.mean, model.posterior.factor()
        noise = torch.randn(recipe.pairs, len(rows), 1, mean.shape[1], dtype=mean.dtype, device=mean.device)
        values = draw(mean, factor, trials.person[:, 0], noise)
        distribution = model.coefficients.distribution(values, evidence[:, None], trials)
        gain = distribution.log_density(trials.rt, trials.response).mean(0)[:, 0]
        self._total += gain.detach() @ weight
        # The prior and the entropy count once per data set, so each trial carries an equal share.
        gain = gain + model.coefficients.negative_divergence(mean, factor) / len(self._trials)
        if recipe.guide:
            gain = gain - recipe.guide * (guide - self._one_hot[trials.response[:, 0]]).square().sum(1)
        return gain @ weight * (-self.planner.steps_per_epoch / len(self._trials))

    def _slots(self) -> dict[str, tuple[torch.optim.Optimizer, Tensor]]:
        names = {weight: name for name, weight in self._model.named_parameters()}
        groups = [(optimiser, group) for optimiser in self._optimisers for group in optimiser.param_groups]
        return {
            names[weight]: (optimiser, weight) for optimiser, group in groups for weight in group["params"]
        }

    def state(self) -> dict[str, Tensor]:
        """The optimisers' memory, ready to save."""
        return {
            f"{name}/{key}": value.cpu().contiguous()
            for name, (optimiser, weight) in self._slots().items()
            for key, value in optimiser.state[weight].items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        """Take up a saved `state`, before the first step."""
        slots = self._slots()
        for entry, value in state.items():
            name, key = entry.rsplit("/", 1)
            optimiser, weight = slots[name]
            # Fused Adam walks memory in order, so its moments must have their weight's layout.
            optimiser.state[weight][key] = (
                value.to(weight.device) if key == "step" else torch.empty_like(weight).copy_(value)
            )
