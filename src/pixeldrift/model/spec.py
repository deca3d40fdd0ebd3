"""Everything about a model except its fitted numbers. A run folder stores it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, final

from pixeldrift.decision import decision_model
from pixeldrift.decision.base import DecisionModel, TimedModel
from pixeldrift.io.pictures import Canvas
from pixeldrift.model.variables import Variable
from pixeldrift.trials.windows import Windows

POPULATION = "population"
"""The participant of the group's rows in parameters.csv."""

MATCH, MISMATCH, DISTRACTOR, IMAGE = "match", "mismatch", "distractor", "image"

Product = Sequence[tuple[str, int]]
"""Variables to multiply, each with the place of one column of its basis. The product of none is 1."""


@final
@dataclass(frozen=True)
class Coefficient:
    """One number that multiplies one column of the design, and adds to one linear predictor.

    The column is `product`, less the weighted products in `less`, over `scale`. Those take out what the simpler
    terms explain, so the intercept is the value at the average trial, and a main effect is an average effect.
    Priors are on those, in the product's own units. Reported coefficients are those of the plain products.

    Attributes:
        parameter, term: Its row in coefficients.csv.
        predictor: What it adds to: a parameter of the decision model, `drift`, a start, `bias`, `gain` or a rate.
        role: For a predictor that each response has, which ones: `MATCH` for the target, `MISMATCH` for the others,
            `DISTRACTOR`, or one response's place. With `IMAGE`, the column is the readout's `output` for each response.
        prior: On the fixed effect. It is empty where the fixed effect is held at `value`, or has an `item` prior.
        natural: Whether `prior` is on the parameter itself, and not on its link's scale.
        between: The prior on its SD between people, or empty if everyone shares it.
        item: For one level of a random intercept by item, the prior on the SD that the levels share.
    """

    parameter: str
    term: str
    predictor: str
    role: str | int | None = None
    product: Product = ()
    less: Sequence[tuple[float, Product]] = ()
    scale: float = 1.0
    output: int = 0
    prior: str = ""
    natural: bool = False
    value: float = 0.0
    between: str = ""
    item: str = ""

    @property
    def name(self) -> str:
        return f"{self.parameter}:{self.term}"

    @property
    def prior_name(self) -> str:
        """The name by which `--prior` sets the prior on its fixed effect."""
        return self.name if not self.natural else self.predictor if self.role is None else self.parameter

    @property
    def free(self) -> bool:
        """Whether its fixed effect is estimated."""
        return bool(self.prior or self.item)


@final
@dataclass(frozen=True)
class Frames:
    """How the evidence in a movie's frames is weighed over time.

    Attributes:
        knots: The seconds at which it has a weight. That is straight between them, and holds after the last.
        looped: If responses ended the movies, the seconds up to which a prediction repeats a shorter one. Else 0.
        after: Whether a movie's mean evidence, which holds once it has ended, has a weight of its own.
    """

    knots: Sequence[float]
    looped: float
    after: bool

    @property
    def names(self) -> list[str]:
        """Those of its columns of samples."""
        return [*(f"{1000 * knot:.0f} ms" for knot in self.knots), *["after the movie"] * self.after]


@final
@dataclass(frozen=True)
class Readout:
    """The columns that an encoder supplies.

    Attributes:
        plain: How many of the readout's outputs are columns as they are. A frozen encoder's has none.
        channels: 1 if the image sets only the drifts, and else 1 more for each kind of start.
        columns: The names of those of `pixeldrift.model.columns` that follow them.
        labels: Which labels a frozen encoder's readout names: "target", and perhaps "distractor".
        labels_given: Whether these are read from the table, and not from the image.
        grids: Whether its features include maps on grids.
        leads: Whether `MATCH` is the response that the image favours, and not the table's target.
        steps, spacing: A recurrent encoder's steps, and the seconds between them. Each step is a further channel,
            which says how far the drift then is from its mean over the steps.
        pulse: Whether one last column has the chance that each response is the distractor, for a model of conflict.
        frames: For movies that give evidence frame by frame, as samples. There are then no columns.
    """

    plain: int = 0
    channels: int = 1
    columns: Sequence[str] = ()
    labels: Sequence[str] = ()
    labels_given: bool = False
    grids: bool = False
    leads: bool = False
    steps: int = 0
    spacing: float = 0.0
    pulse: bool = False
    frames: Frames | None = None

    @property
    def frozen(self) -> bool:
        return not self.plain

    @property
    def outputs(self) -> int:
        """The columns of each response in each channel."""
        return self.plain + len(self.columns)

    @property
    def width(self) -> int:
        """All of a response's columns."""
        return self.outputs * (self.channels + self.steps) + self.pulse


