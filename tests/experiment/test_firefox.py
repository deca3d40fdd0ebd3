from dataclasses import replace

import pytest
from experiment.firefox import firefox
from experiment.page import BRIEF, LEFT, RIGHT, WIDTH, Participant
from experiment.rig import RunningClock, in_thread, write_study

import pixeldrift as pxd
from pixeldrift.experiment import folder
from pixeldrift.experiment.running.enrolment import everyone

pytestmark = pytest.mark.browser


def test_a_whole_pilot_in_firefox_shows_each_days_code(tmp_path):
    design = {"practice.examples": True, "practice.most_trials": 40, "protocol.test_coherences": [0.5]}
    write_study(tmp_path, BRIEF | design | {"recruitment.completion_codes": [f"DAY{day}" for day in range(1, 12)]})
    clock = RunningClock(1e9)

    def block(screen, trials):
        person.starts(screen)
        for _ in range(trials):
            person.scores(tmp_path, pilot=True)

    def comes_back(code):
        assert code in person.sees("waiting")
        clock.sleep(86400)
        page.goto(link)
        person.sits_down()

    with (
        folder.running(tmp_path, pilot=True) as engine,
        in_thread(replace(engine, clock=clock)) as port,
        firefox(tmp_path / "profile") as page,
    ):
        person, link = Participant(page), f"http://127.0.0.1:{port}/#{everyone(engine.store)['p001']['token']}"
        assert "Pilot: " in person.consents(link)
        person.sits_down()
        person.starts("examples")
        person.follows_example("move outwards", LEFT)
        person.follows_example("move inwards", RIGHT)
        block("practice", 3)
        block("start", 3)
        comes_back("day 1: DAY1")
        block("start", 6)
        block("break", 6)
        comes_back("day 2: DAY2")
        block("start", 3)
        assert "day 3: DAY11" in person.sees("finished")
    table = pxd.experiment_export(tmp_path, pilot=True)
    assert table["phase"].tolist() == ["practice"] * 3 + ["pre"] * 3 + ["training"] * 12 + ["post"] * 3
    assert table["correct"].tolist() == [1] * 21
    assert (table["rt_offset"] > 0).all()
    assert table["browser"].str.contains("Firefox").all()
    assert set(table["width_px"]) == {WIDTH}
