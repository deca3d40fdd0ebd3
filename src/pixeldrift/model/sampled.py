"""Takes the terms in a table of samples out of the drift's formula. Each column's weight gets a formula of its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pixeldrift.errors import InputError, listing
from pixeldrift.model.formulas import Formula, Term


def weight_of(column: str) -> str:
    """The parameter that multiplies a column of samples: the drift for each of its units."""
    return f"drift[{column}]"


def split_samples(formulas: Sequence[Formula], columns: Collection[str]) -> tuple[list[Formula], list[str]]:
    """The formulas, with `drift ~ a + f + f:b` as `drift ~ a` and `drift[f] ~ 1 + b`, and the columns that they use."""
    changed, used = [], list[str]()
    for formula in formulas:
        terms = [*formula.fixed, *(formula.random or ())]
        own = list(dict.fromkeys(name for term in terms for name in term if name in columns))
        if own and formula.parameter != "drift":
            raise InputError(f"{listing(own)} changes within a trial, so only the formula of drift can have it.")
        if both := [term for term in terms if len(set(term) & set(own)) > 1]:
            raise InputError(
                f"'{':'.join(both[0])}' multiplies two columns of samples. Add their product to that table."
            )
        changed += [_part(formula, own, None), *(_part(formula, own, column) for column in own)]
        used += own
    return changed, used


def _part(formula: Formula, columns: Collection[str], column: str | None) -> Formula:
    """The terms that have `column`, without it, or else those that have none of the `columns`."""

    def own(terms: Sequence[Term]) -> list[Term]:
        kept = [term for term in terms if (column in term if column else not set(term) & set(columns))]
        return [tuple(name for name in term if name != column) for term in kept]

    part = replace(formula, fixed=own(formula.fixed), random=None if formula.random is None else own(formula.random))
    return replace(part, parameter=weight_of(column), items=()) if column else part
