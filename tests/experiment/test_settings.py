import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from experiment.rig import write_study

import pixeldrift as pxd
from pixeldrift.experiment.design.reading import as_pilot, as_settings, read_settings
from pixeldrift.experiment.protocol import Protocol
from pixeldrift.experiment.running.messages import Interruption
from pixeldrift.stimuli.dots import DotField


def test_a_new_study_is_the_papers_and_is_never_replaced(tmp_path):
    pxd.experiment_new(tmp_path / "study")
    settings = read_settings(tmp_path / "study")
    assert settings.protocol == Protocol()
    assert settings.field("500ms", settings.dots.update_hz) == DotField()
    assert [(each.duration_ms, each.lifetime_ms) for each in settings.conditions] == [(150, 75), (350, 175), (500, 250)]
    assert settings.trial.responses == ("expansion", "contraction")
    assert settings == read_settings(write_study(tmp_path / "empty", {}))
    assert as_pilot(settings).protocol.trials == 24
    with pytest.raises(pxd.InputError, match="exists already"):
        pxd.experiment_new(tmp_path / "study")


@pytest.mark.parametrize(
    ("changes", "responses"),
    [
        ({"trial.swap_keys": True}, ("contraction", "expansion")),
        ({"trial.task": "dots"}, ("left", "right")),
        ({"trial.task": "dots", "trial.swap_keys": True}, ("right", "left")),
    ],
)
def test_what_the_keys_mean(tmp_path, changes, responses):
    assert read_settings(write_study(tmp_path, changes)).trial.responses == responses


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[trial]\nfixaton_ms = 500", "'trial.fixaton_ms' is not a setting. Did you mean 'trial.fixation_ms'"),
        ("[protocol]\nup_step = 0.2", "Did you mean 'protocol.staircase.up_step'"),
        ("[trial]\nfixation_ms = 0.5", "'trial.fixation_ms' cannot be '0.5'. It should be greater than or equal to 20"),
        ("[protocol]\ntraining_days = true", "'protocol.training_days' cannot be 'True'"),
        ("[protocol]\ntest_coherences = [5, 10]", "proportions from 0 to 1"),
        ("[protocol]\ntraining_days = 1000", "the limit is 50,000"),
        ("[protocol]\nblocks_per_day = 0", "1 or more"),
        ("[protocol.staircase]\nconverges_to = 83", r"In \[protocol.staircase\].*such as 0.83"),
        ("[protocol.staircase]\nhighest = inf", "finite"),
        ("[dots]\nspeed_deg_s = 100", "'150ms'.*slowest display"),
        ("[dots]\ndot_deg = 0,06", "line 2.*decimal point"),
        ("[[conditions]]\nname = 'a'\nduration_ms = 100", r"'conditions\[1\].lifetime_ms' is missing"),
        ("[trial]\nkeys = ['f', 'f']", "two different keys"),
        ("[trial]\nkeys = ['left', 'right']", "ArrowLeft"),
        ("[display]\nbackground = 'grey'", "#808080"),
        ("[display]\ndistance_cm = 20", "between"),
        ("[recruitment]\ncompletion_codes = ['a', 'b']", "each of the 11 days"),
        ("[trial]\ngap_ms = '400 ms'", "without quotes or a unit"),
        ("[practice]\nmost_trials = 3", "at least 'correct_in_a_row'"),
        ("[text]\nlanguage = 'French'", "pt-BR"),
        ("[recruitment]\ncompletion_url = 'javascript:{code}'", "starts with https://"),
        ("[recruitment]\ncompletion_url = 'https://example.org/{code}'", "needs 'completion_codes'"),
        ("[words]\nagre = 'Oui'", "Did you mean 'words.agree'"),
        ("[words]\nday_title = 'Jour {jour}'", "no {jour} for 'words.day_title'. It can fill in {day}, {days}"),
        ("trial = 3", "'trial' cannot be '3'"),
    ],
)
def test_a_bad_setting_is_named_with_its_fix(tmp_path, text, words):
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    with pytest.raises(pxd.InputError, match=f"study.toml: .*{words}"):
        read_settings(tmp_path)


@pytest.mark.parametrize(
    ("days", "codes", "piloted"), [(3, "ABCDE", "ABE"), (0, "AB", "AB"), (3, "Z", "Z"), (3, "", "")]
)
def test_a_pilot_has_the_codes_of_the_days_that_it_stands_for(days, codes, piloted):
    tables = {"protocol": {"training_days": days}, "recruitment": {"completion_codes": list(codes)}}
    assert as_pilot(as_settings(tables, "")).recruitment.completion_codes == tuple(piloted)


def test_every_sentence_is_used_and_the_page_has_none_of_its_own():
    root, words = Path(pxd.__file__).with_name("experiment"), set(as_settings({}, "").words)
    code = {kind: "".join(file.read_text("utf-8") for file in root.rglob(f"*.{kind}")) for kind in ("js", "py", "html")}
    whole = "".join(code.values())
    assert set(re.findall(r'say\("(\w+)"', whole)) <= words
    composed = {f"paused_{reason}" for reason in get_args(Interruption)} | {"stopped_title"}
    composed |= {f"{response}_motion" for response in ("left", "right", "expansion", "contraction")}
    composed |= {"answer_after", "answer_anytime", "inches"}
    assert words - set(re.findall(r'(?:"|words\.)(\w+)', whole)) == composed
    assert not re.findall(r'["`][A-Z][a-z]+ [a-z]+', re.sub(r"//.*", "", code["js"]))


def test_a_file_from_notepad_is_read_or_named(tmp_path):
    text = '[text]\r\ntitle = "Étude"\r\n'
    (tmp_path / "study.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_settings(tmp_path).text.title == "Étude"
    (tmp_path / "study.toml").write_bytes(text.encode("cp1252"))
    with pytest.raises(pxd.InputError, match="Save it as UTF-8"):
        read_settings(tmp_path)


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("import pixeldrift.cli; print({'fastapi', 'pydantic'} & set(sys.modules))", "set()"),
        ("pxd.experiment_serve; print('torch' in sys.modules)", "False"),
        ("sys.modules['fastapi'] = None; pxd.experiment_serve('study')", "pip install 'pixeldrift[experiment]'"),
    ],
)
def test_what_is_imported(code, printed):
    done = subprocess.run([sys.executable, "-c", f"import sys, pixeldrift as pxd; {code}"], capture_output=True)
    assert (done.stdout + done.stderr).decode().strip().endswith(printed)
