"""The options with which to fit again, for the cautions that several checks share."""

import math
from collections.abc import Sequence

import numpy as np

from pixeldrift.io.calls import Options
from pixeldrift.model.spec import Spec
from pixeldrift.trials.congruency import distractor_column
from pixeldrift.trials.options import column_for
from pixeldrift.trials.trials import Trials

_OF_AN_ENCODER = ("training", "epochs", "augment", "draw", "image_size", "background", "pretrained", "share")
NO_ENCODER: Options = {"encoder": "none"} | dict.fromkeys([*_OF_AN_ENCODER, "recipe", "from_image"])


def another_model(spec: Spec) -> Options:
    """The next decision model to try, when this one misses the shape of the data."""
    if spec.decision in ("ddm", "ddm-simple"):
        return {"decision": "ddm-full"}
    if spec.decision in ("ddm-full", "dmc"):
        return {"bound": "exponential"} if spec.bound == "flat" else {"leak": True}
    if not spec.timed:
        return {"pooling": "none"} if len(spec.windows) > 1 else {"fix": None, "prior": None}
    if spec.decision.startswith("lba"):
        return {"decision": "ddm" if len(spec.labels) == 2 else "rdm"}
    return {"decision": "lba"}


def without_people(trials: Trials, people: Sequence[str]) -> Options:
    """Leaves them out, unless nobody would be left."""
    column = column_for(trials.columns, trials.options, "participant")
    return {"where": [f"{column}!={person}" for person in people]} if set(trials.windows) - set(people) else {}


def with_deadline(trials: Trials) -> Options:
    """The time limit is taken to be just after the slowest response."""
    return {"deadline": math.ceil(10 * trials.frame["rt"][trials.frame["reason"] == ""].max()) / 10, "rt_range": None}


def with_congruency(trials: Trials, spec: Spec) -> Options:
    """Lets the distractor move the drifts or, if it already does, the starts, and after that gives it a pulse."""
    can_pulse = spec.timed and len(spec.labels) == 2 and not (spec.model.pulsed or spec.frames or spec.recurrent)
    last: Options = {"decision": "dmc", "from_image": None} if can_pulse else another_model(spec)
    if spec.readout:
        has_room = spec.readout.channels == 1 and spec.timed and not spec.frames and not spec.recurrent
        return {"from_image": "drift,start"} if has_room else last
    distractor = distractor_column(trials.columns, trials.options)
    target = column_for(trials.columns, trials.options, "target")
    if distractor is None or spec.model.pulsed:
        return another_model(spec)
    names_responses = bool(np.isin(trials.columns.labels(distractor), spec.labels).any())
    term = f"cat({target}):cat({distractor})" if target and names_responses else f"cat({distractor})"
    moved = {own[0] for own in spec.terms for name in own[1:] if _tells_congruency(trials, spec.variables[name].column)}
    left = [parameter for parameter in ["drift", *["start"] * spec.timed] if parameter not in moved]
    return {"vary": [f"{left[0]}={term}"]} if left else last


def _tells_congruency(trials: Trials, column: str) -> bool:
    """Whether a column's value, with the target, settles each trial's distractor."""
    frame = trials.frame.assign(value=trials.columns.labels(column))[trials.frame["reason"] == ""]
    return bool(frame.groupby(["value", "target"])["flanker"].nunique().max() == 1)
