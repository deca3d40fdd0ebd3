"""What real participants do to the page, in Chromium: slips, other devices, other languages and long absences."""

import json
import re
import shutil
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from experiment.hosting import MANUAL, free_port, nginx, recruiting_site
from experiment.page import BRIEF, HEIGHT, LEFT, RIGHT, WIDTH
from experiment.rig import FIXTURES, RunningClock, Served, in_thread, sit, write_study

import pixeldrift as pxd
from pixeldrift.experiment import folder
from pixeldrift.experiment.design.reading import as_settings

pytestmark = pytest.mark.browser

CARD_CM = 8.56
A_DAY_PASSES = "() => { const now = Date.now; Date.now = () => now() + 86400e3; }"


class Study:
    def __init__(self, engine, tokens, port):
        self.engine, self.tokens, self.address = engine, tokens, f"http://127.0.0.1:{port}/"
        self.link = f"{self.address}#{tokens[0]}"
        self.shared = f"{self.address}?join={engine.store.join_token()}&PROLIFIC_PID="


@pytest.fixture
def serve(start):
    with ExitStack() as stack:

        def begin(changes=()):
            engine, tokens = start(BRIEF | {"recruitment.open_places": 2} | dict(changes))
            return Study(engine, tokens, stack.enter_context(in_thread(engine)))

        yield begin


def card_px(person):
    return person.page.locator(".card").bounding_box()["width"]


def true_card_px(diagonal_cm):
    return CARD_CM * np.hypot(WIDTH, HEIGHT) / diagonal_cm


def test_centimetres_are_not_taken_for_inches(person, serve):
    person.consents(serve().link)
    person.chooses_diagonal()
    person.enters("diagonal", 39.6)
    assert "choose cm or inches" in person.is_warned("diagonal")
    person.enters("diagonal", 39.6, "inches")
    assert "40 inches (101 cm)" in person.is_warned("check")
    assert card_px(person) == pytest.approx(true_card_px(39.6) / 2.54, abs=0.1)
    person.clicks("check", "measure_again")
    person.enters("diagonal", 39.6, "cm")
    assert "television" not in person.sees("check")
    assert card_px(person) == pytest.approx(true_card_px(39.6), abs=0.1)


def test_a_decimal_comma_is_read_and_errors_name_the_unit(person, serve):
    person.consents(serve().link)
    person.chooses_diagonal()
    for text, unit, words in [("156", "inches", "8 to 86 inches"), ("big", "cm", "20 to 220 cm")]:
        person.enters("diagonal", text, unit)
        assert words in person.is_warned("diagonal")
    person.enters("diagonal", "15,6", "inches")
    person.sees("check")
    assert card_px(person) == pytest.approx(true_card_px(15.6 * 2.54), abs=0.1)
    person.clicks("check", "card_matches")
    person.enters("distance", 22)
    assert "40 to 90 cm" in person.is_warned("distance")
    person.enters("distance", "22,5", "inches")
    assert "Stay 57 cm" in person.sees("start")


def test_the_card_is_measured_at_each_sitting_even_in_a_tab_left_open(person, serve, tmp_path):
    study, page = serve({"protocol.test_block_trials": 3}), person.page

    def measures(percent):
        person.clicks("instructions", "to_full_screen")
        person.clicks("card", "card_matches")
        assert "Please measure first" in person.is_warned("card")
        page.fill("input", percent)
        page.keyboard.press("ArrowRight")
        person.picture("card-measured")
        width = CARD_CM * WIDTH / card_px(person)
        person.clicks("card", "card_matches")
        person.enters("distance", 50)
        return width

    person.consents(study.link)
    measures("19.98")
    person.sees("start", "#go")
    page.evaluate(A_DAY_PASSES)  # between runs
    person.starts()
    first = measures("21.98")
    person.starts()
    person.awaits_answer()
    page.evaluate(A_DAY_PASSES)  # within a trial
    page.keyboard.press(LEFT)
    second = measures("23.98")
    assert "away" in person.starts("paused")
    person.awaits_answer()
    table = pxd.experiment_export(tmp_path)
    assert table["interruption"].tolist() == ["away", "unanswered"]
    assert table["screen_width_cm"].tolist() == pytest.approx([first, second], abs=0.02)


