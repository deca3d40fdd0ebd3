"""A participant at the page. Set PIXELDRIFT_SCREENSHOTS to a folder to keep a picture of each screen."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from experiment.rig import NO_PRACTICE
from playwright.sync_api import sync_playwright

from pixeldrift.experiment import folder

WIDTH, HEIGHT = 1280, 720
LEFT, RIGHT = "ArrowLeft", "ArrowRight"

# A busy test machine drops frames, which must not interrupt these trials.
BRIEF = NO_PRACTICE | {"trial.most_dropped_share": 1, "display.lowest_refresh_hz": 15, "days.shortest_break_s": 0.1}
BRIEF |= {"trial.fixation_ms": 40, "trial.feedback_ms": 20, "trial.gap_ms": 0}
BRIEF |= {"conditions": '[{name = "brief", duration_ms = 150, lifetime_ms = 150}]'}

# Notes what the canvas draws: the dots of each frame of the present trial, and the words or colour that follow them.
SPY = """
window.seen = { movies: [], frames: [], now: "" };
const pen = CanvasRenderingContext2D.prototype;
function spy(name, note) {
  const original = pen[name];
  pen[name] = function (...values) { note.apply(this, values); return original.apply(this, values); };
}
spy("fillRect", (x, y, width, height) => {
  if (width > 500) { seen.was = seen.now; seen.now = "blank"; }
  else if (width > height) { if (seen.was === "blank") seen.frames = []; seen.now = "fixation"; }
});
spy("arc", (x, y, radius) => {
  if (!seen.frames.length) seen.movies.push(seen.frames);
  if (seen.now !== "dots") seen.frames.push([]);
  seen.now = "dots";
  seen.frames.at(-1).push([x, y, radius]);
});
spy("fillText", () => (seen.now = "options"));
spy("stroke", function () { seen.now = "feedback"; (seen.colours ??= []).push(this.fillStyle); });
"""


def program(*names):
    """Its path. Without it the test is skipped, except in CI, which installs every one."""
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")
    return path


@contextmanager
def chromium():
    """It can reach only this computer."""
    path = program("chromium", "chromium-browser", "google-chrome")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-proxy-server"]
    offline.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *offline])


class Participant:
    """`page` is Playwright's, or has the same methods. A button is known by its entry in [words]."""

    def __init__(self, page):
        self.page, self.errors = page, []

    @classmethod
    def in_context(cls, context):
        person = cls(context.new_page())
        person.page.add_init_script(SPY)
        person.page.on("pageerror", lambda error: person.errors.append(error))
        return person

    def sees(self, screen, part=""):
        """Waits for a screen, or for a part of it, and returns its text."""
        self.page.wait_for_function(f"() => document.querySelector('body[data-screen={screen}] {part}')")
        self.picture(screen)
        return self.page.evaluate("() => document.querySelector('main').innerText")

    def watches(self, drawing):
        self.page.wait_for_function(f"() => seen.now === '{drawing}'")
        self.picture(drawing)

    def picture(self, name):
        place = os.environ.get("PIXELDRIFT_SCREENSHOTS")
        if place and not (path := Path(place) / f"{name}.png").exists():
            self.page.screenshot(path=path)

    def clicks(self, screen, button):
        text = self.sees(screen)
        self.page.click(f"button[name={button}]")
        return text

    def enters(self, screen, text, unit=None):
        self.sees(screen)
        if unit:
            self.page.click(f"input[value={unit}]")
        self.page.fill("input", str(text))
        self.page.keyboard.press("Enter")

    def is_warned(self, screen):
        text = self.sees(screen, ".alert:not(:empty)")
        self.picture(f"{screen}-warning")
        return text

    def consents(self, link):
        self.page.goto(link)
        return self.clicks("consent", "agree")

    def chooses_diagonal(self):
        """Returns the instructions."""
        text = self.clicks("instructions", "to_full_screen")
        self.page.wait_for_function("() => document.querySelector('input')")
        if self.page.evaluate("() => document.body.dataset.screen") == "card":
            self.clicks("card", "use_diagonal")
        return text

    def sits_down(self, inches=24, distance=57):
        text = self.chooses_diagonal()
        self.enters("diagonal", inches, "inches")
        self.clicks("check", "card_matches")
        self.enters("distance", distance)
        return text

    def starts(self, screen="start"):
        text = self.sees(screen, "#go")
        self.page.evaluate("() => document.querySelector('#go').removeAttribute('id')")  # to tell it from the next
        self.page.keyboard.press("Space")
        return text

    def awaits_answer(self):
        """Returns the dots that were drawn: for each frame, x and y from the centre and the radius, in pixels."""
        self.watches("options")
        # The options are drawn one refresh before the dots are gone.
        return self.page.evaluate(
            "async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); return seen.frames; }"
        )

    def answers(self, key):
        frames = self.awaits_answer()
        self.page.keyboard.press(key)
        return frames

    def scores(self, study, correct=True, pilot=False):
        """Answers a flow trial rightly or wrongly. Only the study's database knows which key that is."""
        self.awaits_answer()
        with folder.opened(study, pilot) as store:
            target = store.row("SELECT target FROM trials ORDER BY sent DESC")["target"]
        self.page.keyboard.press(LEFT if (target == "expansion") == correct else RIGHT)

    def follows_example(self, words, key):
        self.page.wait_for_function(f"() => document.querySelector('main').innerText.includes('These dots {words}')")
        text = self.sees("example")
        self.page.keyboard.press(key)
        return text
