from contextlib import ExitStack
from dataclasses import replace
from random import Random

import pytest
from experiment.page import HEIGHT, WIDTH, Participant, chromium
from experiment.rig import SHORT, RunningClock, write_study

from pixeldrift.experiment import folder
from pixeldrift.experiment.running.enrolment import everyone
from pixeldrift.experiment.simulation import Clock


@pytest.fixture
def start(tmp_path, request):
    """Starts a short study in `tmp_path`, or restarts it, and gives its engine and its participants' tokens."""
    clock, random = RunningClock(Clock().now) if request.node.get_closest_marker("browser") else Clock(), Random(0)
    with ExitStack() as stack:

        def begin(changes=()):
            stack.close()
            engine = stack.enter_context(folder.running(write_study(tmp_path, SHORT | dict(changes))))
            return replace(engine, clock=clock, random=random), [
                one["token"] for one in everyone(engine.store).values()
            ]

        yield begin


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def newcomer(browser):
    """Makes a participant with a browser of their own, from Playwright's options for one."""
    size, people = {"width": WIDTH, "height": HEIGHT}, []
    with ExitStack() as stack:

        def make(**options):
            usual = {"viewport": size, "screen": size, "timezone_id": "Asia/Tokyo"}
            people.append(Participant.in_context(stack.enter_context(browser.new_context(**usual | options))))
            return people[-1]

        yield make
    assert not [error for person in people for error in person.errors]


@pytest.fixture
def person(newcomer):
    return newcomer()
