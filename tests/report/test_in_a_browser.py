"""Pages in Chromium, as on a phone and on a desktop, with no network."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from experiment.page import chromium
from studies import PLAIN, flanker_trials

import pixeldrift as pxd

pytestmark = pytest.mark.browser

_STICKING_OUT = """() => [...document.querySelectorAll('body *:not(.scrolls *, svg *)')]
  .filter(own => own.getBoundingClientRect().right > innerWidth
    || (own.matches('p, pre') && own.scrollWidth > own.clientWidth))
  .map(own => own.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_context(offline=True).new_page()


@pytest.fixture(scope="module")
def folders(saved, tmp_path_factory):
    """Of a fit, of a cohort that has a caution and a long name, and of an analysis."""
    folder, table = tmp_path_factory.mktemp("pages"), flanker_trials({"a" * 50: 0.3, "bo": 0.2}, 100)
    cohort = pxd.fit(table.assign(response=table["flanker"]), pooling="none", out=folder / "cohort", **PLAIN)
    pxd.evaluate(cohort, folder / "evaluation", by="flanker")
    return [saved.path, folder / "cohort", folder / "evaluation"]


@pytest.mark.parametrize("width", [390, 1400])
def test_nothing_overflows_and_nothing_is_inaccessible(tab, folders, width):
    tab.set_viewport_size({"width": width, "height": 800})
    for folder in folders:
        tab.goto((folder / "report.html").as_uri() + "#person-1")
        tab.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
        assert tab.evaluate(_STICKING_OUT) == []
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate("[...document.images].every(own => own.naturalWidth > 0)")
        found = Axe().run(tab).response["violations"]
        assert [own["id"] for own in found if own["impact"] in ("serious", "critical")] == []


def test_people_can_be_sorted_and_looked_up(tab, saved):
    tab.goto((saved.path / "report.html").as_uri())
    table = tab.locator("table[data-file='people.csv']")
    for order in (["007", "ann", "bo"], ["bo", "ann", "007"]):
        table.get_by_role("button", name="t0").click()
        assert table.locator("a").all_inner_texts() == order
    assert tab.locator(".person:visible").count() == 0
    table.get_by_role("link", name="ann").click()
    assert tab.locator(".person:visible h4").all_inner_texts() == ["ann"]
    assert tab.locator(".person:visible svg").is_visible()


def test_on_paper_folded_parts_are_open_and_tables_fit(tab, saved):
    tab.set_viewport_size({"width": 700, "height": 1000})
    tab.goto((saved.path / "report.html").as_uri())
    tab.emulate_media(media="print")
    boxes = tab.evaluate(
        "[...document.querySelectorAll('details table')].map(own => own.getBoundingClientRect().right)"
    )
    assert tab.evaluate("document.querySelector('table[data-file=\"settings.csv\"]').checkVisibility()")
    tab.emulate_media(media="screen")
    assert 0 < min(boxes) <= max(boxes) <= 700
