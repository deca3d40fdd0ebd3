"""The page in headless Chromium, against the real command, with real key presses."""

import numpy as np
import pytest
from experiment.page import BRIEF, HEIGHT, LEFT, RIGHT, WIDTH, Participant
from experiment.rig import Served, in_thread, rebuild, write_study

import pixeldrift as pxd

pytestmark = pytest.mark.browser


def arrive(person, link, **seat):
    person.consents(link)
    person.sits_down(**seat)


def assert_drawn_as_exported(frames, row):
    """Turns pixels back into degrees, from the screen's size and distance alone."""
    drawn = np.array(frames)
    place = (drawn[..., 0] - 1j * drawn[..., 1]) * row["screen_width_cm"] / WIDTH
    degrees = np.degrees(np.arctan(abs(place) / row["distance_cm"])) * place / abs(place) - 6 * np.exp(1j * np.pi / 4)
    appeared = np.flatnonzero(~np.isnan(np.array(row["frame_times_ms"].split(), float)))
    assert np.stack([degrees.real, degrees.imag], -1) == pytest.approx(rebuild(row)[appeared], abs=1e-4)
    assert 2 * drawn[0, 0, 2] * row["screen_width_cm"] / WIDTH == pytest.approx(np.radians(0.06) * row["distance_cm"])


def test_a_whole_study_survives_a_reload_and_a_killed_server(person, tmp_path):
    design = {"protocol.test_coherences": [0.5, 0.9], "protocol.test_block_trials": 1, "protocol.training_days": 1}
    design |= {"protocol.blocks_per_day": 1, "protocol.training_block_trials": 5, "recruitment.participants": 1}
    design |= {"days.one_sitting_a_day": False, "days.shortest_gap_hours": 0}
    write_study(tmp_path, BRIEF | design | {"recruitment.completion_codes": ["ONE", "TWO", "THREE"]})
    page, keys, drawn = person.page, [], []

    def answer(*pressed):
        for key in pressed:
            drawn.append(person.answers(key))
            keys.append(key)

    with Served(tmp_path) as server:
        arrive(person, server.links["p001"])
        person.starts()
        answer(LEFT)
        person.starts("break")
        answer(RIGHT)
        assert "day 1: ONE" in person.sees("instructions")

        person.sits_down()
        person.starts()
        answer(LEFT)
        person.watches("options")
        page.reload()
        person.sits_down()
        person.starts()
        person.watches("options")
        server.kill()
        answer(RIGHT)
        page.wait_for_selector("#offline:visible")
        person.sees("trials")
        server.start()
        assert "2 of 5 trials" in person.starts("paused")
        person.watches("options")
        page.route("**/api/answer", lambda route: route.abort())
        answer(LEFT)
        page.wait_for_selector("#offline:visible")
        page.goto("about:blank")  # the answer now exists only in the browser's storage
        page.unroute("**/api/answer")
        page.goto(server.links["p001"])
        person.sits_down()
        person.starts()
        answer(RIGHT, LEFT)

        person.sits_down()
        assert "not told" in person.starts()
        answer(RIGHT)
        person.starts("break")
        answer(LEFT)
        last_words, colours = person.sees("finished"), page.evaluate("seen.colours")
    assert server.log == ""

    table = pxd.experiment_export(tmp_path, frame_times=True)
    assert table["trial"].tolist() == [1, 2, 3, 4, 4, 5, 6, 7, 8, 9]
    assert table["interruption"].dropna().to_dict() == {3: "reload"}
    assert table["dot_seed"].is_unique
    done = table[table["interrupted"] == 0]
    assert done["response"].tolist() == ["expansion" if key == LEFT else "contraction" for key in keys]
    assert done["feedback"].tolist() == [1, 1, 1, 1, 0, 1, 1, 0, 0]
    training = done[done["phase"] == "training"]
    outcomes = training["correct"].tolist()
    assert training["coherence"].tolist() == [float(pxd.Staircase().replay(outcomes[:n]).level) for n in range(5)]
    assert colours == ["#12a63a" if correct else "#d62222" for correct in outcomes[3:]]
    assert "day 3: THREE" in last_words
    assert (f"in training: {sum(outcomes)}." in last_words) == any(outcomes)
    assert (done["rt"] - done["rt_offset"]).tolist() == pytest.approx((done["shown_ms"] / 1000).tolist(), abs=3e-4)
    assert done["screen_width_cm"].tolist() == pytest.approx([53.13] * 9)
    assert set(done["time_zone"]) == {"Asia/Tokyo"}
    for frames, (_, row) in zip(drawn, done.iterrows(), strict=True):
        assert_drawn_as_exported(frames, row)


