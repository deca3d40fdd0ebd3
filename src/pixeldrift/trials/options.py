"""The options that say how to read a trials table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict, final

from pixeldrift.errors import InputError
from pixeldrift.io.columns import Columns
from pixeldrift.trials.responses import ResponseMap, parse_response_map

COLUMN_ROLES = ("rt", "response", "image", "participant", "target", "distractor", "correct")
NO_RT = "none"
"""As `rt`, says that no column holds response times."""


class Reading(TypedDict, total=False):
    """Keyword arguments of every function that reads trials. `read_trials` describes them."""

    encoding: str | None
    task: str | None
    rt: str | None
    response: str | None
    image: str | None
    participant: str | None
    target: str | None
    distractor: str | None
    correct: str | None
    rt_unit: str | None
    rt_range: str | Sequence[float] | None
    where: str | Sequence[str] | None
    response_map: str | Path | Sequence[str] | Mapping[Any, Any] | None
    max_trials: int | None
    frames: int | None
    frame_rate: float | None
    deadline: float | None
    hold_out: str | None
    offered: str | None


@final
@dataclass(frozen=True)
class ReadOptions:
    """`Reading`, checked and in the form that a run folder stores. An encoding belongs to a file, so it is not kept.

    Attributes:
        copies: If images are held out, each image that is a copy of another, and the name whose split it shares.
            Reading finds them, and a run keeps them so that its splits never move.
        offers: Where the `offered` column names conditions, the responses that reading found each to offer.
    """

    task: str | None = None
    rt: str | None = None
    response: str | None = None
    image: str | None = None
    participant: str | None = None
    target: str | None = None
    distractor: str | None = None
    correct: str | None = None
    rt_unit: str | None = None
    rt_range: tuple[float, float] | None = None
    where: tuple[str, ...] = ()
    response_map: ResponseMap = field(default_factory=dict)
    max_trials: int | None = None
    deadline: float | None = None
    hold_out: str | None = None
    frames: int | None = None
    frame_rate: float | None = None
    copies: dict[str, str] = field(default_factory=dict)
    offered: str | None = None
    offers: dict[str, list[str]] = field(default_factory=dict)

    @property
    def holds_out_images(self) -> bool:
        """Whether all trials of an image share a split, as they do too when a column's groups are held out."""
        return self.hold_out not in (None, "trials")

    @property
    def held_out_column(self) -> str | None:
        return self.hold_out if self.holds_out_images and self.hold_out != "images" else None

    @staticmethod
    def parse(reading: Mapping[str, Any]) -> "ReadOptions":
        given = {name: value for name, value in reading.items() if value is not None}
        if unknown := given.keys() - {*Reading.__annotations__, "copies", "offers"}:
            raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
        encoding = given.pop("encoding", None)
        if given.get("rt_unit", "s") not in ("s", "ms"):
            raise InputError(f"--rt-unit must be 's' or 'ms', not '{given['rt_unit']}'.")
        if given.get("max_trials", 1) < 1:
            raise InputError("--max-trials must be 1 or more.")
        if given.get("frames", 2) < 2:
            raise InputError("--frames must be 2 or more.")
        if not 1 <= given.get("frame_rate", 1) <= 250:
            raise InputError(f"--frame-rate must be 1 to 250 frames a second, not {given['frame_rate']:g}.")
        if "rt_range" in given:
            given["rt_range"] = _parse_range(given["rt_range"])
        if "deadline" in given:
            deadline = given["deadline"] = float(given["deadline"])
            low, high = given.get("rt_range", (0.1, deadline))
            if not low < deadline <= 100:
                raise InputError(f"--deadline must be in seconds, above {low:g} and at most 100; it is {deadline:g}.")
            if high < deadline:
                raise InputError(
                    "With --deadline, the RT window ends at the deadline, so --rt-range cannot end before it."
                )
        if "where" in given:
            given["where"] = as_tuple(given["where"])
        if "response_map" in given:
            given["response_map"] = parse_response_map(given["response_map"], encoding)
        return ReadOptions(**given)


def column_for(columns: Columns, options: ReadOptions, role: str) -> str | None:
    """The column that plays a role: the one that the options name, or else the standard one if present."""
    named: str | None = getattr(options, role)
    if role == "rt" and named == NO_RT:
        return None
    if named is not None:
        return columns.require(named)
    return columns.find("flanker" if role == "distractor" else role)


def as_tuple(value: str | Sequence[str]) -> tuple[str, ...]:
    """The values of an option that may be repeated."""
    return (value,) if isinstance(value, str) else tuple(value)


def _parse_range(value: str | Sequence[float]) -> tuple[float, float]:
    try:
        low, high = map(float, value.split(",") if isinstance(value, str) else value)
    except ValueError:
        low = high = math.nan
    if not 0 <= low < high <= 100:
        raise InputError(
            f"--rt-range must be LO,HI in seconds with 0 <= LO < HI <= 100, such as 0.15,2; it is '{value}'."
        )
    return low, high
