"""The page's player, in Chromium, with the refreshes of other displays simulated."""

import numpy as np
import pytest
from experiment.rig import in_thread

pytestmark = pytest.mark.browser

_PLAY = """async ([hz, movieHz, frames, stall]) => {
  const { measureRefresh, play } = await import("./stimulus/timing.js");
  let refresh = 0;
  const time = (count) => Math.floor(1234.5 + (count * 1000) / hz);  // whole milliseconds, as Safari gives
  const refreshMs = await measureRefresh(async () => time(++refresh));
  const first = refresh + 1, drawn = [], shown = {};
  const nextFrame = async () => time((refresh += refresh === first + 2 ? 1 + stall : 1));
  await play({ frames, periodMs: 1000 / movieHz, draw: (frame) => drawn.push(frame) }, { refreshMs, nextFrame }, shown);
  const { onset, times } = shown;
  return { refreshMs, drawn, times, late: onset - time(first), end: time(refresh + 1) - onset };
}"""


def test_speed_and_duration_hold_on_simulated_displays_from_30_to_240_hz(person, start):
    engine, _ = start()
    with in_thread(engine) as port:
        person.page.goto(f"http://127.0.0.1:{port}/")
        for hz in [29.97, 30, 50, 59.94, 60, 75, 90, 100, 120, 144, 165, 240]:
            for condition in engine.settings.conditions:
                field = engine.settings.field(condition.name, engine.settings.update_hz(hz))
                played = person.page.evaluate(_PLAY, [hz, field.update_hz, field.frames, 0])
                assert field.update_hz == (60 if hz > 59 else round(hz))
                assert 1000 / played["refreshMs"] == pytest.approx(hz, rel=0.005)
                assert (played["drawn"], played["late"]) == (list(range(field.frames)), 0)
                slack = 500 / hz + 1.5  # half a refresh, and the clock's rounding
                assert played["times"] == pytest.approx(np.arange(field.frames) * 1000 / field.update_hz, abs=slack)
                assert played["end"] == pytest.approx(condition.duration_ms, abs=slack)
        stalled = person.page.evaluate(_PLAY, [60, 60, 30, 4])
    assert stalled["times"].count(None) == 4
    assert stalled["end"] == pytest.approx(500, abs=1)
