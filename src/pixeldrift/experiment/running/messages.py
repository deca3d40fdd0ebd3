"""What the page sends to the server, and how the server says no."""

from typing import Annotated, Literal, final
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field

from pixeldrift.experiment.design.settings import Centimetres, Checked
from pixeldrift.stimuli.dots import MOST_FRAMES

UNKNOWN_LINK, BARRED, NOT_NOW, INVALID, CROWDED = 401, 403, 409, 422, 429


@final
class Refusal(Exception):
    """A request that cannot be met. The status is HTTP's, and unless it is INVALID the message is one of `[words]`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _time_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, OSError, ValueError):
        raise ValueError("it is not a known time zone") from None


Count = Annotated[int, Field(ge=1, le=1_000_000)]
Time = Annotated[float, Field(ge=-1e9, le=1e9)]
"""Milliseconds from the onset of the dots."""
Interruption = Literal["focus", "zoom", "fullscreen", "connection", "frames", "timing", "reload", "away"]
ExternalId = Annotated[str, Field(pattern=r"^[!-~]{1,100}$")]
Hertz = Annotated[float, Field(gt=0, le=10_000)]


class Arriving(Checked):
    """`key` is the token that the browser's storage holds for this ID, or a return code that was typed."""

    external_id: ExternalId
    key: Annotated[str, Field(pattern="^[0-9a-f]{0,32}$")] = ""


class Joining(Checked):
    """The page makes its own personal token, so that it can ask again if the reply is lost."""

    token: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    external_id: ExternalId


class Setup(Checked):
    """The participant's screen and seat, as measured just before a run of trials."""

    time_zone: Annotated[str, Field(max_length=100, pattern=r"^([A-Za-z][\w+-]*/?)+$"), AfterValidator(_time_zone)]
    calibration: Literal["card", "diagonal"]
    screen_width_cm: Centimetres
    distance_cm: Centimetres
    width_px: Count
    height_px: Count
    pixel_ratio: Annotated[float, Field(gt=0, le=100)]
    refresh_hz: Hertz
    browser: Annotated[str, Field(pattern=r"^[ -~]{0,300}$")]
    resumed_after: Interruption | None = None


class Viewing(Checked):
    refresh_hz: Hertz


class Asking(Checked):
    visit: Count


class Press(Checked):
    response: Literal["contraction", "expansion", "left", "right"]
    ms: Time


class Report(Checked):
    """What happened in a trial. It has an answer or an interruption.

    Attributes:
        early: Presses of a response key before one could count.
        frame_times_ms: When each frame of the movie appeared, or None for one that never did. It stops short if the
            movie did.
        shown_ms: When the dots disappeared.
        after_reload: The page that ran the trial closed before it got a reply, so it gave no feedback.
    """

    attempt: Count
    answer: Press | None = None
    interruption: Interruption | None = None
    early: Annotated[tuple[Press, ...], Field(max_length=100)] = ()
    frame_times_ms: Annotated[tuple[Time | None, ...], Field(max_length=MOST_FRAMES)] = ()
    shown_ms: Time | None = None
    after_reload: bool = False
