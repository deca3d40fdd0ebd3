"""A model in words: its equations, links and priors."""

from dataclasses import dataclass
from typing import final

from pixeldrift.decision.base import PULSE
from pixeldrift.errors import counted, listing
from pixeldrift.model.defaults import CLOSEST
from pixeldrift.model.hierarchy import LKJ
from pixeldrift.model.priors import link_of
from pixeldrift.model.sampled import weight_of
from pixeldrift.model.spec import IMAGE, Coefficient, Spec

_DYNAMICS = {
    "linear": "At the decision time t, the bounds are a (1 - collapse t) apart.",
    "exponential": "At the decision time t, the bounds are a exp(-collapse t) apart.",
    "leak": "At a distance x from 0, the drift is less by leak x.",
    "inhibition": "It is also less by inhibition times the other accumulators' sum, and none falls below 0.",
    "amp": "The distractor adds amp (t / tau) exp(1 - t / tau) to the evidence for its response.",
    "st0": "The non-decision time is normal, with the mean t0 and the SD st0.",
}


@final
@dataclass(frozen=True, repr=False)
class Model:
    """The model that a run fitted. Print it for its equations, links and priors."""

    _spec: Spec

    @property
    def formulas(self) -> dict[str, str]:
        """Each parameter's terms, with nothing left to a default."""
        return dict(self._spec.formulas)

    @property
    def priors(self) -> dict[str, str]:
        """Each prior, under the name by which the `prior` option of `fit` changes it."""
        priors: dict[str, str] = {}
        for own in self._spec.coefficients:
            priors |= {own.prior_name: own.prior} if own.prior else {}
        for own in self._spec.coefficients:
            priors |= {f"sd({own.name})": own.between} if own.between else {}
            priors |= {f"sd({own.parameter}:{own.product[0][0]})": own.item} if own.item else {}
        return priors

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that are held at a value."""
        return dict(self._spec.fixed)

    def __repr__(self) -> str:
        spec, priors = self._spec, self.priors
        people = counted(len(spec.windows), "person", "people")
        lines = [f"The decision model '{spec.decision}', for the responses {listing(spec.labels, 8)}, and {people}."]
        lines += ["", "Equations", *(f"  {line}" for line in self.equations)]
        width = max(map(len, priors), default=0)
        lines += ["", "Priors", *(f"  {name:{width}} ~ {text}" for name, text in priors.items())]
        if sum(bool(own.between) for own in spec.coefficients) > 1:
            lines.append(f"  {'correlations':{width}} ~ LKJ({LKJ:g})")
        return "\n".join([*lines, "", *self.notes])

    @property
    def notes(self) -> list[str]:
        """What the equations and the priors leave unsaid."""
        spec = self._spec
        lines = ["A prior on a parameter is on its value at the average trial. The others are on the link scale."]
        if spec.keeps_gap:
            lines.append(f"The default prior on b also makes a person's b - A unlikely to be under {CLOSEST:g} A.")
        lines += [text for name, text in _DYNAMICS.items() if name in (spec.bound, *spec.model.coordinates)]
        if spec.frames:
            lines.append(
                "Each frame adds its evidence, times a weight, to the drift towards the second response. The weight "
                "runs straight from one drift[... ms] to the next. After a movie, its mean evidence holds."
            )
            lines += ["To predict a movie that the response ended, it is repeated."] * bool(spec.frames.looped)
        elif spec.samples:
            terms = " + ".join(f"{weight_of(name)} {name}(t)" for name in spec.samples)
            lines.append(f"At the decision time t, the samples add {terms} to the drift towards the second response.")
        if spec.readout and spec.readout.steps:
            steps = f"{spec.readout.steps} steps, {1000 * spec.readout.spacing:.0f} ms apart"
            lines.append(f"The image's part of the drift is a spline through the encoder's {steps}. The last holds.")
        if spec.offered:
            lines.append("Each trial is decided among the responses that it offers.")
            lines += ["Of those, z above 0.5 favours the later in alphabetical order."] * (
                "z" in spec.formulas and len(spec.labels) > 2
            )
        if spec.matched and not spec.given_target:
            lines.append(
                "Drifts are towards the response that the image favours."
                if spec.model.relative
                else "'match' is the accumulator that the image favours, and 'mismatch' is each other one."
            )
        elif spec.matched:
            lines.append(
                "Drifts are towards the target."
                if spec.model.relative
                else "'match' is the target's accumulator, and 'mismatch' is each other one."
            )
        elif spec.model.relative and len(spec.labels) == 2:
            lines.append(f"A positive drift favours '{spec.labels[1]}'.")
        for predictor, words in {"z": "z above 0.5", "bias": "positive bias"}.items() if len(spec.labels) == 2 else ():
            if any(own.predictor == predictor and own.free for own in spec.coefficients):
                lines.append(f"A {words} favours '{spec.labels[1]}'.")
        return lines

    @property
    def equations(self) -> list[str]:
        """Each parameter's formula on its link's scale, and the values that are held."""
        spec, lines = self._spec, []
        first = {own.parameter: own for own in reversed(spec.coefficients) if own.role != IMAGE}
        for name, terms in spec.formulas.items():
            if name not in first:  # a drift that has only samples
                continue
            held = next(
                (
                    key
                    for key in spec.fixed
                    if key in (name, first[name].predictor) or spec.model.aliases.get(key) == name
                ),
                None,
            )
            if held:
                lines.append(f"{held} = {spec.fixed[held]:g}" + ", at the average trial" * bool(terms))
            if terms:
                lines.append(f"{self._linked(first[name])} ~ {terms}")
        for predictor in dict.fromkeys(own.predictor for own in spec.coefficients if own.role == IMAGE):
            outputs = [own.term for own in spec.coefficients if own.role == IMAGE and own.predictor == predictor]
            terms = " + ".join(outputs) if len(outputs) < 4 else f"{outputs[0]} + ... + {outputs[-1]}"
            by_person = ", with each person's own weights" * (len(spec.windows) > 1 and predictor != PULSE)
            lines.append(f"each {predictor} also has {terms}, from the encoder '{spec.encoder}'{by_person}")
        return lines

    def _linked(self, own: Coefficient) -> str:
        model, link = self._spec.model, link_of(self._spec.model, own.predictor)
        name = own.predictor if own.role is None else own.parameter
        floor = model.floor(name) if name not in self._spec.fixed else None
        return name if link == "identity" else f"{link}({name} - {floor})" if floor else f"{link}({name})"