def test_a_day_that_ended_in_another_window_needs_a_new_measurement(person, serve):
    study = serve()
    person.consents(study.link)
    person.sits_down()
    person.sees("start", "#go")
    sit(study.engine, study.tokens[0], 4)
    study.engine.clock.sleep(86400)
    person.starts()
    assert "Day 2 of 4" in person.sees("instructions")


def test_a_phone_is_told_before_consent_and_takes_nothing(newcomer, serve, tmp_path):
    study, size = serve(), {"width": 390, "height": 844}
    phone = newcomer(viewport=size, screen=size, is_mobile=True, has_touch=True)
    for link in (study.link, study.shared + "ann"):
        phone.page.goto(link)
        assert "cannot be done on a phone" in phone.sees("device")
        assert not phone.page.locator("button").count()
    assert pxd.experiment_status(tmp_path)[["external_id", "group", "consented_utc"]].isna().all(axis=None)
    phone.page.keyboard.press("Space")  # a computer with a touch screen, after all
    phone.sees("consent")


def test_an_id_goes_on_in_another_browser_and_after_an_answer_needs_its_code(newcomer, serve):
    study, (first, second, third) = serve(), (newcomer() for _ in range(3))
    for person in (first, second):
        person.consents(study.shared + "ann")
        code = re.search(r"\w{4}-\w{4}-\w{4}", person.clicks("keep-code", "continue"))[0]
    assert code in second.sees("instructions")
    sit(study.engine, second.page.url.partition("#")[2], 1)

    third.page.goto(study.shared + "ann")
    third.enters("way-back", "0123-4567-89AB")
    assert "not your return code" in third.is_warned("way-back")
    assert "#" not in third.page.url
    third.enters("way-back", f" {code.replace('0', 'O')} ")
    assert "1 of 2 trials" in third.sees("instructions")
    assert third.page.url == second.page.url
    first.page.goto(study.shared + "ann")
    first.sees("way-back")


def test_the_next_in_a_crowd_waits_and_then_goes_on(person, serve):
    study = serve({"recruitment.places_per_address": 1})
    study.engine.clock.sleep(1000)
    person.consents(study.shared + "ann")
    person.sees("keep-code")
    study.engine.clock.sleep(-1000)  # so that the wait cannot run out by itself
    person.consents(study.shared + "bob")
    person.sees("crowded")
    study.engine.clock.sleep(1010)
    person.sees("keep-code")


def test_examples_and_easy_practice_come_before_the_first_test(person, serve, tmp_path):
    study = serve({"practice.examples": True, "practice.correct_in_a_row": 2, "practice.most_trials": 9})
    person.consents(study.link)
    person.sits_down()
    person.starts("examples")
    assert "Press ←" in person.follows_example("move outwards", LEFT)
    assert "Press →" in person.follows_example("move inwards", RIGHT)
    person.sees("practice")
    movies = person.page.evaluate("seen.movies")
    assert [spreading(movies[0]) > 0, spreading(movies[-1]) < 0] == [True, True]

    assert "2 in a row" in person.starts("practice")
    for correct in (True, False, True, True):
        person.scores(tmp_path, correct)
    assert "practice is over" in person.starts()
    person.awaits_answer()
    table = pxd.experiment_export(tmp_path)
    assert table[["phase", "practice", "trial"]].to_numpy().tolist() == [["practice", 1, 0]] * 4 + [["pre", 0, 1]]
    assert table["coherence"].tolist()[:4] == [1] * 4


