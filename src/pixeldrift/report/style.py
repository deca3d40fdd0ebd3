"""The look that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From Okabe and Ito's palette, which stays distinct under colour blindness.
DATA, MODEL, FLAGGED, FAINT = "#444444", "#0072B2", "#D55E00", "#c9c9c9"
PALETTE = (MODEL, FLAGGED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX"  # so that series stay distinct in greyscale too

FONT = "DejaVu Sans"

WIDTHS = (3.5, 5.5, 7.2)
"""Of one, one and a half, and two of a journal's columns, in inches."""


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style while a figure is built or saved. It also works as a decorator."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update(
            {
                "font.size": 7,
                "font.sans-serif": [FONT],
                "axes.titlesize": "medium",
                "axes.linewidth": 0.6,
                "lines.linewidth": 1.1,
                "lines.markersize": 4,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "legend.frameon": False,
                "text.parse_math": False,  # users' labels may hold dollar signs
                "pdf.fonttype": 42,  # journals refuse Type 3 fonts
                "svg.fonttype": "none",
                "svg.hashsalt": "pixeldrift",
            }
        )
        warnings.filterwarnings("ignore", "Glyph .* missing")  # see `pixeldrift.report.page.rendering`
        yield


def new_figure(width: float, height: float, laid_out: bool = True) -> Figure:
    """A figure of these proportions, on a scale where a page is 10 wide, at the nearest of a journal's `WIDTHS`."""
    inches = min(WIDTHS, key=lambda own: abs(own - 0.78 * width))
    return Figure(figsize=(inches, height * min(0.8, inches / width)), layout="constrained" if laid_out else None)


def panels(count: int, columns: int = 4, height: float = 2.6) -> tuple[Figure, list[Axes]]:
    """A page-wide figure with `count` panels, each of this `height`."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = new_figure(min(10, 4.6 * columns), height * rows)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def short(label: object, most: int = 28) -> str:
    text = str(label)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
