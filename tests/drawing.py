"""Every figure that any test draws is held to what a journal asks, and only some are made into PDF and PNG files."""

import itertools
from contextlib import contextmanager

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from pixeldrift.report.page import rendering
from pixeldrift.report.style import WIDTHS

RENDER = rendering.render
_SLACK = 1.0  # points. A text's box is a little larger than its letters


def faults_of(figure):
    """The SVG of a figure, and what is wrong with it."""
    drawn, draw_text, draw_figure = [], Text.draw, Figure.draw

    def note(text, renderer):
        draw_text(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn.append((text.get_text(), _boxes(text, renderer)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", note)
        patch.setattr(Figure, "draw", lambda *arguments: drawn.clear() or draw_figure(*arguments))
        (svg,) = RENDER(figure, "svg")
    size = 72 * figure.get_size_inches()
    faults = [f"is {figure.get_figwidth()} inches wide"] * (figure.get_figwidth() not in WIDTHS)
    faults += [f"cuts off {text!r}" for text, own in drawn if own.min() < -_SLACK or (own[:, 1] > size + _SLACK).any()]
    for (one, first), (other, second) in itertools.combinations(drawn, 2):
        shared = np.minimum(first[:, None, 1], second[:, 1]) - np.maximum(first[:, None, 0], second[:, 0])
        faults += [f"has {one!r} over {other!r}"] * bool((shared > _SLACK).all(2).any())
    return svg, faults


def _boxes(text, renderer):
    """(boxes, lower and upper corner, x and y). A slanted text is a row of small boxes along its diagonal."""
    corners = Text.get_window_extent(text, renderer).get_points()
    if text.get_rotation() % 90 == 0:
        return corners[None]
    half = 0.35 * text.get_fontsize()
    return np.linspace(corners[0] + 1.5 * half, corners[1] - 1.5 * half, 12)[:, None] + [[-half], [half]]


@contextmanager
def checked(files):
    def render(figure, *kinds):
        svg, faults = faults_of(figure)
        assert not faults, f"The figure {'; '.join(faults)}."
        return [svg, *(RENDER(figure, *kinds[1:]) if files else [b"left out of tests"] * len(kinds[1:]))]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rendering, "render", render)
        yield
