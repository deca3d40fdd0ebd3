"""Holds the numbers on a saved page against the tables in its folder."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd

_NUMBER = re.compile(r"(?<![\w.'=+-])[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?(?![\w'-])")
_UNREAD = {"style", "script", "pre", "svg", "title", "figcaption", "summary", "th", "h4", "a", "footer"}
CONVENTIONS = {90, 95}  # percentages that say how a range was made, and are no results


class Page(HTMLParser):
    """`cells` has each numeric cell with its file, and `prose` all other text but captions, notices and code."""

    def __init__(self, text):
        super().__init__()
        self.cells, self.prose, self._open, self._file, self._section = [], [], [], None, None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self._file = found.get("data-file", self._file)
        self._section = found["id"] if tag == "section" else self._section
        if tag not in ("img", "meta"):
            self._open.append((tag, found.get("class", "")))

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, text):
        if ("p", "check caution") in self._open:  # a notice, which may count what was left out
            return
        tags = {tag for tag, _ in self._open}
        if self._open and self._open[-1] == ("td", "number"):
            self.cells.append((self._file, text))
        elif not tags & {*_UNREAD, "td"} and self._section != "methods" and text.strip():
            self.prose.append(text)


def _is_among(text, values):
    """Whether some value rounds to this text."""
    digits, _, power = text.replace(",", "").partition("e")
    step = 10.0 ** (int(power or 0) - len(digits.partition(".")[2]))
    return bool((np.abs(values - float(text.replace(",", ""))) <= 0.5001 * step).any())


def unsourced(folder, tables=None):
    """The numbers that are in no table. A cell must be in its own table's file, and prose in one of `tables`."""
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    files = {file.name: pd.read_csv(file, dtype=str).fillna("").to_numpy().ravel() for file in folder.glob("*.csv")}
    values = {
        name: np.array([float(own.replace(",", "")) for own in _NUMBER.findall(" ".join(cells))])
        for name, cells in files.items()
        if name != "trials.csv"
    }
    stray = [f"{text} in {file}" for file, text in page.cells if not _is_among(text, values[file])]
    quoted = " ".join(files.get("checks.csv", ()))
    known = np.concatenate([values[name] for name in tables or values])
    for text in page.prose:
        for own in _NUMBER.findall("" if text.strip() in quoted else text):
            sourced = _is_among(own, np.concatenate([known, -known, 100 * known, list(CONVENTIONS)]))
            stray += [] if sourced else [f"{own} in {text.strip()!r}"]
    return stray
