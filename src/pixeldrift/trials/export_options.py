"""The options that follow from a program's layout, so that its exports need few of their own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, listing
from pixeldrift.io.columns import Columns, Mask
from pixeldrift.io.spelling import folded
from pixeldrift.trials.exports import Export, matching, recognise
from pixeldrift.trials.options import ReadOptions, column_for
from pixeldrift.trials.responses import NO_RESPONSE, RIGHT, WRONG
from pixeldrift.trials.selection import parse_condition, selected_by


def with_export_defaults(columns: Columns, options: ReadOptions) -> ReadOptions:
    """Fill in the options that follow from the software. A run stores them as if they had been given."""
    export = recognise(columns)
    if export is None:
        return options
    given, rows = options, selected_by(columns, options.where)
    for role, names in export.roles.items():
        standard = None if getattr(options, role) else column_for(columns, options, role)
        is_open = not getattr(options, role) and not (standard and _holds_any(columns, standard, rows))
        if is_open and (found := _usual(columns, options, role, names, rows)):
            options = replace(options, **{role: found})  # type: ignore[arg-type]
    response = column_for(columns, options, "response")
    if export.kind and not columns.find("split"):
        options = _of_one_kind(columns, options, export, export.kind, response)
    if export.void and columns.find(export.void[0]) and export.void[1] in columns.labels(export.void[0])[rows]:
        options = replace(options, where=(*options.where, "!=".join(export.void)))
    is_asked_for = any(export.practice in parse_condition(condition) for condition in given.where)
    if export.practice and not is_asked_for and columns.find(export.practice):
        has_practice = "1" in columns.labels(export.practice)[rows]
        options = replace(options, where=(*options.where, *[f"{export.practice}!=1"] * has_practice))
    if response:
        if not (given.target or options.response_map or columns.find("split")):
            options = _with_scored_target(columns, options, export, response)
        options = _trials_only(columns, options, export, response)
    if export.milliseconds and not options.rt_unit and (rt := column_for(columns, options, "rt")):
        times = columns.parse(rt, first=True)[0][selected_by(columns, options.where)]
        if (times > 0).any() and np.median(times[times > 0]) >= 20:  # a user may have converted them already
            options = replace(options, rt_unit="ms")
    return options


def score_column(columns: Columns, options: ReadOptions, export: Export) -> str | None:
    """The column in which the program scored the response."""
    return _usual(columns, options, "correct", export.scores, selected_by(columns, options.where))


def _holds_any(columns: Columns, column: str, rows: Mask) -> bool:
    return bool((columns.labels(column)[rows] != "").any() or columns.table[column][rows].isin([" "]).any())


def _usual(columns: Columns, options: ReadOptions, role: str, names: tuple[str, ...], rows: Mask) -> str | None:
    """The first of a role's usual columns that holds anything in `rows`."""
    if role == "response" and names[0].startswith("*") and not options.correct:
        return _component_with_choices(columns, names[0], rows)
    named = columns.require(name) if (name := options.response or options.correct) else ""
    if names and names[0].endswith("_*"):
        # OpenSesame's `response_kb` is of the item kb, and its plain columns are of whichever item came last.
        kind, _, component = named.partition("_")
        last = columns.find(kind) if component else None
        if last and role != "target" and (columns.labels(last) != columns.labels(named))[rows].any():
            names = names[:1]
    else:
        component = named.rpartition(".")[0]
    found = (columns.find(name.replace("*", component)) for name in names if component or "*" not in name)
    return next((name for name in found if name and _holds_any(columns, name, rows)), None)


def _component_with_choices(columns: Columns, pattern: str, rows: Mask) -> str | None:
    names = matching(columns, pattern)
    # PsychoPy 2024 writes `key_resp.keys` again under its loop's name, as `trials.key_resp.keys`.
    keys = {name: columns.labels(name)[rows] for name in names if name.partition(".")[2] not in names}
    # A key that only moves on from the instructions is always the same one. In go/no-go, so is the response.
    choices = [name for name, own in keys.items() if len(set(own) - {""}) > 1]
    choices = choices or [name for name, own in keys.items() if (own != "").sum() > 1]
    if len(choices) > 1:
        raise InputError(f"{columns.name}: has responses in {listing(choices, 12)}. Name one with --response.")
    return choices[0] if choices else None


