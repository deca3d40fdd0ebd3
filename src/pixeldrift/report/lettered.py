"""Figures made of lettered panels, and the series with intervals that most panels show."""

import textwrap
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pixeldrift.report.style import MARKERS, PALETTE, new_figure, short, styled

Panel = tuple[Callable[[Axes], object], str]
"""What draws a panel, and its part of the caption."""


@styled()
def lettered(parts: Sequence[Panel], columns: int = 3) -> tuple[Figure, str]:
    """The figure, and its caption. A panel with no caption of its own shares the last one."""
    rows = -(-len(parts) // columns)
    columns = -(-len(parts) // rows)
    figure = new_figure(min(10, 3.3 * columns + 0.4), 2.8 * rows + 0.2)
    captions, letters = [], iter(ascii_uppercase)
    for place, (draw, caption) in enumerate(parts, 1):
        axis = figure.add_subplot(rows, columns, place)
        draw(axis)
        if len(label := axis.get_ylabel()) > 24:  # longer than the axis, so its unit takes a line of its own
            axis.set_ylabel("\n(".join(textwrap.fill(part, 24) for part in label.split(" (", 1)))
        if caption and len(parts) > 1:
            letter = next(letters, "")
            axis.annotate(letter, (0, 1), (-28, 6), "axes fraction", "offset points", weight="bold", size="large")
            caption = f"{letter}: {caption}"
        captions.append(caption)
    return figure, " ".join(filter(None, captions))


def series_style(place: int) -> dict[str, Any]:
    return {"color": PALETTE[place % len(PALETTE)], "marker": MARKERS[place % len(MARKERS)]}


def with_intervals(axis: Axes, x: Any, table: pd.DataFrame, y: str, scale: float = 1, **style: Any) -> None:
    """Column `y` against `x`, with bars from `lower` to `upper` where the table has them."""
    (line,) = axis.plot(x, scale * table[y].to_numpy(float), **{"markersize": 3, "linewidth": 1, **style})
    if "lower" in table:
        axis.vlines(x, scale * table["lower"], scale * table["upper"], colors=line.get_color(), linewidth=1)


def over_levels(
    axis: Axes,
    levels: Sequence[Any],
    table: pd.DataFrame,
    x: str,
    y: str,
    scale: float = 1,
    shift: float = 0,
    **style: Any,
) -> None:
    """`with_intervals`, where column `x` holds some of the ordered `levels`."""
    cells = table.set_index(x).reindex(list(levels))
    with_intervals(axis, np.arange(len(levels)) + shift, cells, y, scale, **style)
    label_levels(axis, levels)


def label_levels(axis: Axes, levels: Sequence[Any]) -> None:
    step = -(-len(levels) // 14)
    names = [short(level, 18) for level in levels[::step]]
    slanted = max(map(len, names)) * len(names) > 26
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_xticks(range(0, len(levels), step), names, fontsize="small", **slant)
    for label in axis.get_xticklabels():
        if len(label.get_text()) == 1:  # it may be an arrow, which a slant would turn
            label.set(rotation=0, ha="center")
    axis.set_xlim(-0.5, len(levels) - 0.5)


def legend(axis: Axes, above: bool = False) -> None:
    """Of each label's first line, even if it starts with an underscore. `above` keeps it off crowded axes."""
    lines: dict[str, Line2D] = {}
    for line in axis.lines:
        if not (label := str(line.get_label())).startswith("_child"):
            lines.setdefault(label, line)
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 0.98), "ncols": 2} if above else {}
    look: dict[str, Any] = {"fontsize": "small", "handlelength": 2, "labelspacing": 0.2, "columnspacing": 0.8}
    axis.legend(list(lines.values()), [short(label, 24) for label in lines], **look, **place)
