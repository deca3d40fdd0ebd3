"""The one exception that pixeldrift raises for a problem that the user can fix."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the fix."""


def listing(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values for a message.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    texts = [str(value) for value in values]
    shown = ", ".join(repr(text if len(text) <= 80 else text[:77] + "...") for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
