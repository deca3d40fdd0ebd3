"""How well estimates of known parameters do."""

import pandas as pd
from scipy import stats

from pixeldrift.analysis.group import FEWEST_PEOPLE, pearson

RECOVERS, ROUGHLY, POORLY, MISLEADS, NEAR_ZERO = "recovers", "roughly", "poorly", "intervals miss", "near zero"
_R, _SHARE = (0.8, 0.5), (0.1, 0.25)  # for a parameter to recover, and to do so roughly
_RARE = 0.005


def summarise_recovery(estimates: pd.DataFrame, interval: float) -> pd.DataFrame:
    """By parameter: `verdict`, `fits`, `bias`, `rmse`, the intervals' `coverage` and `width`, and `r` over people."""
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
    table = pd.DataFrame(rows)
    table.insert(1, "verdict", [_verdict(row, interval) for _, row in table.iterrows()])
    return table


def _verdict(row: pd.Series, interval: float) -> str:
    """By the intervals' coverage, and then by r across people or, with too few of those, by the error's relative size.

    A share of a true value says nothing if that is as small as the error.
    """
    if stats.binom.cdf(round(row["coverage"] * row["fits"]), row["fits"], interval) < _RARE:
        return MISLEADS
    if pd.notna(row["r"]):
        return RECOVERS if row["r"] >= _R[0] else ROUGHLY if row["r"] >= _R[1] else POORLY
    if abs(row["truth"]) < row["width"] / 2:
        return NEAR_ZERO
    share = row["rmse"] / max(abs(row["truth"]), 1e-12)
    return RECOVERS if share <= _SHARE[0] else ROUGHLY if share <= _SHARE[1] else POORLY
