"""How well estimates of known parameters do."""

import pandas as pd

from pixeldrift.analysis.group import FEWEST_PEOPLE, pearson


def summarise_recovery(estimates: pd.DataFrame) -> pd.DataFrame:
    """By parameter: `fits`, `bias`, `rmse`, the intervals' `coverage` and `width`, and `r` across people."""
    rows = []
    for name, own in estimates.groupby("parameter", sort=False):
        error, several = own["estimate"] - own["truth"], own["participant"].nunique() >= FEWEST_PEOPLE
        rows.append(
            {
                "parameter": name,
                "fits": len(own),
                "truth": own["truth"].mean(),
                "bias": error.mean(),
                "rmse": error.pow(2).mean() ** 0.5,
                "coverage": own["truth"].between(own["lower"], own["upper"]).mean(),
                "width": (own["upper"] - own["lower"]).mean(),
                "r": pearson(own["truth"], own["estimate"]) if several else float("nan"),
            }
        )
    return pd.DataFrame(rows)
