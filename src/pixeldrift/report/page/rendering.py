"""Turns a figure into the files that a journal takes, and into the drawing on a page."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from pixeldrift.report.style import FONT, styled

_DPI = 300
_UNDATED: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@styled()
def render(figure: Figure, *kinds: str) -> list[bytes]:
    """The figure as each of "svg", "pdf" and "png"."""
    files, engine = [], figure.get_layout_engine()
    for kind in kinds:
        buffer = io.BytesIO()
        with _with_every_character(figure, in_a_browser=kind == "svg"):
            figure.savefig(buffer, format=kind, dpi=_DPI, metadata=_UNDATED[kind])
        files.append(buffer.getvalue())
        figure.set_layout_engine(None)  # laying out is most of the work, and once is enough
    figure.set_layout_engine(engine)
    return files


@contextmanager
def _with_every_character(figure: Figure, in_a_browser: bool) -> Iterator[None]:
    """Draw what the font lacks in an installed font that has it, or else as its code, which beats an empty box.

    A browser finds fonts for itself.
    """
    formatters = [side.get_major_formatter() for axis in figure.axes for side in (axis.xaxis, axis.yaxis)]
    texts = (
        {} if in_a_browser else {own: own.get_text() for own in figure.findobj(Text) if not own.get_text().isascii()}
    )
    for own, text in texts.items():
        own.set_fontfamily(list(dict.fromkeys([FONT, *filter(None, map(_font_with, text))])))
        own.set_text(_drawable(text))
    for formatter in formatters if texts else ():  # ticks take their labels anew for each drawing
        formatter.format_ticks = lambda values, plain=formatter.format_ticks: list(map(_drawable, plain(values)))  # type: ignore[method-assign,misc]
    yield
    for formatter in formatters:
        vars(formatter).pop("format_ticks", None)
    for own, text in texts.items():
        own.set_text(text)


def _drawable(text: str) -> str:
    return "".join(own if own.isascii() or _font_with(own) else f"\\u{ord(own):04x}" for own in text)


@cache
def _font_with(character: str) -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != FONT, font.name))
    usable = (font for font in fonts if font.style == "normal" and "Last Resort" not in font.name)
    return next(
        (font.name for font in usable if font_manager.get_font(font.fname).get_char_index(ord(character))), None
    )
