"""The training loop: the learning-rate schedule, validation, early stopping and checkpoints."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import final

import numpy as np
import torch
from numpy.typing import NDArray

from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.progress import Progress
from pixeldrift.training.descent.batches import Batches
from pixeldrift.training.descent.objectives import Objective
from pixeldrift.training.descent.recipes import planned_epochs
from pixeldrift.training.descent.stepper import Stepper
from pixeldrift.training.devices import Feed
from pixeldrift.training.network import weights_of

_STEPS_PER_CHECK = 30
_WARM_UP = 0.05  # of the planned length
_PATIENCE = 1 / 3
_COOL_DOWN = 0.1
_FAIR_TRIAL = 0.12  # of the planned length
_OFF_THE_PLATEAU = 0.3  # nats per training trial above the baseline


@final
@dataclass
class History:
    """Mean log-likelihoods at each check, and the plan in epochs.

    `cooling_from` is the epoch at which validation was found to have stopped improving.
    """

    planned: int
    last: int
    cooling_from: int | None = None
    epoch: list[int] = field(default_factory=list)
    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    def best(self) -> int:
        """The check with the best validation score."""
        return int(np.argmax(np.nan_to_num(self.validation, nan=-np.inf)))

    def out_of_reach(self, rival: float) -> bool:
        """Whether a validation score is further off than the last doubling of training gained.

        Each doubling gains about half as much as the one before, so that is about all that is still to come.
        """
        if not self.epoch or self.epoch[-1] < _FAIR_TRIAL * self.planned:
            return False
        scores = np.maximum.accumulate(np.nan_to_num(self.validation, nan=-1e9, neginf=-1e9))
        halfway = np.interp(self.epoch[-1] / 2, self.epoch, scores)
        return len(scores) > 2 and bool(2 * scores[-1] - halfway < rival)

    def schedule(self, epochs: NDArray[np.float64]) -> NDArray[np.float64]:
        """The share of the peak learning rate: a short rise, then a straight fall to zero."""
        progress = epochs / self.planned
        share = np.minimum(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        if self.cooling_from is not None:
            share = share * (self.last - epochs) / (self.last - self.cooling_from)
        return share


def train(
    objective: Objective,
    feed: Feed,
    validation: TrialTensors,
    *,
    seed: list[int],
    floor: float,
    checkpoint: Checkpoint,
    progress: Progress,
    rival: float = -math.inf,
) -> History:
    """Train an objective's weights on the feed's device, or carry on from a checkpoint.

    An adaptive recipe leaves the model at its best validation score. It does not stop early while the
    model is no better than `floor`, since a network often sits on a plateau before it learns the task.
    It does give up when the validation score of a `rival` is out of reach.
    """
    objective.place(feed.device)
    stepper, recipe, validation = Stepper(objective, feed), objective.recipe, validation.to(objective.trials.rt.device)
    steps = stepper.planner.steps_per_epoch
    planned = planned_epochs(recipe, steps)
    history, best = History(planned, planned), weights_of(objective)
    if saved := checkpoint.load():
        history, best = History(**saved.notes), saved.tensors["best"]
        objective.load_state_dict(saved.tensors["model"])
        stepper.optimiser.restore(saved.tensors["optimiser"])
    done = history.epoch[-1] if history.epoch else 0
    if saved:
        progress.say(f"Resuming after epoch {done} of {history.last}.")
    stride = min(math.ceil(_STEPS_PER_CHECK / steps), math.ceil(planned / 4))

    with progress.task("Training", planned * steps, done * steps) as advance:
        while done < history.last:
            until = min(done + min(stride, max(1, done // 2)), history.last)  # a small table can overfit at once
            # Each stretch has a seed of its own, so a resumed fit draws what an unbroken one would.
            score = _stretch(stepper, history if recipe.adaptive else None, done, until, [*seed, done], advance)
            done = until
            history.epoch.append(done)
            history.train.append(score)
            evidence = objective.network.evidence(feed, validation, reduced=True)
            history.validation.append(float(objective.log_lik(validation, evidence).mean()))
            leader = history.best()
            if history.epoch[leader] == done and math.isfinite(history.validation[-1]):
                best = weights_of(objective)
            stalled = done - history.epoch[leader] >= max(2 * stride, _PATIENCE * planned)
            learned = max(history.validation[leader], score - _OFF_THE_PLATEAU) > floor
            if not math.isfinite(score) or history.out_of_reach(rival):
                history.last = done
            elif recipe.adaptive and stalled and history.cooling_from is None and learned:
                history.cooling_from, history.last = (done, min(planned, done + math.ceil(_COOL_DOWN * planned)))
                objective.load_state_dict(best)
            if done == history.last or checkpoint.due():
                checkpoint.save(
                    asdict(history), model=weights_of(objective), best=best, optimiser=stepper.optimiser.state()
                )
    if recipe.adaptive or not math.isfinite(history.validation[-1]):
        objective.load_state_dict(best)
    return history


def retrace(objective: Objective, feed: Feed, history: History, seed: list[int], progress: Progress) -> None:
    """Take the very steps that led `train` to the weights that it kept: the same batches, at the same rates.

    Steps that it threw away, by going back to its best weights, are left out.
    """
    objective.place(feed.device)
    stepper, adaptive, cooling = Stepper(objective, feed), objective.recipe.adaptive, history.cooling_from or math.inf
    warm = replace(
        history, cooling_from=None, validation=history.validation[: np.searchsorted(history.epoch, cooling, "right")]
    )
    end = history.epoch[history.best() if adaptive else -1]
    went_back_to = history.epoch[warm.best()] if adaptive else end
    stretches = [
        (first, last) for first, last in pairwise([0, *history.epoch]) if last <= went_back_to or cooling < last <= end
    ]
    with progress.task("Training", stepper.planner.steps_per_epoch * sum(b - a for a, b in stretches)) as advance:
        for first, last in stretches:
            schedule = history if last > cooling else warm
            _stretch(stepper, schedule if adaptive else None, first, last, [*seed, first], advance)


def _stretch(
    stepper: Stepper, annealed: History | None, first: int, last: int, seed: list[int], advance: Callable[[int], None]
) -> float:
    random = np.random.default_rng(seed)
    torch.manual_seed(int(random.integers(2**62)))
    epochs = [stepper.planner.epoch(random) for _ in range(first, last)]
    batches = Batches(np.concatenate([e.images for e in epochs]), np.concatenate([e.trials for e in epochs]))
    when = first + (last - first) * (np.arange(len(batches.images)) + 0.5) / len(batches.images)
    return stepper.run(batches, annealed.schedule(when) if annealed else np.ones_like(when), advance)
