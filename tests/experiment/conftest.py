from contextlib import ExitStack
from dataclasses import replace
from random import Random

import pytest
from experiment.page import HEIGHT, WIDTH, Participant, chromium
from experiment.rig import SHORT, write_study

from pixeldrift.experiment import folder
from pixeldrift.experiment.running.enrolment import everyone
from pixeldrift.experiment.simulation import Clock


@pytest.fixture
def start(tmp_path):
    """Starts a short study in `tmp_path`, or restarts it, and gives its engine and its participants' tokens."""
    clock, random = Clock(), Random(0)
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
def context(browser):
    size = {"width": WIDTH, "height": HEIGHT}
    with browser.new_context(viewport=size, screen=size, timezone_id="Asia/Tokyo") as made:
        yield made


@pytest.fixture
def person(context):
    made = Participant(context)
    yield made
    assert not made.errors