@final
@dataclass(frozen=True)
class Spec:
    """A model's structure.

    Attributes:
        labels: The responses, in the order of the drifts.
        windows: The RT window of each participant, in the order of their random effects.
        terms: Each term that has rows in parameters.csv: its parameter, and then its variables.
        formulas: Each parameter's formula, written out.
        fixed: The parameters that are held at a value.
        deadline: Whether each window ends at a deadline, after which a trial is an omission.
        withheld: Whether the first of `labels` is never seen, as in a go/no-go task.
        architecture: A Hugging Face encoder's configuration, from which it is built again with no network.
        offered: Whether each trial allows only some of `labels`.
        bound, leak: As `fit` takes them.
        keeps_gap: Whether the LBA's b has its default prior, which keeps it from coming very close to A.
        samples: The columns of samples that the drift has: a table's, or those of `frames`.
        moving: Whether the encoder sees movies.
    """

    encoder: str
    decision: str
    labels: Sequence[str]
    windows: Windows
    canvas: Canvas | None
    readout: Readout | None
    variables: Mapping[str, Variable]
    coefficients: Sequence[Coefficient]
    terms: Sequence[Sequence[str]]
    formulas: Mapping[str, str]
    fixed: Mapping[str, float]
    deadline: bool = False
    withheld: bool = False
    architecture: Mapping[str, Any] | None = None
    offered: bool = False
    bound: str = "flat"
    leak: bool = False
    samples: Sequence[str] = ()
    keeps_gap: bool = False
    moving: bool = False

    @cached_property
    def model(self) -> DecisionModel:
        zeros = [name for name, value in self.fixed.items() if value == 0 and not self.formulas.get(name)]
        return decision_model(self.decision, self.bound, self.leak, zeros, bool(self.samples), self.recurrent)

    @property
    def recurrent(self) -> bool:
        return bool(self.readout and self.readout.steps)

    @property
    def frames(self) -> Frames | None:
        return self.readout.frames if self.readout else None

    @property
    def given_distractor(self) -> bool:
        """Whether its predictions depend on the table's distractor."""
        labels = self.readout.labels if self.readout and self.readout.labels_given else ()
        return "distractor" in labels or any(coefficient.role == DISTRACTOR for coefficient in self.coefficients)

    @property
    def timed(self) -> bool:
        return isinstance(self.model, TimedModel)

    @property
    def matched(self) -> bool:
        """Whether drifts or starts are coded as matching or not, and not by their response's label."""
        return any(coefficient.role == MATCH for coefficient in self.coefficients)

    @property
    def given_target(self) -> bool:
        """Whether its predictions depend on the table's target."""
        if self.readout and self.readout.labels_given:
            return bool(self.readout.labels)
        return self.matched and not (self.readout and self.readout.leads)

    @property
    def responses(self) -> Sequence[str]:
        """The labels that a table can hold."""
        return self.labels[self.withheld :]

    @staticmethod
    def from_json(fields: Mapping[str, Any]) -> "Spec":
        readout = fields["readout"]
        frames = readout and readout["frames"] and Frames(**readout["frames"])
        nested = {
            "canvas": fields["canvas"] and Canvas(**fields["canvas"]),
            "readout": readout and Readout(**{**readout, "frames": frames}),
            "variables": {name: Variable(**variable) for name, variable in fields["variables"].items()},
            "coefficients": [Coefficient(**coefficient) for coefficient in fields["coefficients"]],
            "windows": {person: tuple(window) for person, window in fields["windows"].items()},
        }
        return Spec(**{**fields, **nested})
