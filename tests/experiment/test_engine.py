from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from experiment.rig import SHORT, Detector, report_for, shown, sit, write_study

import pixeldrift as pxd
from pixeldrift.experiment import folder
from pixeldrift.experiment.design.reading import as_settings
from pixeldrift.experiment.running import engine as engine_module
from pixeldrift.experiment.running.enrolment import everyone
from pixeldrift.experiment.running.messages import Press, Refusal, Report
from pixeldrift.experiment.running.schedule import next_sitting
from pixeldrift.experiment.simulation import SEAT, play
from pixeldrift.stimuli.dots import DotField

HOUR, DAY = 3600, 86400


def test_the_protocol_is_followed():
    design = {"test_block_trials": 2, "training_block_trials": 6}
    table = pxd.experiment_simulate({"protocol": design}, Detector(3, 0, 0), participants=3, seed=0)
    assert table.groupby("participant")["duration_ms"].first().sort_values().tolist() == [150, 350, 500]
    assert 0.43 < (table["strength"] > 0).mean() < 0.57
    assert ((table["strength"] > 0) == (table["target"] == "expansion")).all()
    assert (table["feedback"] == (table["phase"] != "post")).all()
    for _, own in table.groupby("participant"):
        assert own["trial"].tolist() == list(range(1, 245))
        assert own.groupby("day")["block"].max().tolist() == [7, *[4] * 9, 7]
        assert own.groupby("day")["time_utc"].first().str[:10].is_unique
        before, after = (own.loc[own["phase"] == phase, "coherence"].tolist() for phase in ("pre", "post"))
        assert before != after
        assert before[::2] == before[1::2]
        assert sorted(before[::2]) == sorted(after[::2]) == [0.025, 0.05, 0.1, 0.15, 0.2, 0.5, 0.9]
        for _, block in own[own["phase"] == "training"].groupby(["day", "block"]):
            outcomes = block["correct"].tolist()
            assert block["coherence"].tolist() == [float(pxd.Staircase().replay(outcomes[:n]).level) for n in range(6)]


def test_groups_are_balanced_among_those_who_start(start):
    engine, tokens = start({"recruitment.participants": 30})
    for token in tokens[::3] * 2:
        engine.consent(tokens[tokens.index(token) + 2])
        shown(engine, token)
        sizes = Counter(person["condition"] for person in everyone(engine.store).values())
        sizes = [sizes[condition.name] for condition in engine.settings.conditions]
        assert max(sizes) - min(sizes) <= 1
    assert sum(sizes) == 10
    with pytest.raises(Refusal, match="No sitting"):
        engine.begin(tokens[1], SEAT)


def test_a_repeated_request_counts_once(start, tmp_path):
    engine, (token, *_) = start()
    trial = shown(engine, token)
    assert engine.trial(token, 1).items() >= trial.items()
    wrong = "expansion" if trial["target"] == "contraction" else "contraction"
    first = engine.answer(token, report_for(engine, trial, wrong))
    assert (
        first
        == engine.answer(token, report_for(engine, trial))
        == {"correct": False, "interruption": None, "more": True}
    )
    assert pxd.experiment_export(tmp_path)["response"].tolist() == [wrong]


def test_a_restart_or_a_second_window_resumes_with_the_staircase_intact(start, tmp_path):
    engine, (token, *_) = start()
    sit(engine, token, 4)
    engine.clock.sleep(DAY)
    sit(engine, token, 3)
    seen = shown(engine, token)
    engine, _ = start()
    anew = shown(engine, token)
    assert (anew["trial"], anew["coherence"], anew["streak"]) == (8, pxd.Staircase().replay([True] * 3).level, 1)
    assert anew["dot_seed"] != seen["dot_seed"]
    with pytest.raises(Refusal, match="another window"):
        engine.trial(token, seen["visit"])
    assert engine.answer(token, report_for(engine, seen))["interruption"] == "reload"
    assert engine.trial(token, anew["visit"])["attempt"] == anew["attempt"]
    last = pxd.experiment_export(tmp_path).tail(2)
    assert last["interruption"].tolist() == ["reload", "unanswered"]
    assert last[["response", "correct", "rt"]].isna().all(axis=None)


