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
    from pixeldrift.api.demonstration import demo
    from pixeldrift.api.fitting import fit
    from pixeldrift.api.reading import read_trials
    from pixeldrift.api.run import Activations, Run, load, predict, simulate
    from pixeldrift.data.trials import Trials
    from pixeldrift.report.results import Results
    from pixeldrift.stimuli.lim_player import Player

__all__ = [
    "Activations",
    "InputError",
    "Player",
    "Results",
    "Run",
    "Trials",
    "__version__",
    "demo",
    "fit",
    "load",
    "predict",
    "read_trials",
    "simulate",
]

# Names are imported on first use, because PyTorch takes seconds to load and much of the package needs none.
_HOMES = {
    "demo": "api.demonstration",
    "fit": "api.fitting",
    "read_trials": "api.reading",
    "Results": "report.results",
    "Trials": "data.trials",
    "Player": "stimuli.lim_player",
    **dict.fromkeys(["Activations", "Run", "load", "predict", "simulate"], "api.run"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pixeldrift' has no attribute '{name}'")
    return getattr(importlib.import_module(f"pixeldrift.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
