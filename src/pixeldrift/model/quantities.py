"""The draws of each row of parameters.csv: a parameter at the average trial, at a level, per unit, and contrasts.

A row at a level or per unit is a prediction. It sets that variable on all of a person's trials, and leaves the
others as they were. So it means the same however the formula codes its terms, and whatever they interact with.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import final

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from pixeldrift.decision.base import centred
from pixeldrift.model.defaults import RATES
from pixeldrift.model.draws import mirrored_noise
from pixeldrift.model.prediction import Prediction
from pixeldrift.model.sampled import weight_of
from pixeldrift.model.spec import MATCH, MISMATCH, POPULATION
from pixeldrift.model.tensors import design_matrix
from pixeldrift.model.variables import Floats

_ALL_PAIRS_UP_TO, _MOST_CONTRASTED = 3, 12  # levels; in between, each is set against the first
_STEP = 0.01  # of a number's SD, either side
_CURVE = (0.1, 0.3, 0.5, 0.7, 0.9)  # the quantiles of a number at which a spline is reported
_FEWEST_PAIRS, _MOST_PAIRS = 32, 128  # of new people, over whom a population's mean is taken
_CHUNK = 2_000_000  # numbers in one step

Rows = dict[str, Tensor]
"""By name, the draws (draws, people) of some rows. In a group, the last of those people is the population."""


def parameter_draws(fitted: Prediction) -> dict[tuple[str, str], NDArray[np.float32]]:
    """Each row's draws by participant and name, person by person. `fitted` covers the modelled trials."""
    people, rows = list(fitted.spec.windows), list(_Averages(fitted).rows())
    names = [*people, POPULATION] if len(people) > 1 else people
    return {
        (person, name): drawn[:, place].float().numpy()
        for place, person in enumerate(names)
        for name, drawn, met in rows
        if met[place]
    }


