"""What each row of parameters.csv means, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import final

import pandas as pd

from pixeldrift.report.page.document import number

# For each family of parameters: what to call it, and what it is.
_FAMILIES = {
    "b": ("threshold", "the evidence that a response needs"),
    "a": ("boundary separation", "the evidence between the two responses"),
    "caution": ("caution", "the evidence that a response needs, which is b - A in the LBA and otherwise a or b"),
    "A": ("start range", "how far the starting point varies between trials"),
    "z": ("starting point", "as a share of the boundary separation, so that a half is unbiased"),
    "t0": ("non-decision time (s)", "the time to see the stimulus and to move"),
    "sv": ("drift variability", "the SD of the drift between trials"),
    "sz": ("start variability", "the range of starting points, as a share of the widest that is possible"),
    "st0": ("non-decision variability (s)", "the SD of the non-decision time between trials"),
    "collapse": ("collapse (1/s)", "how fast the bounds close in"),
    "leak": ("leak (1/s)", "how fast evidence is forgotten"),
    "inhibition": ("inhibition (1/s)", "how strongly each accumulator holds back the others"),
    "amp": ("distractor's peak", "the most evidence that the distractor adds"),
    "tau": ("distractor's peak time (s)", "when that evidence is largest"),
    "impulse": ("chance of an impulse", "how often an automatic response is set off"),
    "latency": ("impulse latency (s)", "the median time that an impulse takes"),
    "jitter": ("impulse jitter", "the SD of the logarithm of that time"),
    "lapse": ("lapse rate", "the share of trials that are guesses"),
    "omission": ("omission rate", "the share of trials that are ignored"),
    "drift": ("drift rate", "how fast evidence builds up"),
    "gain": ("gain", "the factor on the drift rates"),
    "bias": ("response bias", "the head start"),
    "start": ("head start", "the logarithm of the factor by which the distance to the threshold shrinks"),
    "range": ("start range factor", "the logarithm of the factor on the start range"),
    "urge": ("urge", "half of what is added to the log odds of an impulse"),
}
_ROLES = {"match": "for the target's response", "mismatch": "for the other responses"}
_MOST_FINDINGS = 12


@final
@dataclass(frozen=True)
class Quantity:
    """A row's `name`, such as `drift_match`, `t0[day=2]`, `t0[day]` or `t0[day=2 - day=1]`."""

    name: str

    @property
    def _base(self) -> str:
        return self.name.partition("[")[0]

    @property
    def _inside(self) -> str:
        return self.name.partition("[")[2].removesuffix("]")

    @property
    def family(self) -> str:
        return self._base if self._base in _FAMILIES else self._base.partition("_")[0]

    @property
    def noun(self) -> str:
        return _FAMILIES.get(self.family, (self.family,))[0]

    @property
    def _subject(self) -> str:
        role = self._base.removeprefix(self.family).removeprefix("_")
        return f"{self.noun} {_ROLES.get(role, f'for {role!r}')}" if role else self.noun

    @property
    def _per(self) -> list[str]:
        return [part for part in self._inside.partition(" - ")[0].split(":") if part and "=" not in part]

    @property
    def is_effect(self) -> bool:
        """Whether it is a slope or a contrast, so that 0 means no effect."""
        return bool(self._per) or " - " in self._inside

    @property
    def _when(self) -> str:
        levels = [", ".join(part for part in own.split(":") if "=" in part) for own in self._inside.split(" - ")]
        per = "".join(f" per unit of {name}" for name in self._per)
        return per + (f" with {' than with '.join(levels)}" if levels[0] else "")

    def meaning(self, terms: Sequence[Sequence[str]] = ()) -> str:
        """`terms` are a model's: each is a parameter, and then the columns that it depends on."""
        if self.is_effect:
            return f"How much higher the {self._subject} is{self._when}"
        columns = {name: None for term in terms if term[0] in (self._base, self.family) for name in term[1:]}
        others = [name for name in columns if f"{name}=" not in self._inside]
        average = f", at the average of {' and '.join(others)}" if others else ""
        text = f"{self._subject[0].upper()}{self._subject[1:]}{self._when}{average}"
        return f"{text}: {_FAMILIES[self.family][1]}" if self.family in _FAMILIES and not self._inside else text

    def finding(self, estimate: float, lower: float, upper: float) -> str:
        figures = f"{number(estimate)} [{number(lower)}, {number(upper)}]"
        if not self.is_effect:
            return f"The {self._subject}{self._when} is {figures}."
        direction = "higher" if lower > 0 else "lower" if upper < 0 else "neither clearly higher nor clearly lower"
        return f"The {self._subject} is {direction}{self._when}: the difference is {figures}."


def findings(rows: pd.DataFrame) -> Iterator[str]:
    """In words, the effects among some rows of parameters.csv or, with none, the main parameters."""
    quantities = [Quantity(name) for name in rows["parameter"]]
    main = [own.family in ("b", "a", "t0", "drift") and not own.name.startswith("b_") for own in quantities]
    chosen = [own.is_effect for own in quantities] if any(own.is_effect for own in quantities) else main
    for name, *figures in rows.loc[chosen, ["parameter", "estimate", "lower", "upper"]].to_numpy()[:_MOST_FINDINGS]:
        yield Quantity(name).finding(*figures)
