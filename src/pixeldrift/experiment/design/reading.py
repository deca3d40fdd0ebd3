"""Reads study.toml, and says what is wrong with one."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pixeldrift.errors import InputError, listing
from pixeldrift.experiment.design.settings import PLACEHOLDER, Settings

SETTINGS_FILE = "study.toml"
TEMPLATE = "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in (SETTINGS_FILE, "words.toml"))
LARGEST_FILE = 1_000_000  # bytes

_DEFAULTS = tomllib.loads(TEMPLATE)
_PATTERNS = {
    "trial": 'ArrowLeft, ArrowRight, ArrowUp, ArrowDown, a small letter or a digit, as in ["f", "j"]',
    "display": 'a colour such as "#808080"',
    "text": 'a language tag such as "fr" or "pt-BR"',
    "recruitment": "an address that starts with https:// and has {code} in place of the completion code",
}


def read_settings(folder: Path, defaults: Mapping[str, Any] | None = None) -> Settings:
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
    return as_settings(tables, str(path), defaults)


def as_settings(tables: Mapping[str, Any], name: str, defaults: Mapping[str, Any] | None = None) -> Settings:
    """Check settings. Those that are missing come from `defaults`, or else the template. Messages start with `name`."""
    filled = _filled(tables, _filled(defaults or {}, _DEFAULTS))
    try:
        # In JSON a strict check takes lists for tuples and 1 for 1.0, but not "1" or true for a number.
        settings = Settings.model_validate_json(json.dumps(filled, default=str), strict=True)
    except ValidationError as error:
        raise InputError(f"{name}: {_explain(error.errors()[0])}") from None
    _check_words(settings.words, name)
    return settings


def has_example_consent(settings: Settings) -> bool:
    return bool(settings.text.consent.split() == _DEFAULTS["text"]["consent"].split())


def _check_words(words: Mapping[str, str], name: str) -> None:
    for word, sentence in words.items():
        if word not in _DEFAULTS["words"]:
            raise InputError(f"{name}: {_unknown(('words', word))}")
        known = PLACEHOLDER.findall(_DEFAULTS["words"][word])
        if unknown := [each for each in PLACEHOLDER.findall(sentence) if each not in known]:
            fix = f"It can fill in {', '.join(f'{{{each}}}' for each in known)}." if known else "Remove the braces."
            raise InputError(f"{name}: the page has no {{{unknown[0]}}} for 'words.{word}'. {fix}")


def _filled(given: Any, default: Any) -> Any:
    if not (isinstance(given, Mapping) and isinstance(default, dict)):
        return given
    return default | {name: _filled(value, default.get(name)) for name, value in given.items()}


def _explain(problem: Mapping[str, Any]) -> str:
    path, kind = problem["loc"], problem["type"]
    name = _dotted(path)
    if kind == "value_error":
        return f"{f'In [{name}]: ' if name else ''}{problem['ctx']['error']}"
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        return _unknown(path)
    if kind == "missing":
        return f"'{name}' is missing. Add it."
    if kind in ("int_type", "float_type", "bool_type") and isinstance(problem["input"], str):
        return f"'{name}' cannot be the text {listing([problem['input']])}. Write it without quotes or a unit."
    fix = f"It should be {_PATTERNS[path[0]]}" if kind == "string_pattern_mismatch" else problem["msg"]
    return f"'{name}' cannot be {listing([problem['input']])}. {fix.replace('Input', 'It', 1)}."


def _dotted(path: Sequence[str | int]) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def _unknown(path: Sequence[str | int]) -> str:
    known = _homes({name: table for name, table in _DEFAULTS.items() if (name == "words") == (path[0] == "words")})
    close = get_close_matches(str(path[-1]).lower(), known, n=1)
    return f"'{_dotted(path)}' is not a setting. " + (f"Did you mean '{known[close[0]]}'?" if close else "Remove it.")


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
    """The same stimuli and screens with a short practice, 24 trials, and seconds between the days."""
    protocol, coherences = settings.protocol, sorted(settings.protocol.test_coherences)
    short = replace(
        protocol,
        test_coherences=tuple(coherences[-2:]),
        test_block_trials=3,
        training_days=min(protocol.training_days, 1),
        blocks_per_day=2,
        training_block_trials=6,
    )
    codes = settings.recruitment.completion_codes
    changes: dict[str, dict[str, Any]] = {
        "days": {"one_sitting_a_day": False, "shortest_gap_hours": 5 / 3600, "shortest_break_s": 1},
        "practice": {
            "correct_in_a_row": min(settings.practice.correct_in_a_row, 3),
            "most_trials": min(settings.practice.most_trials, 6),
        },
        # A redirect would take the person away before the pilot's next day, so the link waits for a click.
        "recruitment": {"completion_codes": codes[:-1][: short.days - 1] + codes[-1:], "redirect_after_s": 0},
        "text": {"title": settings.say("pilot_title", title=settings.text.title)[:100]},
    }
    tables = {name: getattr(settings, name).model_copy(update=table) for name, table in changes.items()}
    return settings.model_copy(update={"protocol": short, **tables})
