"""`load`, and the functions that take a run's folder."""

from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from pixeldrift.api.cohort import Cohort
from pixeldrift.api.reading import Place, Table
from pixeldrift.api.run import Run
from pixeldrift.data.trials import Trials
from pixeldrift.fitting import cohort_folder


def load(path: Place, encoder: nn.Module | None = None) -> Run | Cohort:
    """Open the folder of a fit. If it was fitted with your own `encoder`, pass a module of the same architecture."""
    kind = Cohort if (Path(path) / cohort_folder.RECORD).is_file() else Run
    return kind._open(Path(path), encoder)


def opened(run: Run | Cohort | Place) -> Run | Cohort:
    return run if isinstance(run, Run | Cohort) else load(run)


def predict(run: Run | Cohort | Place, trials: Trials | Table, **options: Any) -> pd.DataFrame:
    """`Run.predict`, for a run, a cohort or the folder of either."""
    return opened(run).predict(trials, **options)


def simulate(run: Run | Cohort | Place, trials: Trials | Table, **options: Any) -> pd.DataFrame:
    """`Run.simulate`, for a run, a cohort or the folder of either."""
    return opened(run).simulate(trials, **options)
