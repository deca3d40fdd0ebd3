"""A two-choice task as signed levels and choices, however the table records them."""

from dataclasses import dataclass
from typing import final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pixeldrift.errors import InputError, listing
from pixeldrift.io.columns import Mask, as_label
from pixeldrift.trials.choices import Choices, read_levels

_POSITIVE_WORDS = ("expansion", "yes", "y", "true", "present", "right", "up", "1")


@final
@dataclass(frozen=True, eq=False)
class SignedTrials:
    """The used rows of `choices`, in the table's order.

    Attributes:
        frame: `participant`, `level` (signed), `choice` (true for the positive response), and `side`: 1 where the
            positive response is correct, -1 where the other is, and 0 where neither is.
        level: The name of the column of levels, or empty if the task has none.
    """

    choices: Choices
    frame: pd.DataFrame
    level: str
    positive: str

    def describe(self) -> str:
        level = f"The level is '{self.level}'" if self.level else "There is no level"
        return f"{self.choices.describe()} {level}, and the positive response is '{self.positive}'."


def two_labels(choices: Choices, labels: tuple[str, ...], positive: str | None) -> tuple[str, str | None]:
    """One of a task's two labels, and why it is the positive one: "named", "usual", or None if it need not be."""
    name = choices.columns.name
    if len(labels) != 2:
        raise InputError(
            f"{name}: has the responses {listing(labels)}, and this needs exactly two. Leave the others out with "
            "--where, or merge them with --response-map."
        )
    if positive is not None:
        if as_label(positive) not in labels:
            raise InputError(f"{name}: --positive '{positive}' is not one of the responses, {listing(labels)}.")
        return as_label(positive), "named"
    usual = [label for word in _POSITIVE_WORDS for label in labels if label.casefold() == word]
    return (usual[0], "usual") if usual else (labels[1], None)


def association(levels: NDArray[np.float64], outcome: Mask) -> float:
    """The z of the correlation between levels and an outcome; 0 where either is constant."""
    if len(levels) < 2 or levels.min() == levels.max() or outcome.all() or not outcome.any():
        return 0.0
    return float(np.corrcoef(levels, outcome)[0, 1] * np.sqrt(len(levels)))


def read_signed(choices: Choices, level: str | None, positive: str | None) -> SignedTrials:
    """Levels may be signed, or 0 and above with the side given by `target`, or by `response` and `correct`."""
    choices, name, levels = read_levels(choices, level)
    columns, response = choices.columns, choices.column("response")
    has_target = (choices.targets[choices.rows] != "").any()
    scored = None if response and has_target else choices.column("correct")
    if scored:
        correct = choices.flags(scored, "Use 1 for a correct response, 0 for an error and an empty cell for neither.")
    elif not response:
        columns.require("response", "Name the column of choices with --response, or use --correct.")
    if response:
        labels = choices.labels()
    else:
        choices = choices.without(np.isnan(correct), "omission")
        choices = choices.without(choices.targets == "" if has_target else levels == 0, "no target")
        labels = tuple(sorted(set(choices.targets[choices.rows]))) if has_target else ("negative", "positive")
    label, why = two_labels(choices, labels, positive)

    rows, other = choices.rows, labels[labels[0] == label]
    levels, choice = levels[rows], choices.responses[rows] == label
    side = 1.0 * (choices.targets[rows] == label) - (choices.targets[rows] == other)
    if scored and response:
        side = np.nan_to_num((2 * choice - 1) * (2 * correct[rows] - 1))
    elif scored:
        side = side if has_target else np.sign(levels) * (1 if label == "positive" else -1)
        choice = (side > 0) == (correct[rows] == 1)

    if not levels.any():
        raise InputError(f"{columns.name}: '{name}' is 0 in every row. Check --level and --where.")
    if levels.min() >= 0 and side.any():
        columns.refuse(name, _spread(rows, (side == 0) & (levels > 0)), "has no target", "Fill it in, or use --where.")
        levels, direction = levels * side, 1
    else:
        direction = _direction(choices, name, levels, choice, side, why)
        levels, side = direction * levels, side if side.any() else direction * np.sign(levels)
    if direction < 0 and why != "named":
        label, levels, choice, side = other, -levels, ~choice, -side
    frame = pd.DataFrame({"participant": choices.people[rows], "level": levels, "choice": choice, "side": side})
    return SignedTrials(choices, frame, name, label)


def _spread(rows: Mask, among_them: Mask) -> Mask:
    whole = rows.copy()
    whole[rows] = among_them
    return whole


def _direction(
    choices: Choices, name: str, levels: NDArray[np.float64], choice: Mask, side: NDArray[np.float64], why: str | None
) -> int:
    """1 if positive levels call for the response that `choice` marks, and -1 if they call for the other."""
    table = choices.columns.name
    if not levels.min() < 0 < levels.max():
        raise InputError(
            f"{table}: '{name}' runs from {levels.min():g} to {levels.max():g}, so it does not say which response was "
            "correct. Use levels whose sign says so, or levels of 0 and above with --target."
        )
    if side.any():
        agreement = (np.sign(levels) * side).sum() / max(1, np.count_nonzero(levels * side))
        if abs(agreement) < 0.3:
            raise InputError(
                f"{table}: '{name}' has negative values, but its sign does not go with the correct response. If it is "
                "a logarithm, use the levels themselves. If keys differ between people, use --response-map."
            )
        return 1 if agreement > 0 else -1
    trend = association(np.sign(levels), choice)
    if abs(trend) < 3 and why is None:
        raise InputError(
            f"{table}: the choices do not show which response goes with a positive '{name}'. Name it with --positive."
        )
    return -1 if trend <= -3 else 1
