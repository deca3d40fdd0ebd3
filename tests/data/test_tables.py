import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixeldrift import InputError
from pixeldrift.data import tables
from pixeldrift.data.tables import beside, read_table, typed, write_table

CLEAN = "participant,response,rt\n007,left,0.50\nZoë,right,0.61\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n007", "\n,,\n\n007") + ",,\n",
        "\n" + CLEAN.replace("participant,", " participant ,"),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv")
    assert table.to_dict("list") == {
        "participant": ["007", "Zoë"],
        "response": ["left", "right"],
        "rt": ["0.50", "0.61"],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b",,\n,,\n", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (("My study\n" + CLEAN).encode(), "first line must name the columns"),
        ((CLEAN + "a,b,c,d\n").encode(), "line 4"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv")


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "LARGEST_FILE", 10)
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "t.csv")


def test_formulas_are_written_as_text_and_numbers_are_not(tmp_path):
    write_table(pd.DataFrame({"=a": ["=1+1", "@x", "-2.5", "+", "-A1"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=a", "'=1+1", "'@x", "-2.5", "+", "'-A1"]


@given(st.lists(st.text("=+-@'\",;\t\n 1a.é", max_size=5), min_size=1, max_size=6))
def test_any_text_survives_writing_and_reading(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    write_table(pd.DataFrame({"row": "x", "text": cells}), path)
    assert read_table(path)["text"].tolist() == cells


def test_typed_converts_numbers_and_leaves_codes():
    table = typed(pd.DataFrame({"code": ["007", "8"], "whole": ["1", "2"], "rt": ["0.50", ""], "text": ["1", "a"]}))
    assert table["code"].tolist() == ["007", "8"]
    assert table["whole"].tolist() == [1, 2]
    assert table["rt"].fillna(-1).tolist() == [0.5, -1]
    assert table["text"].tolist() == ["1", "a"]


def test_added_columns_do_not_replace_the_users():
    table = beside(pd.DataFrame({"reason": ["mine"], "input_reason": ["older"]}), pd.DataFrame({"reason": ["ours"]}))
    assert table.iloc[0].to_dict() == {"input_input_reason": "mine", "input_reason": "older", "reason": "ours"}
