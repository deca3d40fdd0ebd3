"""Fit image-computable evidence accumulation models to choices and response times.

>>> import pixeldrift as pxd
>>> trials = pxd.read_trials("trials.csv", images="stimuli/")  # doctest: +SKIP
>>> run = pxd.fit(trials)  # doctest: +SKIP
"""

import importlib
from typing import TYPE_CHECKING

from pixeldrift.errors import InputError
from pixeldrift.version import __version__

if TYPE_CHECKING:
    from pixeldrift.analysis.layers.decoding import decode, tolerance
    from pixeldrift.analysis.layers.geometry import participation_ratio, subspace_alignment
    from pixeldrift.analysis.layers.units import mutual_information, selectivity
    from pixeldrift.experiment.commands import (
        experiment_backup,
        experiment_export,
        experiment_new,
        experiment_serve,
        experiment_simulate,
        experiment_status,
        experiment_withdraw,
    )
    from pixeldrift.experiment.staircase import Staircase
    from pixeldrift.learning.fit import learning_fit
    from pixeldrift.learning.simulate import learning_simulate
    from pixeldrift.learning.study.analyze import learning_analyze
    from pixeldrift.papers.asymmetry import reproduce_asymmetry
    from pixeldrift.papers.demo import demo
    from pixeldrift.papers.lim_player import Player
    from pixeldrift.papers.vam import reproduce_vam
    from pixeldrift.psychometrics.thresholds import psychometric
    from pixeldrift.reading.check import check
    from pixeldrift.reading.read import read_trials
    from pixeldrift.report.results import Results
    from pixeldrift.runs.analyses.analyze import analyze
    from pixeldrift.runs.analyses.explain import explain
    from pixeldrift.runs.cohort import Cohort
    from pixeldrift.runs.compare import compare
    from pixeldrift.runs.evaluate import evaluate
    from pixeldrift.runs.fit import fit
    from pixeldrift.runs.loading import load, predict, simulate
    from pixeldrift.runs.recover import recover
    from pixeldrift.runs.run import Activations, Run
    from pixeldrift.trials.trials import Trials

__all__ = [
    "Activations",
    "Cohort",
    "InputError",
    "Player",
    "Results",
    "Run",
    "Staircase",
    "Trials",
    "__version__",
    "analyze",
    "check",
    "compare",
    "decode",
    "demo",
    "evaluate",
    "experiment_backup",
    "experiment_export",
    "experiment_new",
    "experiment_serve",
    "experiment_simulate",
    "experiment_status",
    "experiment_withdraw",
    "explain",
    "fit",
    "learning_analyze",
    "learning_fit",
    "learning_simulate",
    "load",
    "mutual_information",
    "participation_ratio",
    "predict",
    "psychometric",
    "read_trials",
    "recover",
    "reproduce_asymmetry",
    "reproduce_vam",
    "selectivity",
    "simulate",
    "subspace_alignment",
    "tolerance",
]

# Names are imported on first use, because PyTorch takes seconds to load and much of the package needs none.
_HOMES = {
    "demo": "papers.demo",
    "fit": "runs.fit",
    "read_trials": "reading.read",
    "Results": "report.results",
    "Trials": "trials.trials",
    "Player": "papers.lim_player",
    "psychometric": "psychometrics.thresholds",
    "learning_analyze": "learning.study.analyze",
    "learning_fit": "learning.fit",
    "learning_simulate": "learning.simulate",
    "reproduce_asymmetry": "papers.asymmetry",
    "Staircase": "experiment.staircase",
    "analyze": "runs.analyses.analyze",
    "explain": "runs.analyses.explain",
    "reproduce_vam": "papers.vam",
    **dict.fromkeys(["decode", "tolerance"], "analysis.layers.decoding"),
    **dict.fromkeys(["participation_ratio", "subspace_alignment"], "analysis.layers.geometry"),
    **dict.fromkeys(["mutual_information", "selectivity"], "analysis.layers.units"),
    "check": "reading.check",
    "compare": "runs.compare",
    "evaluate": "runs.evaluate",
    "recover": "runs.recover",
    "Cohort": "runs.cohort",
    **dict.fromkeys(["Activations", "Run"], "runs.run"),
    **dict.fromkeys(["load", "predict", "simulate"], "runs.loading"),
    **{name: "experiment.commands" for name in __all__ if name.startswith("experiment_")},
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pixeldrift' has no attribute '{name}'")
    return getattr(importlib.import_module(f"pixeldrift.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
