"""Which response each drift coefficient belongs to: the target and the others, or each response by its label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import final

import numpy as np
import pandas as pd

from pixeldrift.decision.base import DecisionModel
from pixeldrift.encoders.mst import MST
from pixeldrift.errors import InputError
from pixeldrift.model.formulas import Formula, Term
from pixeldrift.model.spec import MATCH, MISMATCH, Spec
from pixeldrift.model.variables import Floats, Variable
from pixeldrift.trials.options import column_for
from pixeldrift.trials.trials import Trials

WITHHELD = "withheld"
"""The label of a go/no-go task's unseen response."""


def target_labels(targets: pd.Series, labels: Sequence[str], withheld: bool) -> pd.Series:
    """Each trial's target among the model's labels.

    In a go/no-go task, any target but the response means to withhold.
    """
    return targets.where(targets == labels[1], labels[0]) if withheld else targets


def target_side(targets: pd.Series, labels: Sequence[str], withheld: bool) -> Floats:
    """-1 where the target is the first of two responses, and +1 elsewhere."""
    return np.where(target_labels(targets, labels, withheld) == labels[0], -1.0, 1.0)


def decisions(trials: pd.DataFrame, spec: Spec) -> pd.DataFrame:
    """The trials on which a decision was seen. In go/no-go that is all of them, with no RT where it was withheld."""
    if not spec.withheld:
        return trials[trials["response"] != ""]
    names = ["response", *["target"] * bool((trials["target"] != "").any())]
    return trials.assign(**{name: target_labels(trials[name], spec.labels, True) for name in names})


def _sets_responses(formula: Formula) -> bool:
    return formula.parameter.partition("_")[0] in ("drift", "start")


@final
@dataclass(frozen=True)
class Coding:
    """`labels` and `withheld` are as in `Spec`. `relative` says that only differences between drifts matter.

    Where drifts are `matched`, the match is the table's target or, `by_image`, the response that an encoder favours.
    """

    labels: Sequence[str]
    withheld: bool
    relative: bool
    matched: bool
    by_image: bool = False

    @staticmethod
    def of(trials: Trials, model: DecisionModel) -> "Coding":
        """One response and a deadline make a go/no-go task. Drifts are coded by the target if there is one."""
        targets = trials.frame["target"][trials.frame["reason"] == ""]
        if len(trials.labels) == 1:
            return Coding([WITHHELD, *trials.labels], True, model.relative, 0 < targets.isin(trials.labels).mean() < 1)
        return Coding(trials.labels, False, model.relative, bool((targets != "").any()))

    def choose(
        self,
        trials: Trials,
        formulas: Sequence[Formula],
        variables: Mapping[str, Variable],
        encoder: str,
        matched: bool | None,
    ) -> "Coding":
        """The coding for some formulas, unless `matched` is given.

        A model with an encoder is given the target only if a formula names its column.
        """
        if matched is not None:
            return replace(self, matched=matched)
        own = [formula for formula in formulas if _sets_responses(formula)]
        kept = (trials.frame["reason"] == "").to_numpy()
        categories = [
            variables[name] for formula in own for term in formula.fixed for name in term if variables[name].levels
        ]
        # In a go/no-go task a drift is towards responding, if the conditions say when that is right.
        by_condition = self.withheld and any(
            trials.frame["target"][kept].groupby(trials.columns.labels(variable.column)[kept]).nunique().max() == 1
            for variable in categories
        )
        target = column_for(trials.columns, trials.options, "target")
        used = [variables[name] for formula in own for term in formula.fixed for name in term]
        if encoder == "none" or any(variable.column == target for variable in used):
            return replace(self, matched=self.matched and not by_condition)
        # A number that favours one response belongs to that response. A movie's columns favour none by themselves.
        sided = len(self.labels) == 2 and any(variable.signed or self._as_signed(trials, variable) for variable in used)
        by_image = self.matched and bool(own) and not (by_condition or sided or encoder == MST)
        return replace(self, matched=by_image, by_image=by_image)

    def roles(self, predictor: str) -> Sequence[tuple[str, str | int]]:
        """The parameters that a predictor has, such as `drift_match`, each with its `Coefficient.role`."""
        if self.relative and (self.matched or len(self.labels) == 2):
            return [(predictor, MATCH if self.matched else 1)]
        if self.matched:
            return [(f"{predictor}_{role}", role) for role in (MATCH, MISMATCH)]
        return [(f"{predictor}_{label}", place) for place, label in enumerate(self.labels)][self.relative :]

    def side(self, frame: pd.DataFrame) -> Floats:
        return target_side(frame["target"], self.labels, self.withheld)

    def signed(
        self, trials: Trials, formulas: Sequence[Formula], variables: Mapping[str, Variable]
    ) -> tuple[list[Formula], dict[str, Variable]]:
        """The formulas and their variables, with each number that favours one response counted towards the target.

        Left as it is, a signed coherence would help on one side and hinder on the other, and seem to do nothing.
        """
        used: dict[str, Variable] = {}

        def recoded(term: Term, own: bool) -> Term:
            names = []
            for name in term:
                variable = variables[name]
                if variable.signed and not (own and len(self.labels) == 2):
                    raise InputError(f"--formula: '{name}' belongs in a drift or a start, with two responses.")
                if not self.matched:
                    variable = replace(variable, signed=False)
                elif own and len(self.labels) == 2 and (found := self._as_signed(trials, variable)):
                    name, variable = f"signed({name})", found
                used[name] = variable
                names.append(name)
            return tuple(names)

        changed = []
        for formula in formulas:
            used |= {name: variables[name] for name in formula.items}
            own = _sets_responses(formula)
            random = None if formula.random is None else [recoded(term, own) for term in formula.random]
            changed.append(replace(formula, fixed=[recoded(term, own) for term in formula.fixed], random=random))
        return changed, used

    def _as_signed(self, trials: Trials, variable: Variable) -> Variable | None:
        """A number is signed if it tells the targets apart, or if it clearly moves the choice and not the accuracy."""
        if variable.levels or variable.knots or variable.function or variable.signed or variable.degree > 1:
            return None
        frame = trials.frame
        rows = ((frame["split"] == "train") & ((frame["target"] != "") | self.withheld)).to_numpy()
        numbers = (variable.read(trials.columns, rows)[rows] - variable.centre) / variable.scale
        side, choice = self.side(frame)[rows], np.where(frame["response"][rows] == self.labels[1], 1.0, -1.0)
        if np.ptp(numbers) == 0 or np.ptp(side) == 0:
            return None
        middle = (numbers[side > 0].mean() + numbers[side < 0].mean()) / 2
        middle = 0.0 if numbers.min() < 0 < numbers.max() else float(middle)
        direction = (np.sign(numbers - middle) * side)[numbers != middle].mean()
        if abs(direction) < 0.9:
            within = pd.DataFrame({"number": numbers, "choice": choice})
            shift = (within - within.groupby(side).transform("mean")).prod(axis=1).to_numpy()
            direction, accuracy = shift.sum(), shift @ side
            if abs(direction) <= max(4 * float(np.linalg.norm(shift)), 2 * abs(accuracy)):
                return None
        centre, scale = variable.centre + middle * variable.scale, variable.scale * float(np.sign(direction))
        return replace(variable, signed=True, centre=centre, scale=scale)
