"""Selects rows with conditions such as `block=test` and `trial>10`."""

import operator
import re

import numpy as np

from pixeldrift.data.columns import Columns, Mask, as_label
from pixeldrift.errors import InputError, listing

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==|=|<|>)\s*(.*?)\s*")
_ORDERS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


def parse_condition(condition: str) -> tuple[str, str, str]:
    """Split a condition into its column, relation and value."""
    match = _CONDITION.fullmatch(condition)
    if not match:
        raise InputError(f"--where '{condition}' is not COLUMN=VALUE. The relations are =, !=, <, >, <= and >=.")
    return match[1], match[2], match[3]


def matching(columns: Columns, condition: str) -> Mask:
    """Which rows meet one condition."""
    column, relation, value = parse_condition(condition)
    labels = columns.labels(column)
    try:
        number = float(value)
    except ValueError:
        number = np.nan
    if relation in _ORDERS:
        if np.isnan(number):
            raise InputError(f"--where '{condition}': {relation} needs a number, and '{value}' is not one.")
        rows: Mask = _ORDERS[relation](columns.parse(column)[0], number)
    else:
        rows = labels == as_label(value)
        if not rows.any() and not np.isnan(number):  # 0.5 also finds 0.50, but 7 never adds 007 to 7
            rows = columns.parse(column)[0] == number
        if relation == "!=":
            rows = ~rows
    if not rows.any():
        raise InputError(
            f"{columns.name}: no row meets --where '{condition}'. '{column}' holds {listing(dict.fromkeys(labels))}."
        )
    return rows
