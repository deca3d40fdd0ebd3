"""Builds a model's `Spec` from a table of trials and the options of `fit`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import final

import pandas as pd

from pixeldrift.decision.base import PULSE, DecisionModel, TimedModel
from pixeldrift.decision.lba import LBA
from pixeldrift.encoders.mst import MST
from pixeldrift.errors import InputError, listing
from pixeldrift.io.pictures import Canvas
from pixeldrift.model import defaults
from pixeldrift.model.coding import Coding
from pixeldrift.model.defaults import RATES, Default
from pixeldrift.model.design import Column, Design
from pixeldrift.model.formulas import INTERCEPT, Formula, FormulaReader
from pixeldrift.model.priors import Prior, link_of
from pixeldrift.model.sampled import split_samples, weight_of
from pixeldrift.model.settings import Settings
from pixeldrift.model.spec import DISTRACTOR, IMAGE, MATCH, Coefficient, Readout, Spec
from pixeldrift.stimuli.movies import Movies
from pixeldrift.trials.options import column_for
from pixeldrift.trials.trials import Trials

MOST_COEFFICIENTS = 400
_MOST_WITH_OWN_CONSTANTS = 6  # responses
_NEVER = -100.0  # on the link scale, stands for a parameter that is fixed at 0


def build_spec(
    trials: Trials,
    settings: Settings,
    canvas: Canvas | None = None,
    readout: Readout | None = None,
    matched: bool | None = None,
    strict: bool = True,
) -> Spec:
    """The model that some settings give on a table, or an error that says why they give none.

    `readout` describes the encoder's columns, if there is one. `matched`, if given, says whether drifts are coded by
    the target. Unless it is `strict`, redundant terms are dropped, and so are priors and fixed values for what the
    model lacks.
    """
    model, frame = settings.model, trials.frame
    kept, coding = (frame["reason"] == "").to_numpy(), Coding.of(trials, model)
    windows = {name: trials.windows[name] for name in frame["participant"][kept].unique() if name in trials.windows}
    reader = _reader(trials, model, coding)
    written = _merge([*map(reader.formula, settings.formula)], [*map(reader.shorthand, settings.vary)], model)
    written, sampled = split_samples(written, trials.samples.names if trials.samples else ())
    encoder, timed = settings.encoder if readout else "none", readout.frames.names if readout and readout.frames else []
    written += [Formula(weight_of(name)) for name in timed]
    # Like the MST population's, evidence that comes frame by frame has no column that says which response leads.
    coding = coding.choose(trials, written, reader.variables, MST if timed else encoder, matched)
    readout = readout and replace(readout, leads=coding.by_image)
    written, variables = coding.signed(trials, written, reader.variables)
    values = {name: variable.read(trials.columns, kept)[kept] for name, variable in variables.items()}
    person = pd.factorize(frame["participant"][kept])[0]
    design = Design(trials.columns.name, variables, values, coding.side(frame)[kept], person)

    typical = frame["rt"].iloc[trials.rows("train")].dropna().median() if isinstance(model, TimedModel) else 1.0
    builder = _Builder(model, coding, design, settings, len(windows) > 1, float(typical), strict)
    formulas = {model.aliases.get(formula.parameter, formula.parameter): formula for formula in written}
    coefficients = [
        *builder.scalars(formulas, deadline=trials.options.deadline is not None),
        *(builder.readout(readout, encoder) if readout else ()),
        *builder.by_response(formulas, readout, encoder),
        *(own for name in sampled + timed for own in builder.weight(formulas[weight_of(name)], trials, name)),
        *[_pulse(readout)] * model.pulsed,
    ]
    if len(coefficients) > MOST_COEFFICIENTS:
        raise InputError(
            f"The model has {len(coefficients):,} coefficients, and the limit is {MOST_COEFFICIENTS}. "
            "Add columns instead of crossing them, or use a number as a slope."
        )
    coefficients, usual = builder.with_users_priors(coefficients), model.priors(float(typical))
    return Spec(
        encoder=encoder,
        decision=settings.decision,
        labels=list(coding.labels),
        windows=windows,
        canvas=canvas,
        readout=readout,
        variables=variables,
        coefficients=coefficients,
        terms=[[formula.parameter, *term] for formula in written for term in formula.fixed],
        formulas=builder.formulas,
        fixed=builder.fixed,
        deadline=trials.options.deadline is not None,
        withheld=coding.withheld,
        architecture=settings.architecture if readout else None,
        offered=trials.options.offered is not None,
        bound=settings.bound,
        leak=settings.leak,
        keeps_gap=any(model.floor(own.predictor) and own.prior == usual[own.predictor] for own in coefficients),
        samples=sampled + timed,
        moving=canvas is not None and isinstance(trials.stimuli, Movies),
    )


def _pulse(readout: Readout | None) -> Coefficient:
    """The distractor is the one that the encoder sees, or else the table's."""
    if readout and readout.pulse:
        return Coefficient(PULSE, "image[distractor]", PULSE, IMAGE, output=readout.width - 1, value=1.0)
    return Coefficient(PULSE, "Intercept", PULSE, DISTRACTOR, value=1.0)