def spreading(frames):
    """The usual change, from one frame to the next, in a dot's distance from the middle of all of them."""
    places = np.array(frames)[..., :2]
    return np.median(np.diff(np.linalg.norm(places - places.mean((0, 1)), axis=-1), axis=0))


def test_a_study_in_cyrillic_shows_no_english_and_takes_letter_keys(person, serve, tmp_path):
    def cyrillic(text):
        return re.sub(r"(\{\w+\})|[A-Za-z]", lambda found: found[1] or chr(975 + ord(found[0].lower())), text)

    defaults = as_settings({}, "")
    changes = {f"words.{word}": cyrillic(text) for word, text in defaults.words.items()}
    changes |= {f"text.{name}": cyrillic(text) for name, text in defaults.text} | {"text.language": "ru"}
    study = serve(changes | {"trial.keys": ["f", "j"], "protocol.test_coherences": [0.5]})
    devtools = person.page.context.new_cdp_session(person.page)
    person.page.add_init_script(
        "window.read = []; new MutationObserver(() => read.push(document.title, document.body?.innerText))"
        ".observe(document, { childList: true, subtree: true })"
    )
    person.consents(study.link)
    person.sits_down()
    person.starts()
    for key, code in [("\u043e", "KeyJ"), ("\u0430", "KeyF")]:
        person.awaits_answer()
        devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})
    person.sees("waiting")
    assert set(re.findall("[A-Za-z]+", " ".join(person.page.evaluate("read.filter(Boolean)")))) == {"F", "J"}
    assert pxd.experiment_export(tmp_path)["response"].tolist() == ["contraction", "expansion"]


def test_the_consent_forms_line_breaks_are_kept(person, serve):
    form = "Questions go to:\nDr Lee\nRoom 12\n\nThank you."
    assert form in person.consents(serve({"text.consent": form}).link)


def test_a_damaged_link_gets_a_plain_sentence(person, serve):
    study, page = serve(), person.page
    for link in (study.link.replace("#", "%23"), study.address + "api/state"):
        page.goto(link)
        assert "Check that you copied all of it" in page.inner_text("main")
        assert page.evaluate("getComputedStyle(document.body).display") == "grid"
        person.picture("damaged")
    for link, words in [
        (study.link[:-1], "copied all of it"),
        (study.shared + "{{%PROLIFIC_PID%}}", "lacks your ID"),
        (study.shared + "a b", "lacks your ID"),
        (study.shared.replace("join=", "join=é") + "ann", "copied all of it"),
    ]:
        page.goto(link)
        assert words in person.sees("error")
    page.goto(study.link + ").")
    person.sees("consent")


def test_blocked_storage_gets_a_plain_sentence_and_stops_no_one(person, serve, tmp_path):
    person.page.add_init_script(
        "Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('No', 'SecurityError'); } })"
    )
    person.page.goto(serve().shared + "ann")
    assert "allow cookies and site data" in person.clicks("storage", "continue")
    person.clicks("consent", "agree")
    person.clicks("keep-code", "continue")
    person.sits_down()
    person.starts()
    person.answers(LEFT)
    person.awaits_answer()
    assert pxd.experiment_export(tmp_path)["response"][0] == "expansion"


def test_a_hung_server_a_reload_and_a_break_each_say_where_things_stand(person, serve, tmp_path):
    study, page, held = serve({"days.shortest_break_s": 600}), person.page, []
    person.consents(study.link)
    person.sits_down()
    person.starts()
    page.route("**/api/answer", lambda route: held.append(route), times=1)
    person.answers(LEFT)
    page.wait_for_selector("#offline:visible", timeout=12_000)  # sooner than the request is given up
    person.picture("offline")
    held[0].continue_()
    assert "1 of 2 trials" in person.sees("paused")
    page.reload()
    assert "Block 1 of 2: 1 of 2 trials are done" in person.sits_down()
    person.starts()
    person.answers(LEFT)
    first = re.search(r"You can go on in \d+ s", person.sees("break"))[0]
    page.wait_for_function("(text) => !document.body.innerText.includes(text)", arg=first)
    assert page.locator("progress").evaluate("(bar) => bar.position") == 0.5
    assert pxd.experiment_export(tmp_path)["resumed_after"].fillna("").tolist() == ["", "reload"]