@final
class _Averages:
    """Applies the draws to each person's average trial. The population is the mean over new people like them."""

    def __init__(self, fitted: Prediction) -> None:
        self._fitted, self._spec, self._trials, self._regression = fitted, fitted.spec, fitted.trials, fitted.regression
        self._read = dict(zip(self._spec.variables, fitted.trials.values.T.numpy(), strict=True))
        self._count = count = len(self._spec.windows)
        self._owners, self._noise = torch.arange(count), None
        # For each response, the share that each has of the trials on which it is offered. It is set against those.
        offered = self._trials.offered
        self._rivals = offered.T @ (offered / offered.sum(1, keepdim=True)) + 1e-12
        if count > 1:
            # Each new person has the design of a real one, which matters where that sets people apart.
            pairs = min(_MOST_PAIRS, count * math.ceil(_FEWEST_PAIRS / count))
            order = torch.tensor(np.lexsort(self._mean(self._trials.design.T).numpy().round(1)))
            like = order[((torch.arange(pairs) + 0.5) * count / pairs).long()]
            self._owners = torch.cat([self._owners, like, like])
            self._noise = mirrored_noise(pairs, len(fitted.draws.varying))[None]

    def rows(self) -> Iterator[tuple[str, Tensor, NDArray[np.bool_]]]:
        """Each row's name and draws, and who has it: a person has rows only for the levels that they met."""
        spec, everyone = self._spec, np.ones(self._count + 1, bool)
        overall, varied = self._values({}), {term[0] for term in spec.terms}
        shown = {*spec.model.coordinates, *RATES, *(varied - {"gain"}), *["drift"] * (not spec.readout or spec.matched)}
        shown |= {"bias"} & self._regression.places.keys()
        shown -= {"drift"} if spec.formulas.get("drift") == "0" else set()  # it has only samples
        named = {
            name: drawn for parameter in overall if parameter in shown for name, drawn in overall[parameter].items()
        }
        yield from ((name, drawn, everyone) for name, drawn in named.items())
        seen: set[str] = set()
        for parameter, *names in spec.terms:
            for level, found, met in self._term(parameter, names) if names else ():
                new = {f"{name}[{level}]": drawn for name, drawn in found.items() if f"{name}[{level}]" not in seen}
                seen |= new.keys()
                yield from ((name, drawn, met) for name, drawn in new.items())

    def _term(self, parameter: str, names: Sequence[str]) -> Iterator[tuple[str, Rows, NDArray[np.bool_]]]:
        variables = {self._spec.variables[name].column: self._spec.variables[name] for name in names}
        read = {self._spec.variables[name].column: self._read[name] for name in names}
        categories = [column for column, variable in variables.items() if variable.levels]
        numbers = [column for column in variables if column not in categories]
        cells = pd.DataFrame({column: read[column] for column in categories}, index=range(len(self._trials)))
        levels: dict[str, tuple[Rows, NDArray[np.bool_]]] = {}
        for cell, rows in cells.groupby(categories).indices.items() if categories else [((), np.arange(len(cells)))]:
            places = dict(zip(categories, np.array(cell, int, ndmin=1).tolist(), strict=True))
            labels = {column: variables[column].levels[place] for column, place in places.items()}
            met = np.append(np.isin(np.arange(self._count), self._trials.person.numpy()[rows]), True)
            name = [f"{column}={label}" for column, label in labels.items()]
            slope = self._slope(parameter, labels, {own: read[own] for own in numbers})
            levels[":".join([*name, *numbers])] = self._on_offer(slope, rows), met
            if len(numbers) == 1 and variables[numbers[0]].degree + len(variables[numbers[0]].knots) > 1:
                for value in dict.fromkeys(float(f"{own:.3g}") for own in np.quantile(read[numbers[0]], _CURVE)):
                    found = self._values({**labels, numbers[0]: np.full(len(cells), value)})[parameter]
                    yield ":".join([*name, f"{numbers[0]}={value:g}"]), self._on_offer(found, rows), met
        yield from ((level, *found) for level, found in levels.items())
        pairs = list(itertools.combinations(levels, 2))[: None if len(levels) <= _ALL_PAIRS_UP_TO else len(levels) - 1]
        for one, other in pairs if len(levels) <= _MOST_CONTRASTED else ():
            (first, met_first), (second, met_second) = levels[one], levels[other]
            contrasts = {name: second[name] - first[name] for name in first if name in second}
            yield f"{other} - {one}", contrasts, met_first & met_second

    def _on_offer(self, found: Rows, trials: ArrayLike) -> Rows:
        """Without the rows of any response that none of these trials offered."""
        absent = np.array(self._spec.labels)[~self._trials.offered.numpy()[np.asarray(trials)].any(0)]
        return {name: drawn for name, drawn in found.items() if name.partition("_")[2] not in absent}

    def _among_rivals(self, values: Tensor, relate: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """Each response's value (K, ...), as `relate` sets it against those that are offered beside it."""
        return torch.stack([relate(values.movedim(0, -1), own)[..., k] for k, own in enumerate(self._rivals)])

    def _slope(self, parameter: str, settings: Mapping[str, str | Floats], numbers: Mapping[str, Floats]) -> Rows:
        """The parameter's derivative by each of some numbers in turn. With none, it is the parameter itself."""
        if not numbers:
            return self._values(settings)[parameter]
        column, *rest = numbers
        own = [self._spec.variables[name] for term in self._spec.terms if term[0] == parameter for name in term[1:]]
        own, values = [variable for variable in own if variable.column == column], numbers[column]
        step = _STEP * (values.std() or 1.0)
        if any(variable.function in ("log", "sqrt") for variable in own):  # which end at 0
            values = values.clip(step / 100)
            step = min(step, values.min() / 10)
        signed = next((variable for variable in own if variable.signed), None)
        move = step * (self._side() * np.sign(signed.scale) if signed else 1)  # a signed number, towards the target
        others = {name: numbers[name] for name in rest}
        above, below = (self._slope(parameter, {**settings, column: values + side * move}, others) for side in (1, -1))
        return {name: (above[name] - below[name]) / (2 * step) for name in above}

    def _side(self) -> Floats:
        return np.where(self._trials.match[:, 0] == 1, -1.0, 1.0)

    def _mean(self, values: Tensor, weight: Tensor | None = None) -> Tensor:
        """Each person's mean (n, people) of values (n, trials)."""
        person, weight = self._trials.person, torch.ones_like(self._trials.rt) if weight is None else weight
        totals = values.new_zeros(len(values), self._count).index_add_(1, person, values * weight)
        return totals / torch.bincount(person, weight, self._count).clamp_min(1e-9)

    def _views(self, settings: Mapping[str, str | Floats]) -> dict[str, Tensor]:
        """People's mean entries with some columns set: as they are, and with only the target's or the others'."""
        values, trials, regression = dict(self._read), self._trials, self._regression
        for name, variable in self._spec.variables.items():
            if isinstance(value := settings.get(variable.column), str):
                values[name] = np.full(len(trials), variable.levels.index(value) if variable.levels else float(value))
            elif value is not None and not variable.levels:
                values[name] = value
        design = torch.tensor(design_matrix(self._spec, values, self._side())) if settings else trials.design
        entries = regression.entries(replace(trials, design=design), self._fitted.evidence)
        match = trials.match
        if not self._spec.given_target:  # the response that the image favours stands for the target
            match = functional.one_hot(
                regression.match(trials, self._fitted.evidence).argmax(1), match.shape[1]
            ).double()
        views, others = {"": self._mean(entries)}, (1 - match) * trials.offered
        if self._spec.offered:  # a response's entries count only where it is on offer
            on = torch.cat([trials.offered.T, torch.ones_like(trials.rt)[None]])[regression.response] + 1e-12
            views[""] = self._mean(entries * on) / self._mean(on).clamp_min(1e-300)
        shares = {MATCH: match, MISMATCH: others / others.sum(1, keepdim=True).clamp_min(1)}
        for role, share in shares.items() if self._spec.matched else ():
            weights = torch.cat([share.T, torch.ones_like(trials.rt)[None]])[regression.response]
            contested = (match.amax(1) == 1) & others.any(1)  # the trials with a target, and a rival to it
            views[role] = self._mean(entries * weights, contested + 1e-12)
        return views

    def _values(self, settings: Mapping[str, str | Floats]) -> dict[str, Rows]:
        """By parameter, its rows."""
        views, draws, parts = self._views(settings), self._fitted.draws, []
        size = max(1, _CHUNK // (len(self._owners) * len(self._regression.coefficient)))
        for start in range(0, len(draws), size):
            some = draws[start : start + size]
            people = torch.cat([some.people(), *([] if self._noise is None else [some.new_people(self._noise)])], 1)
            own = people.permute(2, 0, 1).contiguous()
            found = self._named(
                {role: self._regression.predictors(own, view[:, self._owners]) for role, view in views.items()}
            )
            parts.append(
                {
                    key: torch.cat([drawn[:, : self._count], drawn[:, self._count :].mean(1, True)], 1)
                    for key, drawn in found.items()
                }
            )
        values: dict[str, Rows] = {}
        for parameter, name in parts[0]:
            values.setdefault(parameter, {})[name] = torch.cat([part[parameter, name] for part in parts])
        return values | {name: {name: drawn} for name, drawn in values["drift"].items() if name != "drift"}

    def _named(self, predictors: Mapping[str, Tensor]) -> dict[tuple[str, str], Tensor]:
        """The draws of each parameter's rows, from the predictors of each view."""
        spec, model, places, plain = self._spec, self._spec.model, self._regression.places, predictors[""]
        if spec.offered and "bias" in places:
            plain = plain.clone()
            plain[places["bias"]] = self._among_rivals(plain[places["bias"]], centred)
        parameters, found = self._regression.parameters_of(plain, None), {}
        for name in [*model.coordinates, *model.aliases]:
            # Where each response has a value of its own, their mean on the link scale stands for them.
            values, floor = model.value(name, parameters), model.floor(name)
            if name in model.unbounded:
                found[name, name] = values.mean(-1)
                continue
            parts = [values - parameters[floor], parameters[floor]] if floor else [values]
            found[name, name] = torch.stack([part.log().mean(-1).exp() for part in parts]).sum(0)
        found |= {(name, name): parameters[name][..., 0] for name in RATES if name in parameters}
        for name, value in spec.fixed.items():
            if (name, name) in found and not spec.formulas.get(name):  # exactly, and not as a link's rounding gives it
                found[name, name] = torch.full_like(plain[0], value)
        gain = found["gain", "gain"] = plain[places["gain"]][0].exp() if "gain" in places else torch.ones_like(plain[0])
        found |= {(name, name): plain[places[name]][0] * gain for name in map(weight_of, spec.samples)}
        for name in filter(places.__contains__, ["drift", *model.starts]):
            parameter, factor = ("drift", gain) if name == "drift" else ("start", 1)
            if not spec.matched:
                means = (
                    self._among_rivals(plain[places[name]], model.drifts_among)
                    if spec.offered
                    else model.drifts(plain[places[name]].movedim(0, -1)).movedim(-1, 0)
                )
                means = means * factor
                found |= {
                    (parameter, f"{name}_{label}"): own
                    for label, own in list(zip(spec.labels, means, strict=True))[spec.withheld :]
                }
                continue
            match, mismatch = (predictors[role][places[name]].sum(0) * factor for role in (MATCH, MISMATCH))
            roles = (
                {name: match - mismatch}
                if model.relative
                else {f"{name}_{MATCH}": match, f"{name}_{MISMATCH}": mismatch}
            )
            found |= {(parameter, row): drawn for row, drawn in roles.items()}
        if "bias" in places:
            split = self._regression.split(plain, None)
            leads = (split["bias"] + split.get("start", 0)).movedim(-1, 0)
            leads = self._among_rivals(leads, centred) if spec.offered else leads - leads.mean(0)
            found |= {("bias", f"bias_{label}"): own for label, own in zip(spec.labels, leads, strict=True)}
            for place, label in enumerate(spec.labels if "b" in parameters else ()):
                found["bias", f"b_{label}"] = parameters["b"][..., place]
        return found
