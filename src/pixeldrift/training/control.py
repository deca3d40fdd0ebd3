"""The task-optimised control: a fit's network, images, start and training steps, but trained to name the target."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, final

import torch
from torch import nn

from pixeldrift.encoders.backbone import is_published
from pixeldrift.errors import InputError
from pixeldrift.inference.checkpoint import Checkpoint
from pixeldrift.model.settings import Settings, fingerprint
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors, tensors_of
from pixeldrift.progress import Progress
from pixeldrift.stimuli.images import Stills
from pixeldrift.training.descent.loop import History, retrace, train
from pixeldrift.training.descent.objectives import Target
from pixeldrift.training.descent.recipes import Recipe, choose_recipe, control_recipe
from pixeldrift.training.devices import Feed, own_generators
from pixeldrift.training.network import Network, weights_of
from pixeldrift.training.start import adapt_input, for_naming, new_network
from pixeldrift.trials.trials import Trials

_MOST_ROUNDS = 3
_MASTERED = 0.1  # nats of cross-entropy on validation trials


@final
@dataclass(frozen=True)
class Course:
    """How a fit's encoder came from its starting weights.

    Attributes:
        start: The restart whose weights those were.
        rounds: The history of each round of training on behaviour. There are none to match if the encoder was
            frozen, or had other training first.
        recipe: The fields of the last round's recipe.
    """

    start: int
    rounds: Sequence[History]
    recipe: Mapping[str, Any]

    @staticmethod
    def of(record: Mapping[str, Any]) -> "Course":
        """That of the run that has this run.json."""
        training, settings = record["training"], record["settings"]
        direct = training["route"] == "scratch" or (is_published(settings["encoder"]) and not settings["reused"])
        if not (direct and training["history"]):
            return Course(training["start"], [], {})
        rounds = [History(**own) for own in [*training.get("earlier", ()), training["history"]]]
        known = {own.name for own in fields(Recipe)}
        return Course(training["start"], rounds, {key: own for key, own in training["recipe"].items() if key in known})


def train_control(
    trials: Trials,
    settings: Settings,
    spec: Spec,
    encoder: nn.Module | None,
    course: Course,
    cache: Path | None,
    device: torch.device,
    progress: Progress,
) -> Network:
    """The control of the fit that took some course. One in `cache` is not trained again."""
    spec = for_naming(spec)
    targets, rows = trials.frame["target"].to_numpy(object), trials.rows("train")
    checked = trials.rows("validation")[targets[trials.rows("validation")] != ""]
    if not (len(checked) and (targets[rows] != "").any()):
        raise InputError(f"{trials.columns.name}: a control needs training and validation trials with a target.")
    tensors = tensors_of(trials, spec)
    # A trial with no target teaches nothing, but it keeps its place, so that the batches are the fit's own.
    training = replace(tensors, match=tensors.match * torch.tensor(targets != "")[:, None])[rows]
    name = fingerprint(trials, settings, encoder, asdict(course), targets.tolist())
    kept = Checkpoint(cache and cache / f"{name}.safetensors")
    with own_generators(device):
        network = new_network(spec, settings, encoder, course.start)
        network.place(device)
        if saved := kept.load():
            network.load_state_dict(saved.tensors["network"])
            return network
        assert isinstance(trials.stimuli, Stills)
        assert spec.canvas is not None
        feed = Feed.of(trials.stimuli, spec.canvas, device, progress)
        recipe = replace(choose_recipe(settings, len(training.image.unique())), **{**course.recipe, "auxiliary": 0.0})
        if recipe.adaptive:
            adapt_input(network, feed, training)
        for number, history in enumerate(course.rounds):
            own = replace(recipe, rate=recipe.rate * 2 ** (len(course.rounds) - 1 - number))  # each round halved it
            retrace(Target(network, training, own), feed, history, [settings.seed, course.start + number], progress)
        if not course.rounds:
            objective = Target(network, training, control_recipe(recipe))
            _master(objective, feed, tensors[checked], [settings.seed, course.start], progress)
    kept.save({}, network=weights_of(network))
    return network


def _master(objective: Target, feed: Feed, validation: TrialTensors, seed: list[int], progress: Progress) -> None:
    """Where there are no steps to match, train until the task is mastered."""
    floor = -math.log(objective.network.choices)
    for number in range(_MOST_ROUNDS):  # a network can spend a whole one seeing only the distractor
        history = train(
            objective, feed, validation,
            seed=[*seed, number], floor=floor, checkpoint=Checkpoint(None), progress=progress,
        )  # fmt: skip
        if history.validation[history.best()] > -_MASTERED:
            break
