"""The part of an analysis that needs one run's model. It is one job, so it can run on a worker."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import final

import numpy as np
import pandas as pd
import torch

from pixeldrift.analysis.effects import CONDITIONS, describe_person
from pixeldrift.analysis.layers.courses import drift_course, information_course
from pixeldrift.analysis.layers.representations import choose_stimuli, heat_map, measure_layers
from pixeldrift.decision.base import KNOTS, SPACING
from pixeldrift.decision.dynamic.model import DynamicDiffusion
from pixeldrift.errors import InputError
from pixeldrift.model.coding import decisions
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.regression import towards_second
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import label_weights, tensors_of
from pixeldrift.progress import Progress
from pixeldrift.runs.analyses.subjects import Subject
from pixeldrift.training.control import train_control
from pixeldrift.training.devices import feed_for
from pixeldrift.training.network import Network

_SIMULATED_PER_TRIAL, _MOST_SIMULATED = 50, 100_000  # for one person


@final
@dataclass(frozen=True)
class Measured:
    """Tables by name, each starting with `participant`, and why others are missing."""

    tables: defaultdict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    notices: list[str] = field(default_factory=list)

    def add(self, name: str, table: pd.DataFrame, **labels: str) -> None:
        if len(table):
            self.tables[name].append(table.assign(**labels)[[*labels, *table.columns]])


def measure(
    subject: Subject,
    control: bool,
    example: bool,
    cache: Path | None,
    seed: int,
    device: torch.device,
    progress: Progress,
) -> Measured:
    """`control` adds the task-optimised network, which `cache` may hold. An `example` adds its heat map."""
    found, held_out = Measured(), subject.trials.rows(subject.split)
    trials, spec = subject.trials.part(held_out), subject.model.spec
    frame, relevant, features = (
        table.iloc[held_out].reset_index(drop=True) for table in (subject.frame, subject.relevant, subject.features)
    )
    feed, tensors = feed_for(trials.stimuli, spec, device, progress), tensors_of(trials, spec)
    prediction = replace(subject.model.predict(trials, feed, progress), draws=subject.model.held_out)
    for person, rows in frame.groupby("participant", sort=False).indices.items():
        own = prediction.within(np.asarray(rows))
        simulated = own.replay(frame, min(_SIMULATED_PER_TRIAL * len(rows), _MOST_SIMULATED), seed)
        drifts = pd.DataFrame(own.distribution().offered_drift(np.nan).numpy(), own.rows, list(spec.labels))
        data, simulated = (decisions(table, spec) for table in (frame.iloc[rows], simulated.set_index("row")))
        for name, table in describe_person(
            data if spec.timed else data.assign(rt=np.nan), simulated, features, drifts
        ).items():
            found.add(name, table, participant=str(person))
        if spec.recurrent:
            found.add("time_course", _timed(_drift_course(own, frame.iloc[rows]), spec), participant=str(person))
    if feed is None or subject.model.network is None:
        return found

    networks = {"fitted": subject.model.network}
    if control and spec.moving:
        found.notices.append("An encoder of movies is fixed, so it has no task-optimised control.")
    elif control and (frame["target"] != "").any():
        networks["control"] = _control(subject, cache, device, progress)
        chances = networks["control"].evidence(feed, tensors)[..., 0].softmax(1).numpy()
        networks["control"].place()
        scores = _score_control(frame, pd.DataFrame(chances, columns=list(spec.labels)))
        found.add("control", scores.assign(matched=bool(subject.course.rounds)), participant=subject.name)
    elif control:
        found.notices.append("A control learns to name the correct response, so it needs --target.")

    image = pd.Series(tensors.image.numpy())
    if spec.recurrent and len(labels := relevant[~image.duplicated()].dropna()) and len(labels.columns):
        layers = networks["fitted"].activations(feed, image[labels.index].to_numpy())
        states = [own for name, own in layers.items() if name.startswith("step")]
        found.add("time_course", _timed(information_course(states, labels), spec), participant=subject.name)
    try:
        if "target" not in relevant:
            raise InputError("They are about the relevant feature of the image, so name its column with --target.")
        chosen = choose_stimuli(
            relevant.join(features.drop(columns=["target", "distractor"], errors="ignore")), image, seed
        )
        for network, model in networks.items():
            with progress.task("Measuring layers", None):
                layers = model.activations(feed, image[chosen.labels.index].to_numpy())
                measures, units = measure_layers(layers, chosen.labels, seed)
            found.add("representations", measures, participant=subject.name, network=network)
            found.add("units", units, participant=subject.name, network=network)
            if example and network == "fitted":
                found.add(
                    "selective_units", heat_map(layers, chosen.labels["target"], units, seed), participant=subject.name
                )
    except InputError as error:
        found.notices.append(f"The representation analyses were not run. {error}")
        return found
    assert subject.trials.stimuli is not None
    index = subject.trials.stimuli.index
    trained = np.isin(index[held_out[chosen.labels.index]], index[subject.trials.rows("train")])
    stimuli = {"images": len(trained), "seen_in_training": trained.mean(), "rule": chosen.rule}
    found.add("stimuli", pd.DataFrame([stimuli]), participant=subject.name)
    found.notices.extend(chosen.notices)
    return found


def _drift_course(prediction: Prediction, frame: pd.DataFrame) -> pd.DataFrame:
    """That of one person's trials, at each of a recurrent encoder's steps."""
    spec, distribution = prediction.spec, prediction.distribution()
    model, parameters = spec.model, distribution.parameters
    assert isinstance(model, DynamicDiffusion)
    times = parameters[SPACING] * torch.arange(parameters[KNOTS].shape[1])
    drift = model.process(distribution.drift, parameters).drift(times)[0]
    towards = towards_second(prediction.trials.offered)
    match, distractor = ((own * towards).sum(1).numpy() for own in label_weights(frame, spec))
    return drift_course(drift.numpy(), pd.DataFrame({"target": match, "distractor": distractor}), frame["congruency"])


def _timed(course: pd.DataFrame, spec: Spec) -> pd.DataFrame:
    assert spec.readout is not None
    return course.assign(time=((course["step"] - 1) * spec.readout.spacing).round(6))


def _control(subject: Subject, cache: Path | None, device: torch.device, progress: Progress) -> Network:
    trials, spec = subject.trials, subject.model.spec
    trials = replace(trials, frame=trials.frame.assign(target=subject.frame["target"]))
    return train_control(trials, subject.settings, spec, subject.encoder, subject.course, cache, device, progress)


def _score_control(frame: pd.DataFrame, chances: pd.DataFrame) -> pd.DataFrame:
    """Its choice is the response with the highest probability, and its confidence is that probability."""
    correct = (chances.idxmax(axis=1) == frame["target"]).astype(float).where(frame["target"] != "")
    means = pd.DataFrame({"accuracy": correct, "confidence": chances.max(axis=1)}).groupby(frame["congruency"]).mean()
    accuracy, confidence = (means[name].reindex(CONDITIONS).to_numpy() for name in ("accuracy", "confidence"))
    scores = {"accuracy": correct.mean(), "accuracy_effect": accuracy[0] - accuracy[1]}
    return pd.DataFrame([scores | {"confidence_congruent": confidence[0], "confidence_incongruent": confidence[1]}])
