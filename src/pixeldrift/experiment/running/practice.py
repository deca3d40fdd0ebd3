"""The easy trials before the first test. They are stored with the others, as trial 0."""

from typing import NamedTuple

from pixeldrift.experiment.database.store import Row, Store
from pixeldrift.experiment.design.settings import Practice

PRACTICE = "practice"
"""Their `phase`."""


class Practised(NamedTuple):
    """How far someone's practice has come.

    Attributes:
        streak: Correct responses since the last error.
    """

    trials: int
    streak: int
    passed: bool
    over: bool


def practised(store: Store, rules: Practice, person: Row) -> Practised:
    query = "SELECT correct FROM trials WHERE participant = ? AND trial = 0 AND response IS NOT NULL ORDER BY attempt"
    answers, streak = store.rows(query, person["id"]), 0
    for answer in answers:
        streak = streak + 1 if answer["correct"] else 0
    passed = streak >= rules.correct_in_a_row
    return Practised(len(answers), streak, passed, passed or len(answers) >= rules.most_trials)