def test_the_post_test_gives_nothing_away(start):
    engine, (token, *_) = start({"protocol.training_days": 1})
    for trials in (4, 10):
        assert sit(engine, token, trials)["correct"] is True
        engine.clock.sleep(DAY)
    assert sit(engine, token, 3)["correct"] is None
    assert engine.state(token)["earnings"] == {"bonus_count": 10, "bonus": 0.12}


@pytest.mark.parametrize(("dropped", "late_ms", "interruption"), [(2, 0, None), (3, 0, "frames"), (0, 60, "frames")])
def test_a_trial_that_loses_too_many_frames_is_drawn_anew(start, dropped, late_ms, interruption):
    engine, (token, *_) = start({"conditions": '[{name = "a", duration_ms = 150, lifetime_ms = 75}]'})
    report = report_for(engine, shown(engine, token))
    times = (0, *[None] * dropped, *report.frame_times_ms[1 + dropped :])
    report = report.model_copy(update={"frame_times_ms": times, "shown_ms": 150 + late_ms})
    assert engine.answer(token, report)["interruption"] == interruption
    assert shown(engine, token)["trial"] == (1 if interruption else 2)


def test_impossible_reports_change_nothing(start):
    engine, (token, *_) = start()
    trial = shown(engine, token)
    for report in [
        report_for(engine, trial, "left"),
        Report(attempt=1),
        Report(attempt=2, interruption="focus"),
        Report(attempt=1, answer=Press(response="expansion", ms=100), frame_times_ms=(0,), shown_ms=150),
    ]:
        with pytest.raises(Refusal):
            engine.answer(token, report)
    assert engine.answer(token, report_for(engine, trial))["correct"] is True


@pytest.mark.parametrize(
    "change",
    [
        {"shown_ms": -5e8},
        {"shown_ms": 20},
        {"frame_times_ms": (0,)},
        {"frame_times_ms": (0,) * 30},
        {"frame_times_ms": tuple(-5e8 + 17 * frame for frame in range(30))},
        {"frame_times_ms": (0, 40, 30, *(16.7 * frame for frame in range(3, 30)))},
        {"answer": Press(response="expansion", ms=60_000)},
        {"early": (Press(response="expansion", ms=-5e8),)},
        {"early": (Press(response="expansion", ms=900),)},
    ],
)
def test_a_trial_with_impossible_times_is_flagged_and_drawn_anew(start, tmp_path, change):
    engine, (token, *_) = start({"conditions": '[{name = "a", duration_ms = 500, lifetime_ms = 75}]'})
    engine.answer(token, report_for(engine, shown(engine, token)).model_copy(update=change))
    sit(engine, token, 1)
    table = pxd.experiment_export(tmp_path)[["trial", "interruption", "rt", "resumed_after"]]
    assert table.to_csv(index=False).split()[1:] == ["1,timing,,", "1,,0.8,timing"]


@pytest.mark.parametrize(("outcomes", "passed"), [("+++", 1), ("++-+++", 1), ("+-++-++", 0)])
def test_practice_ends_at_its_criterion_or_its_limit(start, tmp_path, outcomes, passed):
    rules = {"practice.correct_in_a_row": 3, "practice.most_trials": 7, "trial.feedback_in": []}
    engine, (token, *_) = start(rules)
    engine.answer(token, Report(attempt=shown(engine, token)["attempt"], interruption="focus"))
    for count, outcome in enumerate(outcomes, 1):
        trial = shown(engine, token)
        wrong = min({"expansion", "contraction"} - {trial["target"]})
        reply = engine.answer(token, report_for(engine, trial, wrong if outcome == "-" else None))
        assert (reply["correct"], reply["more"]) == (outcome == "+", count < len(outcomes))
    assert (shown(engine, token)["phase"], engine.state(token)["practising"]) == ("pre", False)
    status = pxd.experiment_status(tmp_path).iloc[0]
    assert status[["practice_trials", "practice_passed", "trials"]].tolist() == [len(outcomes), passed, 0]


