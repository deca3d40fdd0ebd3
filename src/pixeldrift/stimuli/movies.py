"""Stimuli that move."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pixeldrift.errors import InputError
from pixeldrift.io.pictures import Canvas
from pixeldrift.trials.stimuli import Stimuli

_FEWEST_LENGTHS, _FEWEST_TRIALS = 10, 20
_PROMPTLY = 0.05  # seconds beyond a frame within which a movie that the response ends does so


class Reel(NamedTuple):
    """One movie (frames, size, size), with a last axis if it is RGB, and the rate for which to tune motion filters."""

    frames: NDArray[np.uint8]
    rate: float

    @property
    def grey(self) -> NDArray[np.uint8]:
        weights = np.array([0.299, 0.587, 0.114])
        return self.frames if self.frames.ndim == 3 else (self.frames @ weights).round().astype(np.uint8)

    @property
    def colour(self) -> NDArray[np.uint8]:
        return self.frames if self.frames.ndim == 4 else self.frames[..., None].repeat(3, -1)


class Movies(Stimuli):
    """A stimulus is one clip or, where what the person saw is not known, a mean over several.

    Attributes:
        description: Where the movies came from, for the report.
        exact: Whether each stimulus is one clip, which is the one that was shown.
        rate: The frames a second at which all were shown, if that is known.
        cut: Whether the responses ended them, so that their lengths would tell a model the RTs.
    """

    description: str
    exact = True
    rate: float | None = None
    cut = False
    _rows: Sequence[Any]  # each row's clip, which has a number of `frames`, or None

    @property
    def lengths(self) -> NDArray[np.int64]:
        """For each row of the table, how many frames are used."""
        return np.array([clip.frames if clip else 0 for clip in self._rows])

    def _keep(self, rows: NDArray[np.int64]) -> None:
        self._rows = [self._rows[row] for row in rows]

    def clips(self) -> tuple[Sequence[Any], sparse.csr_array]:
        """The clips, whose `repr` names their content, and each one's weight (stimuli, clips) in each stimulus."""
        return [self._rows[row] for row in self.first_rows], sparse.eye_array(len(self), format="csr")

    @abstractmethod
    def play(self, clips: Sequence[Any], canvas: Canvas) -> Iterator[Reel]: ...

    def set_timing(self, rate: float | None, frame: pd.DataFrame) -> None:
        """Take a `rate` in place of their own, and find from a `Trials.frame` whether they are `cut`."""
        self.rate = rate or self.rate
        timed = frame.assign(length=self.lengths)[(frame["reason"] == "") & frame["rt"].notna()]
        shorter = timed[timed["length"] < timed.groupby("participant")["length"].transform("max")]
        self.cut = any(
            own["length"].nunique() >= _FEWEST_LENGTHS and own["length"].rank().corr(own["rt"].rank()) > 0.99
            for _, own in shorter.groupby("participant")
        )
        if self.rate and len(shorter) >= _FEWEST_TRIALS:
            prompt = abs(shorter["length"] / self.rate - shorter["rt"]) < 1 / self.rate + _PROMPTLY
            self.cut |= bool(prompt.mean() > 0.9)
        self.description += f" They run at {self.rate:.4g} frames a second." if self.rate else ""
        self.description += " Their lengths follow the RTs, so they ended at the response." * self.cut

    def require_rate(self, name: str) -> float:
        if self.rate is None:
            raise InputError(
                f"{name}: to follow the movies frame by frame, the model needs the one rate at which all were shown. "
                "Give it with --frame-rate or, for drawn dots, keep one 'update_hz' with --where."
            )
        return self.rate

    def refuse_cut(self, name: str, advice: str = "") -> None:
        """A model that takes each movie as a whole would read the RT from its length."""
        if self.cut:
            raise InputError(
                f"{name}: the movies' lengths follow the RTs, as if each ended with the response, so as wholes they "
                "would give away what the model is to predict. Use one window for all, such as "
                f"--frames {min(filter(None, self.lengths))}, which is the shortest.{advice}"
            )
