"""The models that a fit is judged against. Each is the same model, without exactly the thing under test."""

from dataclasses import dataclass, replace
from typing import final

from pixeldrift.model.building import build_spec
from pixeldrift.model.columns import FITTED, LABEL_COLUMNS, NAMING, columns_of
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.settings import Settings
from pixeldrift.model.spec import Readout, Spec
from pixeldrift.model.tensors import tensors_of
from pixeldrift.training.encoded import Encoded
from pixeldrift.trials.trials import Trials


@final
@dataclass(frozen=True)
class Baseline:
    """Its prediction of the table, from training and validation trials, and what it is `without`, in words."""

    prediction: Prediction
    without: str


def fit_baseline(trials: Trials, settings: Settings, spec: Spec) -> Baseline:
    """The model without the image if it has an encoder.

    If it has none, it is without its formulas' terms, or else without the target.
    """
    without, matched = "the image", spec.given_target
    if spec.readout is None:
        terms = dict.fromkeys([*spec.samples, *(variable.column for variable in spec.variables.values())])
        without, matched = (f"the terms in {', '.join(terms)}", matched) if terms else ("the target" * matched, False)
        settings = replace(settings, formula=(), vary=())
    elif spec.readout.pulse:  # the table's distractor would tell it about the image
        settings = replace(settings, fix={**settings.fix, "amp": 0})
    simpler = build_spec(trials, settings, matched=matched, strict=False)
    return Baseline(
        Encoded.with_fixed_columns(simpler, tensors_of(trials, simpler), trials.rows("train", "validation")).held_out,
        without,
    )


def fit_labels(trials: Trials, settings: Settings, spec: Spec) -> Baseline:
    """The same model with no pixels, which is given the target and the distractor instead."""
    assert spec.readout is not None
    readout = Readout(0, spec.readout.channels, LABEL_COLUMNS, ["target", "distractor"], labels_given=True)
    labelled = build_spec(trials, settings, None, readout, spec.matched, strict=False)
    table = tensors_of(trials, labelled)
    shown = table[table.described()]
    evidence = columns_of(
        shown.match.new_zeros(*shown.match.shape, NAMING + len(FITTED) * readout.channels), shown, readout
    )
    return Baseline(
        Encoded.with_fixed_columns(labelled, table, trials.rows("train", "validation"), evidence).held_out, "the image"
    )