def test_the_display_sets_the_rate_only_if_it_is_slow(start):
    engine, (token, *_) = start()
    for refresh_hz, update_hz in [(29.97, 30), (50, 50), (59.94, 60), (240, 60)]:
        assert shown(engine, token, SEAT.model_copy(update={"refresh_hz": refresh_hz}))["update_hz"] == update_hz
    with pytest.raises(Refusal, match="24 frames a second"):
        engine.begin(token, SEAT.model_copy(update={"refresh_hz": 24}))


def test_one_link_cannot_fill_the_disk(start, monkeypatch):
    monkeypatch.setattr(engine_module, "MOST_PAUSES", 0)
    engine, (token, *_) = start()
    engine.answer(token, Report(attempt=shown(engine, token)["attempt"], interruption="focus"))
    with pytest.raises(Refusal):
        engine.trial(token, 1)
    with pytest.raises(Refusal, match="too often"):
        [shown(engine, token) for _ in range(20)]


@pytest.mark.parametrize(
    ("zone", "ended", "opens"),
    [
        ("Asia/Tokyo", "2026-03-02 10:00", "2026-03-03 04:00"),
        ("America/Montreal", "2026-03-02 23:30", "2026-03-03 07:30"),  # the gap decides
        ("Pacific/Auckland", "2026-03-03 00:20", "2026-03-03 08:20"),  # past midnight is still the day before
        ("America/Montreal", "2026-03-07 12:00", "2026-03-08 04:00"),  # the clocks go forward
    ],
)
def test_days_follow_the_participants_clock(zone, ended, opens):
    ended, opens = (datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp() for text in (ended, opens))
    assert next_sitting(ended, zone, as_settings({}, "").days) == opens


def test_one_sitting_a_day_and_the_rule_for_missed_days(start):
    engine, (token, *_) = start({"recruitment.completion_codes": ["LAST"]})
    sit(engine, token, 4, SEAT.model_copy(update={"time_zone": "Asia/Tokyo"}))  # at 18:00 there
    assert engine.state(token).items() >= {"stage": "waiting", "wait_s": 10 * HOUR, "code": None}.items()
    for hours, stage in [(9.9, "waiting"), (0.2, "ready"), (95.8, "ready"), (0.2, "lapsed")]:
        engine.clock.sleep(hours * HOUR)
        assert engine.state(token)["stage"] == stage
        if stage != "ready":
            with pytest.raises(Refusal, match="No sitting"):
                engine.begin(token, SEAT)
    engine, _ = start({"recruitment.most_missed_days": 4, "recruitment.completion_codes": ["LAST"]})
    assert engine.state(token)["place"]["day"] == 2
    play(engine, token, Detector(3, 0, 0), engine.clock.sleep)
    assert engine.state(token)["code"].items() >= {"day": 4, "text": "LAST"}.items()


def test_the_protocol_is_fixed_once_someone_has_consented(start, tmp_path):
    start()
    engine, tokens = start(faster := {"dots.speed_deg_s": 25})
    sit(engine, tokens[0], 1)
    with pytest.raises(pxd.InputError, match=r"'dots.speed_deg_s' was 25.0 and is now 20.0"):
        start()
    assert pxd.experiment_export(tmp_path)["speed_deg_s"].tolist() == [25] != [DotField().speed_deg_s]
    engine, more = start(faster | {"text.consent": "New words.", "recruitment.participants": 5})
    assert (more[:3], len(more)) == (tokens, 5)
    assert everyone(engine.store)["p001"]["consent"].startswith("This study")
    with pytest.raises(pxd.InputError, match="served already"), folder.running(tmp_path):
        pass


def test_a_pilot_keeps_its_own_data_until_the_settings_change(tmp_path):
    with folder.running(write_study(tmp_path, SHORT), pilot=True) as engine:
        sit(engine, everyone(engine.store)["p001"]["token"], 2)
    with pytest.raises(pxd.InputError, match="add --pilot"):
        pxd.experiment_export(tmp_path)
    for changes, trials in [({}, [2, 0, 0, 0]), ({"trial.gap_ms": 0}, [0, 0, 0])]:
        with folder.running(write_study(tmp_path, SHORT | changes), pilot=True):
            assert pxd.experiment_status(tmp_path, pilot=True)["trials"].tolist() == trials
