"""A drift with a smooth course, against SciPy's B-spline and an integral equation."""

import numpy as np
import pytest
from diffusions import densities, given_values, tensor
from integral_equation import first_passage
from scipy.interpolate import BSpline

from pixeldrift.decision import decision_model
from pixeldrift.decision.base import KNOTS, SPACING

POINTS = [-6.0, -5.0, -2.5, 0.5, 2.0, 2.5, 1.5, 1.0]  # as from a flanker that misleads at first
CURVE = BSpline(0.04 * np.arange(-3, 12), [POINTS[0], *POINTS, POINTS[-1], POINTS[-1]], 3)


def truth(drift):
    return first_passage(lambda t: drift + CURVE(t.clip(max=0.32)), lambda t: 0.6, lambda t: 0, 0.0, 0, 0.7, 250)


@pytest.mark.parametrize("sv", [0.0, 1.0])
def test_densities_are_those_of_an_integral_equation(sv):
    model = decision_model("ddm" if sv else "ddm-simple", knots=True)
    scores, weights = np.polynomial.hermite_e.hermegauss(5 if sv else 1)
    times, each = zip(*(truth(3 + sv * score) for score in scores), strict=True)
    expected = np.average(each, 0, weights)
    parameters = given_values(model, a=1.2, z=0.5, sv=sv) | {KNOTS: tensor([POINTS]), SPACING: tensor([[0.04]])}
    seen = expected > 1e-3
    errors = abs(np.log(densities(model, times[0] + 0.3, 3.0, parameters)[seen] / expected[seen]))
    assert errors.max() < 0.01
