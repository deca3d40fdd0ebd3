"""Lays out a page from its blocks. Every command's page has the same sections, in the order of a reader's questions."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, Literal, final

import jinja2
import pandas as pd

Section = Literal["about", "trust", "findings", "next", "methods"]

QUESTIONS: dict[Section, str] = {
    "about": "What was done?",
    "trust": "Can I trust it?",
    "findings": "What did it find?",
    "next": "What do I do next?",
    "methods": "Methods",
}
_MOST_ROWS_SHOWN = 300
_SCRIPT, _STYLE = (
    (resources.files("pixeldrift.report") / "templates" / name).read_text(encoding="utf-8")
    for name in ("sort.js", "page.css")
)


@final
@dataclass(frozen=True)
class Block:
    """One part of a section. page.html has a macro for each `kind`, which says what `name` and `content` hold."""

    kind: str
    text: str = ""
    name: str = ""
    content: Any = None


@final
@dataclass(frozen=True)
class Cells:
    """A table as text. `rows` may be only the first of `length`."""

    names: Sequence[str]
    numeric: Sequence[bool]
    rows: Sequence[Sequence[str]]
    length: int
    links: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def of(table: pd.DataFrame, links: Mapping[str, str] | None = None) -> "Cells":
        """`links` are those of the first column's cells. A table that has them leads on, so it is shown whole."""
        shown = table if links else table.head(_MOST_ROWS_SHOWN)
        rows = [[number(value) for value in row] for row in shown.itertuples(index=False)]
        numeric = [dtype.kind in "fiu" for dtype in table.dtypes]
        return Cells(list(map(str, table.columns)), numeric, rows, len(table), links or {})


def number(value: Any) -> str:
    """A number to three digits, and anything else as it is.

    >>> number(0.40712), number(1.9), number(2.0), number(1234.6), number(0.00004)
    ('0.407', '1.90', '2', '1,235', '4.00e-05')
    """
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{value + 0:,.0f}" if abs(value) >= 99.95 or value.is_integer() else f"{value:#.3g}"


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pixeldrift.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def page(sections: Mapping[Section, Sequence[Block]], **parts: Any) -> str:
    """One file that needs no other. Its only script sorts tables, and its policy lets no other script run."""
    return _TEMPLATES.get_template("page.html").render(
        sections=[(name, question, sections[name]) for name, question in QUESTIONS.items() if sections[name]],
        style=_STYLE,
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        **parts,
    )


def framed(text: str) -> str:
    """A page as a notebook shows it, in a frame that keeps its styles apart. Its links stay inside that frame."""
    inner = text.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return _TEMPLATES.from_string(
        '<iframe title="pixeldrift report" sandbox="allow-scripts" style="width: 100%; height: 720px; border: 0" '
        'srcdoc="{{ inner }}"></iframe>'
    ).render(inner=inner)
