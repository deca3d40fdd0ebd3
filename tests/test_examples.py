import doctest
import runpy
from pathlib import Path

import pytest

from pixeldrift import errors


def test_own_task_matches_the_model_that_is_told_the_conditions():
    names = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "own_task.py"))
    pixels, labels = (names[name].record["diagnostics"]["log_lik"] for name in ("from_pixels", "from_labels"))
    assert pixels == pytest.approx(labels, abs=0.02)
    assert names["from_pixels"].verdict.status == "ok"


def test_docstring_examples():
    failed, attempted = doctest.testmod(errors)
    assert attempted > failed == 0
