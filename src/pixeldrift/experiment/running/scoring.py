"""Turns the page's report of a trial into the columns that are stored."""

from pixeldrift.experiment.database.store import Row
from pixeldrift.experiment.design.settings import Trial
from pixeldrift.experiment.running.messages import INVALID, Refusal, Report
from pixeldrift.stimuli.dots import DotField


def score(report: Report, target: str, field: DotField, rules: Trial) -> Row:
    """An interrupted trial keeps its timing, but gets no response and no RT."""
    times, early, answer, shown_ms = report.frame_times_ms, report.early, report.answer, report.shown_ms
    if any(press.response not in rules.responses for press in (*early, answer) if press):
        raise Refusal(INVALID, f"The responses are {' and '.join(rules.responses)}.")
    row = {
        "early_presses": len(early),
        "early_response": early[0].response if early else None,
        "early_rt": _seconds(early[0].ms) if early else None,
        "shown_ms": None if shown_ms is None else round(shown_ms, 1),
        "dropped_frames": times.count(None),
        "frame_times_ms": " ".join("nan" if time is None else f"{time:.1f}" for time in times),
    }
    if report.interruption:
        return row | {"interruption": report.interruption}
    if answer is None or shown_ms is None or not 0 < len(times) <= field.frames:
        raise Refusal(INVALID, "A trial needs an answer and the times of its frames.")
    if answer.ms < 0:
        raise Refusal(INVALID, "An answer cannot come before the dots.")
    if rules.respond == "after" and answer.ms < shown_ms:
        raise Refusal(INVALID, 'An answer cannot come before the dots end, unless study.toml has respond = "anytime".')

    period = 1000 / field.update_hz
    overrun = round(shown_ms / period) - field.frames  # a stall on the last frame drops none, but lengthens the movie
    if min(1, max(times.count(None), overrun) / field.frames) > rules.most_dropped_share:
        return row | {"interruption": "frames"}
    # Where the answer cut the movie short, the offset that tells something is the one that was planned.
    offset = shown_ms if answer.ms >= shown_ms else max(shown_ms, field.frames * period)
    return row | {
        "response": answer.response,
        "correct": answer.response == target,
        "rt": _seconds(answer.ms),
        "rt_offset": _seconds(answer.ms - offset),
    }


def _seconds(milliseconds: float) -> float:
    return round(milliseconds / 1000, 4)
