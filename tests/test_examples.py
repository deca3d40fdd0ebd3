import doctest
import runpy
from pathlib import Path

from pixeldrift import errors


def test_docstring_examples():
    failed, attempted = doctest.testmod(errors)
    assert attempted > failed == 0


def test_what_changed_finds_the_gain_from_a_simulated_export(tmp_path, monkeypatch, token_effort):
    monkeypatch.setattr("sys.argv", ["what_changed.py", str(tmp_path)])
    names = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "what_changed.py"))
    assert names["results"].summary == "What changed: gain."
    assert "it is the one that was shown" in names["results"].report
