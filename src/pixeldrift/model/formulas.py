"""Reads `--formula`, and its shorthand `--vary`, against the fitted rows of a table.

The `formulae` package parses the text. Nothing in a formula is run as code.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, final

import numpy as np
import pandas as pd

from pixeldrift.errors import InputError, listing
from pixeldrift.io.columns import Columns, Mask
from pixeldrift.io.spelling import refuse_misspellings
from pixeldrift.model.variables import FUNCTIONS, Floats, Variable
from pixeldrift.trials.factors import natural_order

Term = tuple[str, ...]
"""The names of the variables that a term multiplies. The intercept has none."""

INTERCEPT: Term = ()

_NO_RANDOM_EFFECTS = re.compile(r"\+\s*\(\s*0\s*\|[^)]*\)")
# formulae refuses an interaction with its own bs(), which is not the one used here. So it is shown another name.
_SPLINE, _RENAMED_SPLINE = re.compile(r"(?<![\w.`])bs\s*\("), "bspline("
_CATEGORY = re.compile(r"cat\((.+)\)")
_CALLS = ("C", "cat", "T", "bs", "poly", "scale", "standardize", "center", "signed", *FUNCTIONS)


@final
@dataclass(frozen=True)
class Formula:
    """One parameter's terms.

    Attributes:
        random: The terms that vary between people. With None, every term does that varies within a person.
        items: The variables, other than the participant, each of whose levels has a random intercept.
    """

    parameter: str
    fixed: Sequence[Term] = (INTERCEPT,)
    random: Sequence[Term] | None = None
    items: Sequence[str] = ()


@final
class FormulaReader:
    """Turns options into formulas, and gathers their `variables` by the names that the terms use."""

    def __init__(
        self,
        columns: Columns,
        fitted: Mask,
        participant: str | None,
        outcomes: Collection[str],
        parameters: list[str],
        samples: Sequence[str] = (),
    ) -> None:
        """`participant` and `outcomes` are columns. `parameters` are those that may have a formula.

        `samples` are the columns of a table of samples. They stand in terms, but are not among the `variables`.
        """
        self._columns, self._fitted, self._participant = columns, fitted, participant
        self._outcomes, self._parameters = outcomes, parameters
        self._samples = samples
        self.variables: dict[str, Variable] = {}

    def shorthand(self, option: str) -> Formula:
        """`--vary t0=day:cat(block)` is the formula `t0 ~ 1 + day:C(block)`."""
        parameter, _, text = (part.strip() for part in option.partition("="))
        if parameter not in self._parameters or not text:
            raise InputError(
                f"--vary '{option}' is not PARAMETER=COLUMN. This model has {listing(self._parameters, 12)}."
            )
        term = []
        for factor in map(str.strip, text.split(":")) if text != "1" else ():
            if factor in self._samples:
                term.append(factor)
                continue
            forced = _CATEGORY.fullmatch(factor)
            variable = self._variable(forced[1].strip() if forced else factor, category=bool(forced))
            term.append(self._keep(f"C({variable.column})" if forced else variable.column, variable))
        return Formula(parameter, list(dict.fromkeys([INTERCEPT, tuple(term)])))

    def formula(self, text: str) -> Formula:
        from formulae import model_description

        parameter, tilde, right = (part.strip() for part in text.partition("~"))
        if not tilde or parameter not in self._parameters:
            raise InputError(
                f"--formula '{text}' is not PARAMETER ~ TERMS. This model has {listing(self._parameters, 12)}."
            )
        right, shared = _NO_RANDOM_EFFECTS.subn("", right)
        try:
            parsed = model_description(f"response ~ {_SPLINE.sub(_RENAMED_SPLINE, right)}")
        except Exception as error:  # its scanner, parser and resolver share no class of errors
            raise InputError(
                f"--formula '{text}' cannot be read ({error}). An example is 'drift ~ a * b + (1 + a | participant)'. "
                "Put a column's name between backticks if it has spaces or signs."
            ) from error
        fixed, random, items = [self._term(term) for term in parsed.common_terms], [], []
        for term in parsed.group_terms:
            group = term.factor.name
            if group == "participant" or self._columns.require(group) == self._participant:
                random.append(self._term(term.expr))
            elif self._term(term.expr) == INTERCEPT:
                variable = self._variable(group, category=True)
                items.append(self._keep(f"1 | {variable.column}", variable))
            else:
                raise InputError(f"--formula '{text}': only participants can have random slopes. Use (1 | {group}).")
        if not fixed:
            raise InputError(f"--formula '{text}' has no fixed effect. To hold {parameter} at a value, use --fix.")
        return Formula(parameter, fixed, random if random or shared else None, items)

    def _term(self, term: Any) -> Term:
        return tuple(self._component(component) for component in getattr(term, "components", ()))

    def _component(self, component: Any) -> str:
        call, written = getattr(component, "call", None), component.name
        if call is None and written in self._samples:
            return str(written)
        if call is None:
            variable = self._variable(written)
            return self._keep(variable.column, variable)
        if written.startswith(_RENAMED_SPLINE):
            call.callee, written = "bs", written.replace(_RENAMED_SPLINE, "bs(", 1)
        name = getattr(call.args[0], "name", None) if call.args else None
        if call.callee not in _CALLS or name is None:
            raise InputError(
                f"--formula: '{written}' is not one of {listing(_CALLS, 20)} applied to a column. "
                "Add a column to the table that holds its values."
            )
        # The only call that may stand inside another is Treatment('label').
        arguments = [*call.args[1:], *call.kwargs.values()]
        values = [getattr((getattr(entry, "args", None) or [entry])[0], "value", None) for entry in arguments]
        variable = self._variable(name, category=call.callee in ("C", "cat", "T"))
        if variable.levels:
            if call.callee not in ("C", "cat", "T"):
                raise InputError(f"{self._columns.name}: '{written}' needs numbers, but '{name}' holds text.")
            if values and (len(values) > 1 or str(values[0]) not in variable.levels):
                raise InputError(
                    f"--formula: in '{written}', only a reference level can follow the column, as in "
                    f"C({name}, Treatment('{variable.levels[0]}')). Its levels are {listing(variable.levels)}."
                )
            return self._keep(
                written, replace(variable, reference=variable.levels.index(str(*values)) if values else 0)
            )
        keys = ["df", "degree"] if call.callee == "bs" else ["degree"] * (call.callee == "poly")
        options = dict(zip([*keys[: len(call.args) - 1], *call.kwargs], values, strict=False))
        if len(options) < len(values) or options.keys() - keys or not all(type(value) is int for value in values):
            allowed = f"the whole numbers {listing(keys)}" if keys else "nothing"
            raise InputError(f"--formula: in '{written}', {allowed} can follow the column.")
        numbers = variable.read(self._columns, self._fitted)[self._fitted]
        return self._keep(written, _transformed(variable, call.callee, numbers, options, written))

    def _variable(self, name: str, category: bool = False) -> Variable:
        """A column that holds any text is a category, and one of numbers is a number unless `category` says not."""
        columns, fitted = self._columns, self._fitted
        if name in self._samples:
            raise InputError(f"'{name}' is a column of samples, which a formula takes only as it is. Change it there.")
        column = columns.require(name, f"The samples have {listing(self._samples)}." * bool(self._samples))
        if column in self._outcomes:
            raise InputError(
                f"{columns.name}: '{column}' is what the model predicts, so no parameter can depend on it. "
                "A preference among the responses is the parameter 'bias'."
            )
        labels = columns.labels(column)
        if not category:
            numbers, text = columns.parse(column)
            if 0 < len(set(labels[fitted & text])) < len(np.unique(numbers[fitted & ~text])) / 2:
                columns.refuse(
                    column, fitted & text, "has text among its numbers", f"Correct it, or use cat({column})."
                )
            if not text[fitted].any():
                return Variable(column)
        levels = pd.unique(labels[fitted]).tolist()
        refuse_misspellings(columns, column, levels)
        order = natural_order(levels)
        return Variable(column, [level for _, level in sorted(order) if level] or [""])

    def _keep(self, name: str, variable: Variable) -> str:
        self.variables[name] = variable
        return name


def _transformed(variable: Variable, call: str, numbers: Floats, options: dict[str, Any], written: str) -> Variable:
    """The variable that a call makes of a number, whose fitted values are given."""
    mean, sd = float(numbers.mean()), float(numbers.std()) or 1.0
    if call in FUNCTIONS:
        return replace(variable, function=call)
    if call == "signed":
        return replace(variable, signed=True)
    if call != "bs":
        if not 1 <= (degree := options.get("degree", 1)) <= 6:
            raise InputError(f"--formula: the degree of '{written}' must be from 1 to 6.")
        return replace(variable, centre=mean, scale=1.0 if call == "center" else sd, degree=degree)
    degree = options.get("degree", 3)
    inner = options.get("df", degree) - degree
    if not (1 <= degree <= 5 and 0 <= inner <= 50) or len(np.unique(numbers)) <= inner + degree:
        raise InputError(
            f"--formula: '{written}' needs a degree from 1 to 5, a df of at least that, and more different values "
            f"than df. '{variable.column}' has {len(np.unique(numbers)):,}."
        )
    knots = np.quantile(np.unique(numbers), np.linspace(0, 1, inner + 2))
    return replace(variable, degree=degree, knots=np.pad(knots, degree, "edge").tolist())
