"""Plays a study as a simulated observer, by the steps that the page takes."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, final

from pixeldrift.errors import InputError
from pixeldrift.experiment.running.engine import Engine
from pixeldrift.experiment.running.messages import Press, Refusal, Report, Setup
from pixeldrift.experiment.running.schedule import FINISHED
from pixeldrift.experiment.tables import DESIGN, derived
from pixeldrift.stimuli.dots import DotField

Observer = Callable[[dict[str, Any]], tuple[str, float]]
"""From a trial's row to a response, and its RT in seconds from the onset of the dots."""

SEAT = Setup(
    time_zone="UTC",
    calibration="diagonal",
    screen_width_cm=53.1,
    distance_cm=57,
    width_px=1920,
    height_px=1080,
    pixel_ratio=1,
    refresh_hz=60,
    browser="simulated",
)


@final
class Clock:
    """Time that passes only when it is told to. It starts at 09:00 UTC on 1 January 2000."""

    def __init__(self) -> None:
        self.now = 946_717_200.0

    def __call__(self) -> float:
        return self.now

    def sleep(self, seconds: float) -> None:
        self.now += seconds


def perfect_report(attempt: int, field: DotField, response: Any, rt: float) -> Report:
    """From a display that drops no frame. An answer ends the movie."""
    period = 1000 / field.update_hz
    frames = min(field.frames, max(0, math.floor(1000 * rt / period)) + 1)
    times = tuple(frame * period for frame in range(frames))
    answer = Press(response=response, ms=1000 * rt)
    return Report(attempt=attempt, answer=answer, frame_times_ms=times, shown_ms=round(frames * period, 6))


def play(engine: Engine, token: str, observer: Observer, sleep: Callable[[float], None]) -> None:
    """Take one person from consent to the last trial. `sleep` lets seconds pass on the engine's clock."""
    settings, rules = engine.settings, engine.settings.trial
    seat = SEAT.model_copy(update={"refresh_hz": max(settings.dots.update_hz, settings.display.lowest_refresh_hz)})
    engine.consent(token)
    while (state := engine.state(token))["stage"] != FINISHED:
        sleep(state["wait_s"] + settings.days.shortest_break_s)
        visit, more = engine.begin(token, seat)["visit"], True
        while more:
            trial = engine.trial(token, visit)
            field = settings.field(trial["condition"], trial["update_hz"])
            trial |= derived(trial, settings, asdict(field))
            given = observer({name: trial[name] for name in DESIGN})
            try:
                report = perfect_report(trial["attempt"], field, *given)
                sleep(max(0, rules.fixation_ms / 1000 + given[1]))
                more = engine.answer(token, report)["more"]
            except (ArithmeticError, TypeError, ValueError, Refusal) as error:
                why = error if isinstance(error, Refusal) else f"It must give one of {rules.responses} and an RT in s."
                raise InputError(f"The observer answered {given!r} on trial {trial['trial']}. {why}") from error
            sleep((rules.feedback_ms * trial["feedback"] + rules.gap_ms) / 1000)