def _of_one_kind(
    columns: Columns, options: ReadOptions, export: Export, kind: str, response: str | None
) -> ReadOptions:
    """Leave out the rows of other screens and events, or ask which rows are the trials."""
    rows, labels = selected_by(columns, options.where), columns.labels(kind)
    present = list(pd.Series(labels[rows]).value_counts().index)
    kinds = [name for name in present if name]
    if export.named_kinds and response:
        keys = columns.labels(response)
        given = pd.Series(keys[rows & (keys != "")]).groupby(labels[rows & (keys != "")]).nunique()
        kinds = list(given.index[given > 1]) or list(given.index) or kinds
    if len(kinds) > 1 and not options.where:
        raise InputError(
            f"{columns.name}: {export.name} writes a row for every screen, and '{kind}' holds "
            f'{listing(kinds, 8)}. Choose the trials with --where, as in --where "{kind}=VALUE".'
        )
    if export.trial_kinds and any(name.lower().startswith(export.trial_kinds[0]) for name in kinds):
        kinds = [name for name in kinds if name.lower().startswith(export.trial_kinds)]
    elif not export.named_kinds:
        return options
    others = [f"{kind}!={name}" for name in present if name not in kinds]
    chosen = [f"{kind}={kinds[0]}"] if others and len(kinds) == 1 else others
    return replace(options, where=(*options.where, *chosen))


def _with_scored_target(columns: Columns, options: ReadOptions, export: Export, response: str) -> ReadOptions:
    """In an export, a column called `target` often describes the stimulus. The program's own says what was correct."""
    standard = columns.find("target")
    if options.target or not standard:
        return options
    rows = selected_by(columns, options.where)
    keys, targets = (_spelt_plainly(columns, name) for name in (response, standard))
    own = _usual(columns, options, "target", export.roles.get("target", ()), rows)
    if own and set(_spelt_plainly(columns, own)[rows]) & (set(keys[rows]) - {""}):
        return replace(options, target=own)
    if score := score_column(columns, options, export):
        scores = _spelt_plainly(columns, score)
        rows = rows & (keys != "") & (targets != "") & scores.isin([*RIGHT, *WRONG]).to_numpy()
        right, matches = scores.isin(RIGHT)[rows], (keys == targets)[rows]
        if right.any() and matches.any() and (right != matches).mean() > 0.1:
            raise InputError(
                f"{columns.name}: '{standard}' is not the correct response: it contradicts '{score}' in "
                f"{(right != matches).sum():,} rows. Name the column of correct responses with --target, or rename "
                f"'{standard}' and pass --correct {score}."
            )
    return options


def _spelt_plainly(columns: Columns, column: str) -> pd.Series:
    codes, distinct = pd.factorize(columns.labels(column, first=True))
    return pd.Series(np.array(list(map(folded, distinct)), dtype=object)[codes], dtype=object)


def _trials_only(columns: Columns, options: ReadOptions, export: Export, response: str) -> ReadOptions:
    """Leave out rows that lack what every answered row has. With a deadline, they would count as omissions."""
    rows, keys = selected_by(columns, options.where), columns.labels(response)
    answered = rows & (keys != "")
    marks = [name for pattern in export.only_on_trials for name in matching(columns, pattern)]
    go_no_go = len(set(keys[answered]) - NO_RESPONSE) == 1  # a no-go trial may have no target
    target = None if go_no_go or export.scores_alone else column_for(columns, options, "target")
    for name in filter(None, [target, *marks]):
        filled = columns.labels(name) != ""
        space_bar = columns.table[name].isin([" "]).any()  # a target, although --where takes it for empty
        if answered.any() and not space_bar and filled[answered].all() and not filled[rows].all():
            options, rows = replace(options, where=(*options.where, f"{name}!=")), rows & filled
    return options
