"""Which responses each trial allowed.

A column gives them in one of two ways. Its cells list them, as in `left|right`. Or it names conditions, each of
which offers the responses that were ever given or correct under it.
"""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, counted, listing
from pixeldrift.io.columns import Columns, Labels, Mask, as_label
from pixeldrift.io.spelling import folded, refuse_misspellings
from pixeldrift.trials.options import ReadOptions
from pixeldrift.trials.responses import MOST_LABELS, ResponseMap

_LIST_THEM = "List each trial's responses in that column, as in left|right."
_MOST_NOT_OFFERED = 0.05  # of the responses; more than that are not slips of a finger
_MOST_SEEN_ONCE = 0.01  # of the responses, which estimates the chance of one that its condition has not had yet

_SEPARATORS = ("|", ";", ",")
_LOOSE_SEPARATORS = (" ", "/", "+")  # these stand in names too, so they separate only known responses
_BRACKETS = re.compile(r"(?s)(?:c|array)?[\[({](.*)[\])}]")
_QUOTED = re.compile(r"""(?:np\.str_\(|u)?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\)?[\s,;|]*""")


def with_offers(
    columns: Columns, options: ReadOptions, frame: pd.DataFrame, stray: Mask, known: Sequence[str]
) -> tuple[pd.DataFrame, ReadOptions]:
    """The frame with each row's `offered`, a sorted tuple of labels, and the options with any `offers` inferred.

    A `stray` key is a response only where a list has it.
    For a run, whose responses are `known`, nothing is inferred: its conditions are those in `options.offers`.
    """
    column = columns.require(str(options.offered), "--offered names the column of responses that each trial allows.")
    cells, shown = columns.labels(column), frame["shown"].to_numpy()
    responses, targets, reason = (frame[name].to_numpy(object, copy=True) for name in ("response", "target", "reason"))
    kept = reason == ""
    columns.refuse(column, kept & (cells == ""), "is empty", "Fill it in for every trial, even where all are on offer.")
    labels = set(known) or {*responses[kept], *targets[kept]} - {""}
    keys = {key for keys in options.response_map.values() for key in keys}
    lists, conditions = _lists(columns, column, set(cells[shown]) - {""}, labels | keys), {}
    if lists is None and known and not options.offers:  # no cell has two responses that the run knows
        lists = {cell: [cell] for cell in set(cells[shown]) - {""}}
    if lists is None:
        conditions = options.offers if known else _infer(columns, column, kept & ~stray, responses, targets)
        fix = f"The run knows what {listing(conditions)} offer. {_LIST_THEM}"
        columns.refuse(column, kept & ~np.isin(cells, list(conditions)), "is a new condition", fix)
        offered = pd.Series([tuple(conditions.get(cell, ())) for cell in cells], dtype=object)
    else:
        offered = _as_labels(lists, cells, frame["participant"], labels, options)
    pairs = list(zip(offered, responses, targets, strict=True))
    on_offer = np.array([response in offer for offer, response, _ in pairs])
    if known:
        unknown = kept & offered.map(lambda offer: not labels.issuperset(offer)).to_numpy(bool)
        columns.refuse(column, unknown, "has a response that the run lacks", f"It knows {listing(known, 8)}.")
    missing = kept & np.array([bool(target) and target not in offer for offer, _, target in pairs])
    fix = f"The targets there are {listing(sorted(set(targets[missing])))}. Where none was correct, empty the target."
    columns.refuse(column, missing, "does not offer the target", fix)
    slips = kept & (responses != "") & ~on_offer
    if slips.sum() > max(1, _MOST_NOT_OFFERED * kept.sum()):
        fix = f"The responses there are {listing(sorted(set(responses[slips])))}. {_LIST_THEM}"
        columns.refuse(column, slips, "does not offer the response that was given", fix)
    reason[slips] = "response not on offer"
    return frame.assign(offered=offered, reason=pd.Series(reason, dtype=object)), replace(options, offers=conditions)


def offered_labels(name: str, frame: pd.DataFrame, given: Sequence[str]) -> tuple[str, ...]:
    """The responses that were `given`, and those that were on offer and never chosen."""
    if len(given) == 1:
        raise InputError(f"{name}: has only the response {listing(given)}, so --offered has nothing to choose from.")
    labels = sorted(set(given).union(*frame["offered"][frame["reason"] == ""].unique()))
    if len(labels) > MOST_LABELS:
        raise InputError(
            f"{name}: --offered lists {len(labels):,} different responses, and the limit is {MOST_LABELS}."
        )
    return tuple(labels)


def offer_mask(frame: pd.DataFrame, labels: Sequence[str]) -> Mask:
    """(rows, labels): whether each was on offer. Without the option, all were."""
    if "offered" not in frame:
        return np.ones((len(frame), len(labels)), dtype=bool)
    codes, offers = pd.factorize(frame["offered"])
    return np.array([[label in offer for label in labels] for offer in offers], bool).reshape(-1, len(labels))[codes]


def describe_offers(options: ReadOptions, frame: pd.DataFrame) -> str:
    """A sentence on what was on offer, which says so if that was inferred."""
    if options.offers:
        each = [f"{' or '.join(offer)} for '{level}'" for level, offer in options.offers.items()]
        more = f"; and so on for {len(each) - 8:,} more" * (len(each) > 8)
        start = f"On offer, as inferred from the responses given or correct in each '{options.offered}'"
        return f"{start}: {'; '.join(each[:8])}{more}."
    offers = frame["offered"][frame["reason"] == ""].unique()
    sizes = sorted({len(offer) for offer in offers}) or [0]
    size = " to ".join(map(str, dict.fromkeys([sizes[0], sizes[-1]])))
    return f"'{options.offered}' lists {size} of them on each trial, in {counted(len(offers), 'combination')}."


