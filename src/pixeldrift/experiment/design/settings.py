"""What study.toml may hold. The defaults are in the template beside this file."""

import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, final

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pixeldrift.errors import InputError
from pixeldrift.experiment.protocol import Protocol
from pixeldrift.stimuli.dots import DIRECTIONS, EXPANSION, DotField

MOST_PEOPLE = 5000
RATE_TOLERANCE = 0.97
"""A display counts as having a rate if it has this share of it, as one of 59.94 Hz has 60."""
PLACEHOLDER = re.compile(r"\{(\w+)\}")

Name = Annotated[str, Field(min_length=1, max_length=100)]
Prose = Annotated[str, Field(min_length=1, max_length=50_000)]
People = Annotated[int, Field(ge=0, le=MOST_PEOPLE)]
Milliseconds = Annotated[float, Field(ge=20, le=60_000)]
Degrees = Annotated[float, Field(ge=0, le=30)]
Centimetres = Annotated[float, Field(ge=10, le=500)]
Color = Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]
Key = Annotated[str, Field(pattern="^(Arrow(Left|Right|Up|Down)|[a-z0-9])$")]

_field = lru_cache(DotField)  # checking one anew for each request would slow the server


class Checked(BaseModel):
    """Values from outside. Unknown names, and numbers that are not finite, are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Text(Checked):
    language: Annotated[str, Field(pattern="^[a-z]{2,3}(-[A-Z][a-z]{3})?(-[A-Z]{2}|-[0-9]{3})?$")]
    title: Name
    consent: Prose
    instructions: Prose
    finished: Prose


class Recruitment(Checked):
    participants: People
    open_places: People
    hold_minutes: Annotated[float, Field(ge=1, le=1e6)]
    places_per_address: Annotated[int, Field(ge=1, le=MOST_PEOPLE)]
    most_missed_days: Annotated[int, Field(ge=0)]
    completion_codes: tuple[Name, ...]
    completion_url: Annotated[str, Field(pattern=r"^(https?://\S*\{code\}\S*)?$")]
    redirect_after_s: Annotated[float, Field(ge=0, le=3600)]

    @model_validator(mode="after")
    def _has_codes(self) -> Self:
        if self.completion_url and not self.completion_codes:
            raise InputError("'completion_url' needs 'completion_codes' to send.")
        return self


class Condition(Checked):
    name: Name
    duration_ms: Milliseconds
    lifetime_ms: float


class Practice(Checked):
    examples: bool
    coherence: Annotated[float, Field(gt=0, le=1)]
    correct_in_a_row: Annotated[int, Field(ge=1)]
    most_trials: Annotated[int, Field(ge=0, le=1000)]

    @model_validator(mode="after")
    def _can_be_passed(self) -> Self:
        if 0 < self.most_trials < self.correct_in_a_row:
            raise InputError("'most_trials' must be 0, or at least 'correct_in_a_row'.")
        return self


class Days(Checked):
    one_sitting_a_day: bool
    start_hour: Annotated[float, Field(ge=0, lt=24)]
    shortest_gap_hours: Annotated[float, Field(ge=0, le=10_000)]
    shortest_break_s: Annotated[float, Field(ge=0, le=3600)]


class Trial(Checked):
    task: Literal["flow", "dots"]
    respond: Literal["after", "anytime"]
    keys: tuple[Key, Key]
    swap_keys: bool
    fixation_ms: Milliseconds
    feedback_ms: Milliseconds
    gap_ms: Annotated[float, Field(ge=0, le=60_000)]
    feedback_in: tuple[Literal["pre", "training", "post"], ...]
    most_dropped_share: Annotated[float, Field(ge=0, le=1)]

    @property
    def responses(self) -> tuple[str, str]:
        """What the left key and the right key mean."""
        negative, positive = DIRECTIONS[self.task]
        return (positive, negative) if (positive == EXPANSION) != self.swap_keys else (negative, positive)


class Bonus(Checked):
    per_correct: Annotated[float, Field(ge=0)]
    currency: Name


class Dots(Checked):
    speed_deg_s: Annotated[float, Field(gt=0, le=1000)]
    radius_deg: Degrees
    density_per_deg2: Annotated[float, Field(gt=0, le=1000)]
    dot_deg: Degrees
    update_hz: Annotated[float, Field(ge=10, le=1000)]


class Display(Checked):
    eccentricity_deg: Degrees
    angle_deg: float
    fixation_deg: Degrees
    feedback_deg: Degrees
    background: Color
    dot_color: Color
    distance_cm: Centimetres
    nearest_cm: Centimetres
    farthest_cm: Centimetres
    lowest_refresh_hz: Annotated[float, Field(ge=10, le=1000)]


@final
class Settings(Checked):
    """A whole study.toml."""

    text: Text
    recruitment: Recruitment
    conditions: Annotated[tuple[Condition, ...], Field(min_length=1, max_length=24)]
    practice: Practice
    protocol: Protocol
    days: Days
    trial: Trial
    bonus: Bonus
    dots: Dots
    display: Display
    words: dict[str, Prose]

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if len({condition.name.casefold() for condition in self.conditions}) < len(self.conditions):
            raise InputError("Two [[conditions]] have the same name. Rename one.")
        if self.trial.keys[0] == self.trial.keys[1]:
            raise InputError("'trial.keys' must be two different keys.")
        if not self.display.nearest_cm <= self.display.distance_cm <= self.display.farthest_cm:
            raise InputError("'display.distance_cm' must lie between 'nearest_cm' and 'farthest_cm'.")
        if len(self.recruitment.completion_codes) not in (0, 1, days := self.protocol.days):
            raise InputError(f"'recruitment.completion_codes' needs one code, or one for each of the {days} days.")
        slowest = self.display.lowest_refresh_hz
        for condition in self.conditions:
            for rate, fix in [
                (self.dots.update_hz, ""),
                (self.update_hz(slowest * RATE_TOLERANCE), " That is on the slowest display: see 'lowest_refresh_hz'."),
            ]:
                try:
                    self.field(condition.name, rate)
                except InputError as error:
                    raise InputError(f"In the condition '{condition.name}': {error}{fix}") from error
        return self

    def update_hz(self, refresh_hz: float) -> float:
        """The rate of the movies for a display."""
        return self.dots.update_hz if refresh_hz >= RATE_TOLERANCE * self.dots.update_hz else round(refresh_hz)

    def field(self, condition: str, update_hz: float) -> DotField:
        times = next(each for each in self.conditions if each.name == condition).model_dump(exclude={"name"})
        return _field(**times, **self.dots.model_dump(exclude={"update_hz"}), update_hz=float(update_hz))

    def say(self, word: str, **values: str) -> str:
        """One of the page's sentences, with its placeholders filled in."""
        return PLACEHOLDER.sub(lambda match: values[match[1]], self.words[word])

    def fixed(self) -> dict[str, Any]:
        """The settings that cannot change under a running study, by their dotted names."""
        return _flat(self.model_dump(mode="json", exclude={"text", "recruitment", "words"}))


def _flat(tables: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tables.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
