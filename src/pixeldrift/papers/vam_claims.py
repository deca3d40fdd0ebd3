"""Each claim of the visual accumulator paper, with its published value and its test."""

from collections.abc import Callable
from operator import methodcaller as by

import pandas as pd

from pixeldrift.analysis.group import FEWEST_PEOPLE
from pixeldrift.analysis.layers.units import KINDS
from pixeldrift.analysis.summary import Tables
from pixeldrift.papers.vam_judge import IRRELEVANT, Judge, Judged, X, Y

_Claim = tuple[str, str, str, Callable[[Judge], Judged]]

_PLUS, _MINUS, _COMPLEX, _ = KINDS
_WHOSE = {"data": "People's", "model": "The models'"}
_LATE, _EVERY = slice(-3, -1), slice(None)  # the last two convolutions, and all layers
_ACCURACY, _RT = ("accuracy_effect",), ("rt_effect",)

# fmt: off
_FIT: list[_Claim] = [
    ("2B", "Models follow people's mean RT", "r = 0.99, slope 1.07", by("agreement", "mean_rt", 0.99)),
    ("2C", "Models follow people's accuracy", "r = 0.91, slope 1.15", by("agreement", "accuracy", 0.91)),
    ("2D", "Models follow the RT effect", "r = 0.77, slope 1.01", by("agreement", "rt_effect", 0.77)),
    ("2E", "Models follow the accuracy effect", "r = 0.92, slope 1.20", by("agreement", "accuracy_effect", 0.92)),
    *(("2J", f"Models follow RT across {name}", f"median r = {r}", by("follows", name, r))
      for name, r in [("layout", 0.67), (X, 0.78), (Y, 0.55)]),
]
_PEOPLE: list[_Claim] = [
    ("2F", "Target drift is higher on congruent trials", "yes",
     by("drift_exceeds", ("congruent", "target"), ("incongruent", "target"))),
    ("2F", "Flanker drift exceeds the other drifts of congruent trials", "yes",
     by("drift_exceeds", ("incongruent", "distractor"), ("congruent", "other"))),
    ("2G", "The models' mean RT rises with age", "from about 50", by("with_age", "mean_rt (model)", 1)),
    ("S2A", "t0 rises with age", "F(5, 69) = 13.3, p < 1e-7", by("with_age", "t0", 1)),
    ("S2B", "Caution does not change with age", "F(5, 69) = 0.49, p = 1", by("with_age", "caution", 0)),
    ("S2C", "Target drift falls with age", "F(5, 69) = 3.4, p = 0.026", by("with_age", "target_drift", -1)),
    ("S2D", "Flanker drift does not change with age", "F(5, 69) = 0.72, p = 1", by("with_age", "distractor_drift", 0)),
    *(("text", f"Most people's RT depends on {name}", f"{count} of 75", by("moves_rt", name))
      for name, count in [("layout", 60), (X, 72), (Y, 69)]),
    *(("text", f"Accuracy does not depend on {name}", "0 of 75", by("spares_accuracy", name))
      for name in IRRELEVANT[1:]),
    *(("S3A", f"{whose} other layouts are slower than the vertical", "yes", by("vertical_is_fastest", source))
      for source, whose in _WHOSE.items()),
    *(("S3B, C", f"{whose} RT is slowest at the edges of {name}", "yes", by("edges_are_slowest", name, source))
      for name in (X, Y) for source, whose in _WHOSE.items()),
    *(("S4A", f"{whose} RT effect is larger in the last decile than the first", "yes", by("delta_rises", source))
      for source, whose in _WHOSE.items()),
    ("S4B", "People's middling incongruent trials are more accurate than their fastest", "yes",
     by("more_accurate", "data", 3, 1)),
    ("S4B", "The models' fastest are more accurate than their slowest", "yes", by("more_accurate", "model", 1, 5)),
]
_NETWORKS: list[_Claim] = [
    ("3B", "The first layer decodes the target within 10 points of chance", "27%", by("decodes", slice(1), 0.15, 0.35)),
    ("3B", "From the fourth layer on, it is nearly perfect", "97% or more", by("decodes", slice(3, None), 0.97, 1)),
    ("3C", "Target information peaks midway through the convolutions", "at conv4",
     by("peaks", "information", "target", -1)),
    ("3C", "Target information rises in the dense layer", "yes", by("rises", "information", "target", -2, -1)),
    ("3D", "Dimensionality rises over the last two convolutions", "yes",
     by("rises", "dimensionality", "target", -4, -2)),
    ("3D", "Dimensionality falls in the dense layer", "yes", by("rises", "dimensionality", "target", -2, -1, sign=-1)),
    ("3E", "Selective (+) units peak midway through the convolutions", "at conv4",
     by("peaks", "selectivity", _PLUS, -1)),
    *(("3E", f"Over the last two, {kind} units rise", "yes", by("rises", "selectivity", kind, -4, -2))
      for kind in (_MINUS, _COMPLEX)),
    *(("4A", f"Tolerance to {name} rises with depth", "from about 25%", by("rises", "tolerance", name, 0, -1))
      for name in IRRELEVANT),
    ("4A", "At the end, other features are better tolerated than the flanker", "flanker about 60%",
     by("flanker_is_least_tolerated")),
    *(("4B", f"Decoding of {name} rises and then falls", "yes", by("peaks", "decoding", name)) for name in IRRELEVANT),
    *(("4C", f"Information on {name} rises and then falls", "yes", by("peaks", "information", name))
      for name in IRRELEVANT),
    ("5A", "Alignment falls from the third layer on", "yes", by("rises", "alignment", "distractor", 2, -1, sign=-1)),
    ("5B", "From the fourth layer on, alignment predicts the accuracy effect", "4 of 4 tests",
     by("correlates", ("alignment",), _ACCURACY, slice(3, None), claimed=True)),
    ("S7", "Alignment does not predict the RT effect", "0 of 7 tests",
     by("correlates", ("alignment",), _RT, _EVERY, claimed=False)),
    ("S6", "Suppression of the flanker predicts neither effect", "1 of 28 tests",
     by("correlates", ("decoding", "information"), _ACCURACY + _RT, _EVERY, claimed=False)),
    ("6A", "Controls have under a tenth of the models' accuracy effect", "none", by("control_has_no_effect")),
    ("text", "Controls are more confident on congruent trials", "W = 21, p < 0.001, d = 0.99",
     by("control_is_surer_when_congruent")),
    ("6B", "From the third layer on, controls are less aligned", "yes",
     by("against_control", "alignment", "distractor", slice(2, None), higher="fitted")),
    *((figure, f"In the last two convolutions, controls have {text}", "yes",
       by("against_control", measure, feature, _LATE, higher))
      for figure, text, measure, feature, higher in [
          ("6C", "lower dimensionality", "dimensionality", "target", "fitted"),
          ("6D", "more information on the target", "information", "target", "control"),
          ("6D", "more information on the flanker", "information", "distractor", "control"),
          ("6F", "more selective (+) units", "selectivity", _PLUS, "control"),
          ("6F", "fewer complex units", "selectivity", _COMPLEX, "fitted"),
          ("S8A", "less information on layout", "information", "layout", "fitted"),
          ("S8B", "worse decoding of layout", "decoding", "layout", "fitted"),
      ]),
    ("6E", "There, they decode target and flanker alike, within 5 points", "yes", by("control_decodes_alike", _LATE)),
]
# fmt: on


def judge_claims(tables: Tables) -> pd.DataFrame:
    """`about, figure, claim, published, ours, verdict`. A claim that the tables cannot test is `not tested`."""
    judge, rows = Judge(tables), []
    for about, claims in [("fit", _FIT), ("people", _PEOPLE), ("networks", _NETWORKS)]:
        for figure, claim, published, test in claims:
            try:
                ours, holds = test(judge) if judge.people >= FEWEST_PEOPLE else (f"needs {FEWEST_PEOPLE} people", None)
            except LookupError:
                ours, holds = "the data cannot support it", None
            verdict = "not tested" if holds is None else "appears" if holds else "does not appear"
            rows.append((about, figure, claim, published, ours, verdict))
    return pd.DataFrame(rows, columns=["about", "figure", "claim", "published", "ours", "verdict"])
