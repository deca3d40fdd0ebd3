"""The look that all figures and pages share."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From Okabe and Ito's palette, which stays distinct under colour blindness.
DATA, MODEL, FLAGGED, FAINT = "#444444", "#0072B2", "#D55E00", "#c9c9c9"
PALETTE = (MODEL, FLAGGED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX"  # so that series stay distinct in greyscale too

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pixeldrift.report"), autoescape=True, undefined=jinja2.StrictUndefined
)


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style while a figure is built or saved. It also works as a decorator."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update(
            {
                "font.size": 9,
                "axes.titlesize": 9.5,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "legend.frameon": False,
                "text.parse_math": False,  # users' labels may hold dollar signs
                "pdf.fonttype": 42,  # journals refuse Type 3 fonts
                "svg.fonttype": "none",
                "svg.hashsalt": "pixeldrift",
            }
        )
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        yield


def panels(count: int, columns: int = 4, height: float = 2.6) -> tuple[Figure, list[Axes]]:
    """A page-wide figure with `count` panels, each `height` inches tall."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(min(10, 4.6 * columns), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def short(label: object, most: int = 28) -> str:
    text = str(label)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@styled()
def embed(figure: Figure) -> str:
    """A figure as a URL that holds it."""
    if figure.get_layout_engine():  # one pass is enough for these plain grids, and a third faster
        figure.set_layout_engine(None)
        figure.tight_layout()
        figure.set_layout_engine(None)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return data_url(buffer.getvalue(), "image/svg+xml")
