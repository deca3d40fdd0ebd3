"""An n-down-1-up staircase with weighted steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pixeldrift.errors import InputError


class Stair(NamedTuple):
    """Where a staircase stands. Each field is a number, or an array with one entry per observer.

    Attributes:
        level: The level of the next trial.
        streak: Correct responses since the last step.
    """

    level: NDArray[np.float64]
    streak: NDArray[np.int64]


@final
@dataclass(frozen=True)
class Staircase:
    """Steps down after `down` correct responses in a row, and up after each error. It holds no state.

    >>> staircase = Staircase()
    >>> stair = staircase.replay([True, True, False])
    >>> round(float(stair.level), 3)
    0.794
    >>> round(float(staircase.after(stair, False).level), 3)
    1.0

    Attributes:
        converges_to: The proportion correct at which it settles. The size of the down step follows from it.
        up_step: In log10 units.
        start, lowest, highest: Levels, above zero.
    """

    down: int = 2
    converges_to: float = 0.83
    up_step: float = 0.1
    start: float = 0.7
    lowest: float = 0.001
    highest: float = 1.0

    def __post_init__(self) -> None:
        if not (self.down >= 1 and float(self.down).is_integer()):
            raise InputError(f"A staircase's 'down' must be a whole number from 1, not {self.down}.")
        if not 0 < self.converges_to < 1:
            raise InputError(
                f"A staircase's 'converges_to' must be a proportion such as 0.83, not {self.converges_to}."
            )
        if not 0 < self.up_step <= 1:
            raise InputError(f"A staircase's 'up_step' must be above 0 and at most 1 log10 unit, not {self.up_step}.")
        if not 0 < self.lowest <= self.start <= self.highest:
            raise InputError(
                "A staircase needs 0 < lowest <= start <= highest; "
                f"they are {self.lowest}, {self.start} and {self.highest}."
            )

    @property
    def down_step(self) -> float:
        """In log10 units. The steps cancel where p ** down = 1 / (1 + down_step / up_step)."""
        return float(self.up_step * (self.converges_to**-self.down - 1))

    def begin(self, shape: int | tuple[int, ...] = ()) -> Stair:
        """Before the first trial, for one observer or an array of them."""
        return Stair(np.full(shape, float(self.start)), np.zeros(shape, dtype=np.int64))

    def after(self, stair: Stair, correct: ArrayLike) -> Stair:
        """After one more trial."""
        streak = np.where(correct, stair.streak + 1, 0)
        factor = np.where(streak == self.down, 10**-self.down_step, np.where(correct, 1, 10**self.up_step))
        return Stair(np.clip(stair.level * factor, self.lowest, self.highest), streak % self.down)

    def replay(self, outcomes: Iterable[bool]) -> Stair:
        """After a block's trials so far, from whether each was correct. Storing those is enough to resume."""
        stair = self.begin()
        for correct in outcomes:
            stair = self.after(stair, correct)
        return stair