def _reader(trials: Trials, model: DecisionModel, coding: Coding) -> FormulaReader:
    columns, options = trials.columns, trials.options
    names = ["drift", *["start"] * isinstance(model, TimedModel), *["bias"] * ("bias" not in model.aliases)]
    names += [*model.coordinates, *model.aliases, "gain", *RATES[: 1 + bool(options.deadline)]]
    names += [name for name, _ in coding.roles("drift") if name != "drift"]
    outcomes = [column_for(columns, options, role) for role in ("rt", "response")]
    outcomes.append(options.correct and columns.require(options.correct))
    fitted, participant = (trials.frame["reason"] == "").to_numpy(), column_for(columns, options, "participant")
    return FormulaReader(
        columns, fitted, participant, set(filter(None, outcomes)), names, trials.samples.names if trials.samples else ()
    )


def _merge(formulas: list[Formula], shorthands: list[Formula], model: DecisionModel) -> list[Formula]:
    """One formula for each parameter. Repeats of `--vary` add their terms."""
    merged: dict[str, Formula] = {}
    for formula in [*shorthands, *formulas]:
        name = model.aliases.get(formula.parameter, formula.parameter)
        if name in merged and any(formula is own for own in formulas):
            raise InputError(f"{name} has two formulas, or a formula and --vary. Put all of its terms in one formula.")
        earlier = merged.get(name, formula)
        terms = {frozenset(term): term for term in [*earlier.fixed, *formula.fixed]}
        merged[name] = replace(earlier, fixed=list(terms.values()))
    return list(merged.values())


