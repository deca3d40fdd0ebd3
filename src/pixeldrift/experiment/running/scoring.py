"""Turns the page's report of a trial into the columns that are stored."""

from itertools import pairwise

from pixeldrift.experiment.database.store import Row
from pixeldrift.experiment.design.settings import Trial
from pixeldrift.experiment.running.messages import INVALID, Refusal, Report
from pixeldrift.stimuli.dots import DotField

CLOCK_SLACK_MS = 1000
"""By how much the browser's clock may run ahead of the server's in one trial."""


def score(report: Report, target: str, field: DotField, rules: Trial, elapsed_ms: float) -> Row:
    """An interrupted trial keeps its timing, but gets no response and no RT.

    Args:
        elapsed_ms: Since the trial was sent, by the server's clock.
    """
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
    if not _is_possible(report, answer.ms, shown_ms, field, elapsed_ms + CLOCK_SLACK_MS):
        return row | {"interruption": "timing"}

    period = 1000 / field.update_hz
    overrun = round(shown_ms / period) - len(times)  # a stall on the last frame drops none, but lengthens the movie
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


def _is_possible(report: Report, answer_ms: float, shown_ms: float, field: DotField, longest_ms: float) -> bool:
    """Whether a display could have shown these frames, and a person pressed these keys, in the time that there was."""
    times, period = report.frame_times_ms, 1000 / field.update_hz
    slack = 2 * period  # a frame appears at the refresh nearest to its time, and browsers round their clocks
    # The offset counts as one more frame.
    appeared = [(frame, time) for frame, time in enumerate([*times, shown_ms]) if time is not None]
    return (
        times[0] == 0
        and all(earlier <= later for (_, earlier), (_, later) in pairwise(appeared))
        and all(time >= frame * period - slack for frame, time in appeared)
        and (len(times) == field.frames or answer_ms <= shown_ms + slack)  # only an answer cuts a movie short
        and all(-longest_ms <= press.ms <= answer_ms for press in report.early)
        and shown_ms > 0
        and max(shown_ms, answer_ms) <= longest_ms
    )


def _seconds(milliseconds: float) -> float:
    return round(milliseconds / 1000, 4)
