"""Reads study.toml, and says what is wrong with one."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pixeldrift.errors import InputError, listing
from pixeldrift.experiment.design.settings import Settings

SETTINGS_FILE = "study.toml"
TEMPLATE = Path(__file__).with_name(SETTINGS_FILE).read_text(encoding="utf-8")
LARGEST_FILE = 1_000_000  # bytes

_DEFAULTS = tomllib.loads(TEMPLATE)
_PATTERNS = {
    "trial": 'ArrowLeft, ArrowRight, ArrowUp, ArrowDown, a small letter or a digit, as in ["f", "j"]',
    "display": 'a colour such as "#808080"',
}


def read_settings(folder: Path) -> Settings:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise InputError(f"{folder}: has no {SETTINGS_FILE}. Make a study with: pixeldrift experiment new STUDY_DIR")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path}: is larger than the limit of 1 MB.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: is not valid TOML: {error}. Text needs straight quotes, and numbers a decimal point and no unit."
        ) from error
    return as_settings(tables, str(path))


def as_settings(tables: Mapping[str, Any], name: str) -> Settings:
    """Check settings, and give those that are missing the template's values. Messages start with `name`."""
    try:
        # In JSON a strict check takes lists for tuples and 1 for 1.0, but not "1" or true for a number.
        return Settings.model_validate_json(json.dumps(_filled(tables, _DEFAULTS), default=str), strict=True)
    except ValidationError as error:
        raise InputError(f"{name}: {_explain(error.errors()[0])}") from None


def _filled(given: Any, default: Any) -> Any:
    if not (isinstance(given, Mapping) and isinstance(default, dict)):
        return given
    return default | {name: _filled(value, default.get(name)) for name, value in given.items()}


def _explain(problem: Mapping[str, Any]) -> str:
    path, kind = problem["loc"], problem["type"]
    name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if kind == "value_error":
        return f"{f'In [{name}]: ' if name else ''}{problem['ctx']['error']}"
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        known = _homes(_DEFAULTS)
        close = get_close_matches(str(path[-1]).lower(), known, n=1)
        return f"'{name}' is not a setting. " + (f"Did you mean '{known[close[0]]}'?" if close else "Remove it.")
    if kind == "missing":
        return f"'{name}' is missing. Add it."
    if kind in ("int_type", "float_type", "bool_type") and isinstance(problem["input"], str):
        return f"'{name}' cannot be the text {listing([problem['input']])}. Write it without quotes or a unit."
    fix = f"It should be {_PATTERNS[path[0]]}" if kind == "string_pattern_mismatch" else problem["msg"]
    return f"'{name}' cannot be {listing([problem['input']])}. {fix.replace('Input', 'It', 1)}."


def _homes(tables: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Each setting's dotted name, by its last part."""
    homes = {}
    for name, value in tables.items():
        homes[name] = prefix + name
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict):
            homes |= _homes(inner, f"{prefix}{name}.")
    return homes


def as_pilot(settings: Settings) -> Settings:
    """The same stimuli and screens with 24 trials, and seconds between the days."""
    protocol, coherences = settings.protocol, sorted(settings.protocol.test_coherences)
    short = replace(
        protocol,
        test_coherences=tuple(coherences[-2:]),
        test_block_trials=3,
        training_days=min(protocol.training_days, 1),
        blocks_per_day=2,
        training_block_trials=6,
    )
    days = {"one_sitting_a_day": False, "shortest_gap_hours": 5 / 3600, "shortest_break_s": 1}
    codes = ("PILOT",) * bool(settings.recruitment.completion_codes)
    return settings.model_copy(
        update={
            "protocol": short,
            "days": settings.days.model_copy(update=days),
            "recruitment": settings.recruitment.model_copy(update={"completion_codes": codes}),
            "text": settings.text.model_copy(update={"title": f"Pilot: {settings.text.title}"[:100]}),
        }
    )
