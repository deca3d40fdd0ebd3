"""The ways to read what the paper leaves open. This grid was fixed before any claim was judged on it.

A reading is one value of each constant here, one of the two ways to choose, and one of the two measures of bias.
"""

from typing import NamedTuple

NEURONS = (10, 20, 50, 100)
RATES = (0.002, 0.02, 0.2)

TRIALS = (1000, 5000, 20_000)
"""Of the preliminary phase, and of training. People trained for 4,500."""

LONGER = 5
"""The factor on the length of training, for the claim about longer training."""

JITTERS = {"SD": 0.2, "variance": 0.2**0.5}
"""The SD of the noise in tuning, by what the 0.2 in the paper's N(0, 0.2) is taken to be."""

BIASED = {"hit_difference": 0.05, "bias": 0.1}
"""The size that counts as a bias, by each measure. The paper's least is an Eq. 2 of 0.138, or a Δ of about 0.07."""

BIAS_NAMES = {"hit_difference": "Δ", "bias": "Eq. 2"}

PERFECT, IMPROVED = 0.98, 0.02
"""The accuracy that counts as 100%, and the rise in it that counts as an improvement."""


class Reading(NamedTuple):
    """Its defaults are those of `learning simulate`."""

    neurons: int = 20
    rate: float = 0.02
    trials: int = 5000
    noise: str = "SD"
    choice: str = "probability"
    measure: str = "hit_difference"

    def describe(self) -> str:
        return (
            f"{self.neurons} neurons, a rate of {self.rate:g}, {self.trials:,} trials a phase, 0.2 as the noise's "
            f"{self.noise}, choices by {self.choice}, and bias by {BIAS_NAMES[self.measure]}"
        )