def test_interruptions_are_flagged_and_a_second_tab_takes_over(person, start, tmp_path):
    engine, tokens = start(BRIEF | {"protocol.test_block_trials": 9})
    page, context = person.page, person.page.context
    devtools = context.new_cdp_session(page)
    zoomed = {"width": WIDTH * 4 // 5, "height": HEIGHT * 4 // 5, "deviceScaleFactor": 1.25, "mobile": False}
    zoomed |= {"screenWidth": WIDTH, "screenHeight": HEIGHT}
    with in_thread(engine) as port:
        arrive(person, link := f"http://127.0.0.1:{port}/#{tokens[0]}")
        person.starts()
        for interrupt, words in [
            (lambda: page.evaluate("dispatchEvent(new Event('blur'))"), "focus"),  # headless windows never lose it
            (lambda: page.evaluate("document.exitFullscreen()"), "full screen"),
            (lambda: devtools.send("Emulation.setDeviceMetricsOverride", zoomed), "zoom"),
        ]:
            person.watches("options")
            interrupt()
            assert words in person.starts("paused")
        frames = person.answers(LEFT)
        person.watches("options")

        second = Participant.in_context(context)
        second.page.goto(link)
        second.sits_down()
        second.starts()
        second.answers(RIGHT)
        second.watches("options")
        person.answers(LEFT)
        person.sees("paused")
        page.close()
        second.page.close()
    table = pxd.experiment_export(tmp_path, frame_times=True)
    assert table["interruption"].fillna("").tolist()[:6] == ["focus", "fullscreen", "zoom", "", "reload", ""]
    assert table["response"].dropna().tolist() == ["expansion", "contraction"]
    assert table.loc[3, ["pixel_ratio", "resumed_after"]].tolist() == [1.25, "zoom"]
    assert_drawn_as_exported(frames, table.loc[3])


@pytest.mark.parametrize("respond", ["after", "anytime"])
def test_presses_during_the_dots_are_early_or_are_the_answer(person, start, tmp_path, respond):
    rules = {"trial.respond": respond, "trial.task": "dots", "trial.keys": ["f", "j"], "trial.fixation_ms": 900}
    codes = {"recruitment.completion_codes": ["ONE", "TWO", "THREE", "FOUR"]}
    rules |= {"conditions": '[{name = "long", duration_ms = 1500, lifetime_ms = 200}]'}
    engine, tokens = start(BRIEF | rules | {"protocol.test_coherences": [0.5], "protocol.test_block_trials": 1} | codes)
    with in_thread(engine) as port:
        arrive(person, f"http://127.0.0.1:{port}/#{tokens[0]}")
        person.starts()
        person.watches("fixation")
        person.page.keyboard.press("f")
        person.page.wait_for_function("() => seen.frames.length > 3")
        person.watches("dots")
        person.page.keyboard.press("Shift+J")
        if respond == "after":
            person.answers("f")
        assert "Day 1 of 4 is done" in person.sees("waiting")
        engine.clock.sleep(10 * 86400)
        person.page.reload()
        assert "day 1: ONE" in person.sees("lapsed")
    row = pxd.experiment_export(tmp_path).iloc[0]
    assert row["early_response"] == "left"
    assert -1.5 < row["early_rt"] < 0
    if respond == "after":
        assert (row["response"], row["early_presses"]) == ("left", 2)
        assert row["rt"] > 1.49 > row["rt_offset"] > 0
    else:
        assert (row["response"], row["early_presses"]) == ("right", 1)
        assert 0 < row["rt"] < row["shown_ms"] / 1000 < 1.45
        assert row["rt_offset"] == pytest.approx(row["rt"] - 1.5, abs=2e-4)


def test_text_stays_text_and_a_small_screen_is_refused(person, start, tmp_path):
    markup = "<img src=x onerror=alert(1)> & <b>bold</b>"
    engine, _ = start({"text.consent": markup, "recruitment.open_places": 1})
    with in_thread(engine) as port:
        person.page.goto(f"http://127.0.0.1:{port}/?join={engine.store.join_token()}&PROLIFIC_PID=abc123")
        assert markup in person.clicks("consent", "decline")
        person.clicks("declined", "read_again")
        assert "abc123" not in pxd.experiment_status(tmp_path).to_csv()
        person.clicks("consent", "agree")
        person.clicks("keep-code", "continue")
        person.sits_down(inches=10)
        assert "Sit at most 48 cm away" in person.clicks("misfit", "measure_again")
        person.enters("diagonal", 8, "inches")
        person.clicks("check", "card_matches")
        person.enters("distance", 40)
        assert "too small for the study" in person.sees("misfit")
    assert pxd.experiment_status(tmp_path)["external_id"].dropna().tolist() == ["abc123"]