@final
class _Builder:
    """Makes each parameter's coefficients, and notes its formula or its fixed value."""

    def __init__(
        self,
        model: DecisionModel,
        coding: Coding,
        design: Design,
        settings: Settings,
        group: bool,
        typical_rt: float,
        strict: bool,
    ) -> None:
        self._model, self._coding, self._design, self._settings = model, coding, design, settings
        self._group, self._priors = group, model.priors(typical_rt)
        self._paper, self._strict = settings.recipe == "paper", strict
        if self._paper and isinstance(model, LBA):
            self._priors = dict.fromkeys(self._priors, "halfnormal(1)")
        self._to_fix = {self._standard(name): value for name, value in settings.fix.items()}
        if "bias" in model.aliases and settings.fix.get("bias") == 0:  # no bias is a start halfway between the bounds
            self._to_fix[model.aliases["bias"]] = 0.5
        self.formulas: dict[str, str] = {}
        self.fixed: dict[str, float] = {}

    def _standard(self, name: str) -> str:
        """The name of the parameter that an alias stands for. The LBA's caution, b - A, is not its b."""
        own = self._model.aliases.get(name, name)
        return name if self._model.floor(own) else own

    def scalars(self, formulas: Mapping[str, Formula], deadline: bool) -> Iterator[Coefficient]:
        """The parameters that all responses share."""
        own = {name: defaults.of_a_parameter(self._priors[name], sd) for name, sd in self._model.coordinates.items()}
        for name, default in {**own, **dict.fromkeys(RATES[: 1 + deadline], defaults.RATE)}.items():
            formula = formulas.get(name, Formula(name))
            yield from self._regression(formula, formula.parameter, name, None, default)
        if "gain" in formulas:
            yield from self._regression(formulas["gain"], "gain", "gain", None, defaults.GAIN, intercept=False)

    def weight(self, formula: Formula, trials: Trials, column: str) -> Iterator[Coefficient]:
        """The weight on one column of samples."""
        if trials.samples is None:  # they are an encoder's
            yield from self._regression(formula, formula.parameter, formula.parameter, None, defaults.FRAME)
            return
        size = float(trials.samples.values[:, trials.samples.names.index(column)].std())
        size = size or abs(float(trials.samples.values[0, trials.samples.names.index(column)]))
        if not size:
            raise InputError(f"{trials.samples.name}: '{column}' is always 0, so it can have no effect. Leave it out.")
        yield from self._regression(formula, formula.parameter, formula.parameter, None, defaults.of_a_sample(size))

    def readout(self, readout: Readout, encoder: str) -> Iterator[Coefficient]:
        """The weights on the columns that an encoder supplies."""
        for channel, predictor in enumerate(["drift", *self._model.starts][: readout.channels]):
            for output, (term, default) in enumerate(_readout_weights(readout, encoder, starts=channel > 0)):
                own = Coefficient(predictor, term, predictor, IMAGE, output=channel * readout.outputs + output)
                between = defaults.between_people(default.between) if self._group and default.between else ""
                yield (
                    replace(own, value=1.0)
                    if self._bare and not readout.frozen
                    else replace(own, prior=default.prior, between=between)
                )

    @property
    def _bare(self) -> bool:
        """Whether this is the paper's model of one person, in which the network's outputs are the drifts."""
        return self._paper and not self._group

    def by_response(
        self, formulas: Mapping[str, Formula], readout: Readout | None, encoder: str
    ) -> Iterator[Coefficient]:
        """The drifts, the starts and the response bias."""
        model, coding, drifts = self._model, self._coding, self._coding.roles("drift")
        if strangers := {name for name in formulas if name.startswith("drift_")} - dict(drifts).keys():
            raise InputError(f"This model has no {min(strangers)}. Its drifts are {listing(dict(drifts))}.")
        offset = readout is not None and encoder != MST  # whose components have a mean of 0
        # A constant of each person's own for each of many responses would take most of the sampler's time.
        shared = () if readout and len(coding.labels) > _MOST_WITH_OWN_CONSTANTS else None
        for name, role in drifts:
            formula = formulas.get(name, formulas.get("drift"))
            if formula or not (self._bare and readout and not readout.frozen):
                default = defaults.of_a_drift(role, model.relative, offset)
                yield from self._regression(formula or Formula("drift", random=shared), name, "drift", role, default)
        for start in model.starts if "start" in formulas else ():
            for name, role in coding.roles(start):
                # What all starts share is the threshold's, and what one response's has is its bias.
                yield from self._regression(formulas["start"], name, start, role, defaults.START, role == MATCH)
        # Without RTs, a bias is the same thing as a constant in one response's drift.
        constant = isinstance(model, TimedModel) or coding.matched
        wanted = "bias" in formulas or (constant and not self._paper)
        if "bias" not in model.aliases and wanted:
            for place, label in list(enumerate(coding.labels))[1:]:
                name, formula = (
                    "bias" if len(coding.labels) == 2 else f"bias_{label}",
                    formulas.get("bias", Formula("bias", random=shared)),
                )
                yield from self._regression(formula, name, "bias", place, defaults.START, constant)

    def _regression(
        self,
        formula: Formula,
        name: str,
        predictor: str,
        role: str | int | None,
        default: Default,
        intercept: bool = True,
    ) -> Iterator[Coefficient]:
        """One parameter's coefficients. Without `intercept`, its average is held at 0 on the link scale."""
        held = self._held(name, predictor) if intercept else 0.0
        terms = list(formula.fixed) if held is None else list(dict.fromkeys([INTERCEPT, *formula.fixed]))
        random = list(self._design.within_people(terms) if formula.random is None else formula.random) * self._group
        if held is not None and random:
            random = list(dict.fromkeys([INTERCEPT, *random]))
        fixed, varying = self._design.columns(terms, name if self._strict else None), self._design.columns(random)
        self.formulas[name] = _written(terms, random, formula.items, held is not None)
        for column in [*fixed, *(column for column in varying if column not in fixed)]:
            own = Coefficient(name, column.name, predictor, role, column.product, column.less, column.scale)
            if held is not None and not column.product:
                yield replace(own, value=held if column in fixed else 0.0)
                continue
            if column in varying:
                guess = default.between if column.level else default.between / 2 / column.scale
                surely = column.level and link_of(self._model, predictor) == "log"  # as in thresholds and in t0
                own = replace(own, between=defaults.between_people(guess, surely))
            yield _with_prior(own, column, default) if column in fixed else own
        for item in formula.items:
            for column in self._design.columns([(item,)]):
                shared = defaults.between_people(default.between)
                yield Coefficient(name, column.name, predictor, role, column.product, item=shared)

    def _held(self, name: str, predictor: str) -> float | None:
        """The intercept, on the link scale, of a parameter that `--fix` names."""
        aliases = [alias for alias, own in self._model.aliases.items() if own == predictor]
        key = next((key for key in (name, predictor, *aliases) if key in self._to_fix), None)
        if key is None:
            return None
        value, link = self._to_fix[key], link_of(self._model, predictor)
        self.fixed[key] = value
        may_be_zero = predictor in ("A", "sv", "sz", "st0", "amp", "t0", "impulse", "leak", "inhibition", *RATES)
        if link != "identity" and not ((value > 0 or (value == 0 and may_be_zero)) and (link == "log" or value < 1)):
            limits = ("0 or more" if may_be_zero else "above 0") + " and below 1" * (link == "logit")
            raise InputError(f"--fix {key}={value:g}: it must be {limits}.")
        if (floor := self._model.floor(key)) and value <= self._to_fix.get(floor, 0):
            raise InputError(f"--fix {key}={value:g}: it must be above {floor}.")
        if link == "identity":
            return value
        return math.log(value / (1 - value) if link == "logit" else value) if value else _NEVER

    def with_users_priors(self, coefficients: Sequence[Coefficient]) -> list[Coefficient]:
        """A prior is named by a parameter, by one coefficient as PARAMETER:TERM, or by either inside sd()."""
        if self._strict and (unknown := self._to_fix.keys() - self.fixed.keys()):
            raise InputError(f"--fix '{min(unknown)}' is not one of this model's {listing(self.formulas, 12)}.")
        changed = list(coefficients)
        for key, text in self._settings.prior.items():
            between = key.startswith("sd(") and key.endswith(")")
            name = key[3:-1].strip() if between else key
            places = [
                place
                for place, own in enumerate(coefficients)
                if (own.between or own.item if between else own.prior) and self._is_named(own, name)
            ]
            if self._strict and not places:
                known = [own.prior_name for own in coefficients if own.prior]
                known += [f"sd({own.name})" for own in coefficients if own.between]
                raise InputError(f"--prior '{key}' is not one of this model's {listing(dict.fromkeys(known), 30)}.")
            for place in places:
                own = changed[place]
                natural = own.natural and ":" not in name
                Prior.parse(
                    text, key, "log" if between else link_of(self._model, own.predictor) if natural else "identity"
                )
                fields = {"item" if own.item else "between": text} if between else {"prior": text, "natural": natural}
                changed[place] = replace(own, **fields)
        return changed

    def _is_named(self, own: Coefficient, name: str) -> bool:
        parameter, _, term = name.partition(":")
        if parameter not in (own.parameter, own.predictor) and self._standard(parameter) != own.predictor:
            return False
        if not term:
            if self._model.floor(own.predictor) and parameter != own.predictor:  # the prior is on b, and not on b - A
                return False
            return own.natural or (own.term == "Intercept" and not own.free)
        return term.replace(" ", "") in (
            own.term.replace(" ", ""),
            ":".join(key for key, _ in own.product).replace(" ", ""),
        )