def test_someone_half_way_through_in_format_1_goes_on_from_the_old_pages_storage(newcomer, tmp_path):
    study = shutil.copytree(FIXTURES / "study-format-1-shared-link", tmp_path / "study")
    stored = json.loads((study / "local-storage.json").read_text(encoding="utf-8"))
    with folder.running(study) as engine:
        clock = RunningClock(engine.store.value("SELECT max(sent) FROM trials") + 3600)
        with in_thread(replace(engine, clock=clock)) as port:
            origin = {"origin": f"http://127.0.0.1:{port}"}
            origin["localStorage"] = [{"name": name, "value": value} for name, value in stored.items()]
            person = newcomer(storage_state={"cookies": [], "origins": [origin]})
            person.page.goto(f"{origin['origin']}/?join={engine.store.join_token()}&PROLIFIC_PID=halfway")
            assert "3 of 4 trials" in person.sits_down()  # the third was still in the browser
            person.starts()
            person.answers(RIGHT)
            assert "day 1: ONE" in person.sees("waiting")
    own = pxd.experiment_export(study).query("participant == 'p002' and interrupted == 0")
    assert own["response"].tolist() == ["expansion", "contraction"] * 2


def test_a_prolific_study_behind_the_manuals_proxy(newcomer, tmp_path):
    """The parameters and the completion address are those of Prolific's docs. Its host is replaced by a stand-in."""
    port, person = free_port(), newcomer(ignore_https_errors=True)
    page, address = person.page, f"https://127.0.0.1:{port}/motion"
    design = {"protocol.test_coherences": [0.5], "protocol.test_block_trials": 1, "protocol.training_days": 0}
    rules = {"participants": 0, "open_places": 9, "places_per_address": 1, "redirect_after_s": 0.5}

    def link(day, who="5f"):
        whole = server.links["Shared link"] + "&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
        values = {"PROLIFIC_PID": who * 12, "STUDY_ID": f"6{day}" * 12, "SESSION_ID": f"7{day}" * 12}
        return re.sub(r"\{\{%(\w+)%\}\}", lambda found: values[found[1]], whole)

    with recruiting_site() as (site, asked):
        path = re.search(r'completion_url = "https://app\.prolific\.com(\S+)"', MANUAL)[1]
        rules |= {"completion_url": site + path, "completion_codes": ["C1DAY&1", "C1DAY2"]}
        write_study(tmp_path, BRIEF | design | {f"recruitment.{name}": value for name, value in rules.items()})
        with Served(tmp_path, "--url", address) as server, nginx(tmp_path / "nginx", port, server.port):
            person.consents(link(1))
            person.clicks("keep-code", "continue")
            own = page.url
            person.sits_down()
            person.starts()
            person.answers(LEFT)
            page.wait_for_url(f"{site}/**")
            assert asked == ["/submissions/complete?cc=C1DAY%261"]

            page.goto(f"{address}/a/damaged/link")
            assert page.evaluate("getComputedStyle(document.body).display") == "grid"
            page.evaluate("localStorage.clear()")  # as Safari does after a week
            page.goto(link(2))
            assert "day 1: C1DAY&1" in person.sees("waiting")
            person.picture("waiting-with-link")
            assert page.get_attribute("main a", "href") == site + asked[0]
            assert page.url == own
            assert own.startswith(f"{address}/#")
            [cookie] = page.context.cookies()
            assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/motion/api", True, True)

            person.consents(link(1, "4e"))
            person.sees("crowded")  # the proxy has passed on the address, which has had its one place
    assert server.log == ""
    assert pxd.experiment_status(tmp_path)[["external_id", "trials"]].to_numpy().tolist() == [["5f" * 12, 1]]