def _infer(columns: Columns, column: str, kept: Mask, responses: Labels, targets: Labels) -> dict[str, list[str]]:
    """Each condition's responses. With few trials in a condition, they would give away the responses to predict."""
    table = pd.DataFrame({"level": columns.labels(column), "response": responses, "target": targets})[kept]
    refuse_misspellings(columns, column, table["level"].unique())
    offers, once = {}, 0
    for level, own in table.groupby("level"):
        offers[str(level)] = sorted({*own["response"], *own["target"]} - {""})
        once += (own["response"].value_counts().drop(["", *own["target"].unique()], errors="ignore") == 1).sum()
    start = f"{columns.name}: '{column}' lists no responses, so it is taken to name conditions. But"
    if lone := [level for level, offer in offers.items() if len(offer) < 2]:
        raise InputError(f"{start} only one response was ever given or correct for {listing(lone)}. {_LIST_THEM}")
    if once > max(1, _MOST_SEEN_ONCE * len(table)):
        raise InputError(f"{start} its {len(offers):,} have too few trials to show what they offered. {_LIST_THEM}")
    return offers


def _lists(columns: Columns, column: str, cells: Collection[str], names: set[str]) -> dict[str, list[str]] | None:
    """Each cell's entries, by the separator that leaves the fewest unknown. None if no cell has two of `names`."""
    loose = {folded(name) for name in names}

    def unknown(entries: Sequence[str]) -> list[str]:
        return [entry for entry in entries if folded(entry) not in loose]

    found = []
    for separator in (*_SEPARATORS, *_LOOSE_SEPARATORS):
        lists = {cell: _entries(cell, separator, loose) for cell in cells}
        strangers = {entry for entries in lists.values() for entry in unknown(entries)}
        several = any(len(entries) - len(unknown(entries)) > 1 for entries in lists.values())
        if several and not (strangers and separator in _LOOSE_SEPARATORS):
            found.append((len(strangers), separator, lists))
    if not found:
        return None
    _, separator, lists = min(found, key=lambda own: own[0])
    unquoted = {entry for cell, entries in lists.items() if not _quoted(_inside(cell, loose)) for entry in entries}
    for entry in sorted(unquoted):
        if separator in entry and not unknown([as_label(piece) for piece in entry.split(separator)]):
            raise InputError(
                f"{columns.name}: in '{column}', '{entry}' could be one response or several. Write the cells as "
                "lists in quotes, such as ['a', 'a,b']."
            )
    # A word such as 'all' is no response, and nor are those of a cell that is written in another way.
    unread = [cell for cell, entries in lists.items() if len(entries) == 1 and unknown(entries)]
    columns.refuse(column, np.isin(columns.labels(column), unread), "lists no known response", _LIST_THEM)
    return lists


def _inside(cell: str, known: set[str]) -> str:
    """A cell without the brackets of a list in Python, JSON or R."""
    brackets = _BRACKETS.fullmatch(cell)
    own = any(name[0] in "[({" and name[-1] in "])}" and folded(cell).startswith(name) for name in known)
    return brackets[1].strip() if brackets and not own else cell


def _quoted(text: str) -> list[str]:
    """The entries of a list in which each is in quotes. NumPy writes those with no commas."""
    if _QUOTED.sub("", text):
        return []
    try:
        return [as_label(ast.literal_eval(entry)) for entry in _QUOTED.findall(text)]
    except (SyntaxError, ValueError):
        return []


def _entries(cell: str, separator: str, known: set[str]) -> list[str]:
    """Pieces that together spell a `known` response, as 'yes, sure' does, are one entry."""
    text = _inside(cell, known)
    if quoted := _quoted(text):
        return [entry for entry in quoted if entry]
    pieces, entries = text.split(separator), list[str]()
    while pieces:
        runs = {count: as_label(separator.join(pieces[:count])) for count in range(len(pieces), 0, -1)}
        count = next((count for count, run in runs.items() if folded(run) in known), 1)
        entries, pieces = [*entries, runs[count]], pieces[count:]
    return [entry for entry in entries if entry]


def _as_labels(
    lists: Mapping[str, list[str]], cells: Labels, people: pd.Series, labels: set[str], options: ReadOptions
) -> pd.Series:
    """Each row's offer. Unless the lists hold labels alone, their keys go through that person's response map."""
    spelt = {folded(label): label for label in sorted(labels)}
    plain = all(folded(entry) in spelt for entries in lists.values() for entry in entries)
    maps: ResponseMap = {"": {}} | ({} if plain else options.response_map)
    offers = {}
    for (person, keys), (cell, entries) in product(maps.items(), lists.items()):
        loose = {folded(key): label for key, label in keys.items()}
        named = [keys.get(entry) or loose.get(folded(entry), entry) for entry in entries]
        offers[person, cell] = tuple(
            sorted({own if own in labels else spelt.setdefault(folded(own), own) for own in named})
        )
    rows = zip(people.where(people.isin(list(maps)), ""), cells, strict=True)
    return pd.Series([offers.get(row, ()) for row in rows], dtype=object)
