"""The default priors that all decision models share. Each model has those of its own parameters."""

from typing import NamedTuple

from pixeldrift.model.spec import MATCH, MISMATCH

RATES = ("lapse", "omission")


class Default(NamedTuple):
    """The prior on a parameter's value, the SD of that on an effect, and a guess at the value's SD between people.

    An effect is that of one level of a category, or of one SD of a number. It and the guess are on the link scale.
    """

    prior: str
    effect: float
    between: float


RATE = Default("logitnormal(-5, 1.5)", 2.0, 1.0)  # 90% of it is from 0.06% to 7%
GAIN = Default("", 0.7, 0.25)
START = Default("normal(0, 0.7)", 0.7, 0.2)

CLOSEST, CLOSEST_SD = 0.2, 0.3
"""By default, a person's b - A is unlikely to be under this share of A: its log's shortfall has this half-normal SD.

Near 0, their RT density would rise like a wall at t0, and each fast response would give a mode of its own.
"""

# The weights on an encoder's outputs.
READOUT = Default("normal(1, 1)", 0.0, 0.25)
DIFFERENCE = Default("normal(0, 0.3)", 0.0, 0.7)  # on an output along which people differ
CALIBRATION = Default("normal(0, 4)", 0.0, 0.0), Default("normal(0, 1)", 0.0, 0.0)  # which everyone shares
COMPONENT = Default("normal(0, 3)", 0.0, 0.5)  # of the MST population; the largest has an SD of 1
FRAME = Default("normal(1, 2)", 0.0, 0.3)  # on the evidence in a movie's frames, which is about the drift over a / 2
_FEATURES = Default("normal(1, 0.5)", 0.0, 0.3)  # on outputs that are already in the units of what they move
_FROZEN = {
    "target": Default("normal(2, 3)", 0.0, 0.8),
    "distractor": Default("normal(0, 1.5)", 0.0, 0.4),
    "conflict": Default("normal(0, 1.5)", 0.0, 0.4),
    "favoured": Default("normal(1, 3)", 0.0, 0.5),
    "plausible": Default("normal(0, 3)", 0.0, 0.3),
    "lean": Default("normal(0, 0.7)", 0.0, 0.1),
}


def of_a_frozen_column(name: str, starts: bool) -> Default:
    """The weight on one of `pixeldrift.model.columns`, in a drift or in one of the `starts`."""
    if name not in _FROZEN:
        return _FEATURES
    return START if starts and name != "lean" else _FROZEN[name]


def of_a_parameter(prior: str, between: float) -> Default:
    return Default(prior, 3 * between, between)


def of_a_drift(role: str | int, relative: bool, offset: bool) -> Default:
    """`relative` drifts are one response's lead over another. An `offset` is added to an encoder's evidence."""
    if offset:
        return Default("normal(0, 3)", 2.0, 0.5)
    if relative:
        return Default(f"normal({2 * (role == MATCH)}, 4)", 2.5, 0.8)
    return Default(f"normal({ {MATCH: 2.5, MISMATCH: 0.5}.get(str(role), 1.5) }, 3)", 2.0, 0.8)


def of_a_sample(size: float) -> Default:
    """The weight on a column of samples whose SD is `size`."""
    return Default(f"normal(0, {3 / size:.3g})", 1.5 / size, 0.5 / size)


def between_people(guess: float, surely: bool = False) -> str:
    """The prior on an SD between people, whose median is about the guess.

    People may be alike unless they `surely` differ.
    """
    return f"gamma(3, {3 / guess:.3g})" if surely else f"halfnormal({1.5 * guess:.3g})"
