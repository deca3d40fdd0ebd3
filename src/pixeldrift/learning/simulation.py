"""Runs simulated observers through the paper's simulation, or through the study that people did."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, final

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pixeldrift.errors import InputError, listing
from pixeldrift.experiment.protocol import POST, PRE, TRAINING, Protocol
from pixeldrift.learning.population import DIFFICULTIES, Population, Reals, Tuning
from pixeldrift.learning.rules import RULES, Readout, check_rules

if TYPE_CHECKING:
    from pixeldrift.learning.pixels import Watching

ENCODERS = ("tuned", "mst")
PROBABILITY, THRESHOLD = CHOICES = ("probability", "threshold")

_EASY = list(DIFFICULTIES).index("easy")
_PRELIMINARY, _TRAINING, _TEST = (0.5, 1.0), (0.2, 0.3), (0.15, 0.65)
_TEST_TRIALS = 490
_DAY = 500  # trials, as in the real protocol
_RESPONSES_AT_ONCE = 400_000  # few enough to stay in the processor's cache
_MOST_TRIALS = 1_000_000


@final
@dataclass(frozen=True)
class Settings:
    """The free constants of a simulation.

    Attributes:
        encoder: "tuned" neurons are given the strength, and "mst" ones watch movies.
        rate: One for everyone, or one for each observer.
        choice: Whether the positive response has the readout's "probability", or is given above a "threshold".
        lapse: The share of trials on which the response is the opposite of the readout's choice.
        training_trials: In the paper's simulation. The real protocol has its own.
        pretest_teaches: Whether observers learn from the real protocol's first test, in which people had feedback.
    """

    tuning: Tuning = field(default_factory=Tuning)
    rate: float | Reals = 0.02
    lapse: float = 0.0
    preliminary_rule: str = "criterion-sum"
    preliminary_trials: int = 5000
    training_trials: int = 5000
    pretest_teaches: bool = False
    protocol: Protocol = field(default_factory=Protocol)
    encoder: str = "tuned"
    choice: str = PROBABILITY

    def __post_init__(self) -> None:
        check_rules("--preliminary-rule", (self.preliminary_rule,))
        if self.encoder not in ENCODERS:
            raise InputError(f"--encoder '{self.encoder}' is not one of {listing(ENCODERS)}.")
        if self.choice not in CHOICES:
            raise InputError(f"--choice '{self.choice}' is not one of {listing(CHOICES)}.")
        if not 0 <= np.min(self.rate) <= np.max(self.rate) < math.inf:
            raise InputError(f"--rate must be 0 or more, not {self.rate}.")
        if not 0 <= self.lapse <= 0.5:
            raise InputError(f"--lapse must be a proportion from 0 to 0.5, not {self.lapse}.")
        if not (0 <= self.preliminary_trials <= _MOST_TRIALS and 0 <= self.training_trials <= _MOST_TRIALS):
            raise InputError(f"--preliminary-trials and --training-trials must be from 0 to {_MOST_TRIALS:,}.")

    def describe(self, real: bool) -> str:
        tuning = self.tuning
        training = f"The first test {'teaches' if self.pretest_teaches else 'teaches nothing'}."
        return (
            "The neurons watch movies of 150, 350 and 500 ms, with no factors for difficulty. "
            * (self.encoder == "mst")
            + f"Tuning has a steepness of {tuning.steepness:g}, a midpoint of {tuning.midpoint:g} and a jitter of "
            f"{tuning.jitter:g}. Choices are by {self.choice}. The rate is {self.rate:g} and the lapse {self.lapse:g}. "
            "The preliminary phase has "
            f"{self.preliminary_trials:,} trials of '{self.preliminary_rule}'. "
            + (training if real else f"Training has {self.training_trials:,} trials.")
        )


def populations(tuning: Tuning) -> dict[str, Tuning]:
    """A population and its control, which has equal pools and so one more neuron if the number is odd."""
    return {"asymmetric": tuning, "symmetric": replace(tuning, share=0.5, neurons=tuning.neurons + tuning.neurons % 2)}


def trials_per_seed(settings: Settings, real: bool) -> int:
    """Under one rule, over all difficulties."""
    if not real:
        return 2 * len(DIFFICULTIES) * _TEST_TRIALS + settings.training_trials
    return len(DIFFICULTIES) * settings.protocol.trials


@final
@dataclass(frozen=True)
class Stretch:
    """Consecutive trials of all observers under one rule. Arrays have shape (trials, observers).

    Attributes:
        difficulty: Empty in the training of the paper's simulation, which has none.
        level: The signed coherence, before the difficulty scales it.
        choice: True for the positive response.
        chosen_by: One of `CHOICES`.
    """

    rule: str
    phase: str
    difficulty: str
    day: int
    block: int
    feedback: bool
    level: Reals
    choice: NDArray[np.bool_]
    chosen_by: str


@final
class _Observers:
    """Observers after the preliminary phase. Each has one population, and a readout under each rule."""

    def __init__(self, settings: Settings, rules: Sequence[str], count: int, rng: np.random.Generator) -> None:
        self.settings, self.count, self.rng = settings, count, rng
        self.population: Population | Watching
        if settings.encoder == "mst":
            from pixeldrift.learning import pixels  # it loads PyTorch

            self.population = pixels.Watching(settings.tuning, rng)
        else:
            self.population = settings.tuning.draw(count, rng)
        first = settings.preliminary_rule
        self.readouts = {first: Readout.naive(self.population.positive, count)}
        self.start_training()
        for level in self.uniform_levels(_PRELIMINARY, settings.preliminary_trials):
            self.respond(level, _EASY, [first], feedback=True)
        self.readouts = dict.fromkeys(rules, self.readouts[first])

    def start_training(self) -> None:
        self.readouts = {name: RULES[name].prepare(readout) for name, readout in self.readouts.items()}

    def signs(self, trials: int) -> Reals:
        return 2 * self.rng.integers(2, size=(trials, self.count), dtype=np.int8).astype(np.float32) - 1

    def uniform_levels(self, span: tuple[float, float], trials: int) -> Iterator[Reals]:
        for done in range(0, trials, _DAY):
            signs = self.signs(min(_DAY, trials - done))
            yield signs * self.rng.uniform(*span, signs.shape)

    def draws(self, trials: int, choice: str) -> Reals:
        """The log odds above which each trial's response is the positive one. All rules share them."""
        lapse = self.settings.lapse
        uniform = self.rng.random((trials, self.count), dtype=np.float32)
        draws: Reals = special.logit(np.clip((uniform - lapse) / max(1 - 2 * lapse, 1e-9), 0, 1))
        if choice == THRESHOLD:
            draws[(lapse <= uniform) & (uniform < 1 - lapse)] = 0
        return draws

    def respond(
        self, level: Reals, difficulty: NDArray[np.int64] | int, rules: Sequence[str], feedback: bool
    ) -> dict[str, Reals]:
        """Each rule's log odds. The neurons' responses are most of the work, and all rules share them."""
        logits = {name: np.empty(level.shape, np.float32) for name in rules}
        length = max(1, _RESPONSES_AT_ONCE // (self.settings.tuning.neurons * self.count))
        for part in (slice(first, first + length) for first in range(0, len(level), length)):
            responses = self.population.see(level[part], difficulty)
            for name in rules:
                if feedback:
                    logits[name][part], self.readouts[name] = RULES[name].train(
                        self.readouts[name], responses, level[part] > 0, self.settings.rate
                    )
                else:
                    logits[name][part] = self.readouts[name].logits(responses)
        return logits


def paper_simulation(
    settings: Settings, rules: Sequence[str], count: int, rng: np.random.Generator, choices: Sequence[str] = ()
) -> Iterator[Stretch]:
    """Each observer is tested at all three difficulties, trained once on weak stimuli, and tested again.

    Neither the stimuli nor the learning depend on the responses, so the tests can be answered by several `choices`.
    """
    observers = _Observers(settings, rules, count, rng)

    def present(level: Reals, phase: str, difficulty: str, day: int, block: int) -> Iterator[Stretch]:
        feedback = phase == TRAINING
        draws = {own: observers.draws(len(level), own) for own in (not feedback and choices) or [settings.choice]}
        place = list(DIFFICULTIES).index(difficulty) if difficulty else _EASY
        for name, logits in observers.respond(level, place, rules, feedback).items():
            for own, above in draws.items():
                yield Stretch(name, phase, difficulty, day, block, feedback, level, logits > above, own)

    def test(phase: str, day: int) -> Iterator[Stretch]:
        for block, difficulty in enumerate(DIFFICULTIES, 1):
            signs = rng.permuted(np.tile(np.resize([1, -1], _TEST_TRIALS)[:, None], count), axis=0)
            yield from present(signs * rng.uniform(*_TEST, signs.shape), phase, difficulty, day, block)

    yield from test(PRE, 1)
    observers.start_training()
    day = 1
    for day, level in enumerate(observers.uniform_levels(_TRAINING, settings.training_trials), 2):
        yield from present(level, TRAINING, "", day, 1)
    yield from test(POST, day + 1)


def real_protocol(settings: Settings, rules: Sequence[str], count: int, rng: np.random.Generator) -> Iterator[Stretch]:
    """Each difficulty has its own `count` observers, who do the whole study at that difficulty."""
    protocol, names, way = settings.protocol, list(DIFFICULTIES), settings.choice
    observers = _Observers(settings, rules, len(names) * count, rng)
    places = np.arange(len(names)).repeat(count)

    def by_difficulty(whole: Stretch) -> Iterator[Stretch]:
        parts = (np.split(array, len(names), axis=1) for array in (whole.level, whole.choice))
        for name, level, choice in zip(names, *parts, strict=True):
            yield replace(whole, difficulty=name, level=level, choice=choice)

    def test(phase: str, day: int, feedback: bool) -> Iterator[Stretch]:
        orders = rng.permuted(np.tile(np.array(protocol.test_coherences)[:, None], observers.count), axis=0)
        for block, coherence in enumerate(orders, 1):
            level, draws = (
                coherence * observers.signs(protocol.test_block_trials),
                observers.draws(protocol.test_block_trials, way),
            )
            for name, logits in observers.respond(level, places, rules, feedback).items():
                yield from by_difficulty(Stretch(name, phase, "", day, block, feedback, level, logits > draws, way))

    def staircase_block(day: int, block: int) -> Iterator[Stretch]:
        signs = observers.signs(protocol.training_block_trials)
        draws = observers.draws(len(signs), way)
        for name in rules:
            stair = protocol.staircase.begin(observers.count)
            level, choice = np.empty(signs.shape), np.empty(signs.shape, dtype=bool)
            for trial, sign in enumerate(signs):
                level[trial] = sign * stair.level
                choice[trial] = observers.respond(level[trial, None], places, [name], True)[name][0] > draws[trial]
                stair = protocol.staircase.after(stair, choice[trial] == (sign > 0))
            yield from by_difficulty(Stretch(name, TRAINING, "", day, block, True, level, choice, way))

    if settings.pretest_teaches:
        observers.start_training()
    yield from test(PRE, 1, settings.pretest_teaches)
    if not settings.pretest_teaches:
        observers.start_training()
    for day in range(2, 2 + protocol.training_days):
        for block in range(1, 1 + protocol.blocks_per_day):
            yield from staircase_block(day, block)
    yield from test(POST, 2 + protocol.training_days, False)


PROTOCOLS: dict[str, Callable[[Settings, Sequence[str], int, np.random.Generator], Iterator[Stretch]]] = {
    "paper": paper_simulation,
    "real": real_protocol,
}