def _with_prior(own: Coefficient, column: Column, default: Default) -> Coefficient:
    if column.level:
        return replace(own, prior=default.prior, natural=True)
    return replace(own, prior=f"normal(0, {default.effect / column.scale:.3g})")


def _readout_weights(readout: Readout, encoder: str, starts: bool) -> list[tuple[str, Default]]:
    """Each output's name, and the default for its weight."""
    if readout.frozen:
        return [(f"image[{name}]", defaults.of_a_frozen_column(name, starts)) for name in readout.columns]
    if encoder == MST:
        return [
            (f"motion[{place + 1}]", defaults.START if starts else defaults.COMPONENT)
            for place in range(readout.outputs)
        ]
    added = [(f"image[{name}]", default) for name, default in zip(readout.columns, defaults.CALIBRATION, strict=False)]
    differences = [(f"image[{place + 1}]", defaults.DIFFERENCE) for place in range(1, readout.plain)]
    return [("image", defaults.READOUT), *differences, *added]


def _written(fixed: Sequence[Sequence[str]], random: Sequence[Sequence[str]], items: Sequence[str], held: bool) -> str:
    """The right side of a formula, with nothing left to a default. An intercept that is `held` is left out."""

    def side(terms: Sequence[Sequence[str]]) -> list[str]:
        intercept = [] if held else ["1" if INTERCEPT in terms else "0"]
        return [*intercept, *(":".join(term) for term in terms if term)]

    by_person = [f"({' + '.join(['0'] * held + side(random))} | participant)"] * bool(random and side(random))
    return " + ".join([*side(fixed), *by_person, *(f"({item})" for item in items)])
