import doctest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixeldrift import InputError, Staircase
from pixeldrift.experiment import staircase as module
from pixeldrift.experiment.protocol import Protocol


@pytest.mark.parametrize(("down", "level"), [(2, 0.83), (2, 0.7071), (3, 0.7937), (1, 0.75), (4, 0.9)])
def test_it_settles_at_the_stated_level(down, level):
    staircase, rng, outcomes = Staircase(down, level), np.random.default_rng(0), []
    stair = staircase.begin(500)
    for _ in range(700):
        outcomes.append(rng.random(500) < 1 - 0.5 * np.exp(-((stair.level / 0.1) ** 1.5)))
        stair = staircase.after(stair, outcomes[-1])
    assert np.mean(outcomes[200:]) == pytest.approx(level, abs=0.01)


def test_step_ratios_match_the_known_ones():
    assert Staircase().down_step / 0.1 == pytest.approx(0.4516, abs=1e-4)
    assert Staircase(3, 0.5 ** (1 / 3)).down_step == pytest.approx(0.1)


@given(st.lists(st.booleans(), max_size=40), st.lists(st.booleans(), max_size=40))
def test_resuming_from_outcomes_changes_nothing(first, second):
    staircase = Staircase(lowest=0.4)
    stair = staircase.replay(first)
    for correct in second:
        stair = staircase.after(stair, correct)
    assert stair == staircase.replay(first + second)
    assert 0.4 <= stair.level <= 1


def test_an_error_restarts_the_count():
    levels = [float(Staircase(3).replay([True, True, False, True, True, True][:count]).level) for count in range(7)]
    assert list(np.sign(np.diff(levels))) == [0, 0, 1, 0, 0, -1]


@pytest.mark.parametrize("bad", [{"down": 0}, {"down": 1.5}, {"converges_to": 83}, {"up_step": 0}, {"start": 2}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Staircase(**bad)


def test_the_example_and_the_length_of_the_study():
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0
    assert Protocol().trials == 490 + 4500 + 490
