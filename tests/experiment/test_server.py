import base64
from contextlib import closing

import numpy as np
import pytest
from experiment.rig import SHORT, Client, Detector, Served, by_http, in_thread, rebuild, write_study

import pixeldrift as pxd
from pixeldrift.experiment.running.messages import Refusal, Report
from pixeldrift.experiment.simulation import SEAT, perfect_report, play
from pixeldrift.io.tables import read_table, typed
from pixeldrift.stimuli.dots import DotField


@pytest.fixture
def served(start):
    engine, tokens = start({"recruitment.open_places": 2, "trial.respond": "anytime"})
    with in_thread(engine) as port, closing(Client(port)) as client:
        yield client, tokens, engine.store.join_token()


def status_of(client, *request):
    with pytest.raises(Refusal) as refusal:
        client.send(*request)
    return refusal.value.status


def first_trial(client, token, seat=SEAT):
    client.send("consent", token)
    return client.send("trial", token, client.send("begin", token, seat))


def test_a_simulated_observer_does_eleven_days_and_is_recovered(start, tmp_path):
    """With 930 trials, so loosely. benchmarks/experiment_recovery.py runs the paper's 5,480."""
    design = {"protocol.test_coherences": [0.1, 0.2, 0.3, 0.5, 0.9], "protocol.test_block_trials": 30}
    design |= {"protocol.training_days": 9, "protocol.blocks_per_day": 1, "protocol.training_block_trials": 70}
    engine, (token, *_) = start(design)
    observer = Detector(gain=4, criterion=0.5, seed=0)
    with by_http(engine, tmp_path) as remote:
        play(remote, token, observer, engine.clock.sleep)
    table = pxd.experiment_export(tmp_path, out=tmp_path / "trials.csv")
    assert table["time_utc"].str[:10].nunique() == table["day"].max() == 11
    fit = pxd.psychometric(tmp_path / "trials.csv", interval=0.99).tables["thresholds"].iloc[0]
    assert fit["lower"] < observer.threshold < fit["upper"]
    assert fit["threshold"] == pytest.approx(observer.threshold, rel=0.25)
    days = pxd.learning_analyze(tmp_path / "trials.csv").tables["days"]
    assert days["criterion"].mean() == pytest.approx(0.5, abs=0.17)


@pytest.mark.parametrize("refresh_hz", [30, 144])
def test_the_page_gets_only_frames_and_the_exported_row_rebuilds_them(served, tmp_path, refresh_hz):
    client, tokens, _ = served
    sent = first_trial(client, tokens[0], SEAT.model_copy(update={"refresh_hz": refresh_hz}))
    assert set(sent) == {"attempt", "frames", "update_hz", "positions"}
    pxd.experiment_export(tmp_path, out=tmp_path / "trials.csv")
    row = typed(read_table(tmp_path / "trials.csv")).iloc[0]
    assert base64.b64decode(sent["positions"]) == rebuild(row).astype("<f4").tobytes()


def test_a_link_opens_its_own_trials_and_nothing_else(served, tmp_path):
    client, tokens, join_token = served
    first_trial(client, tokens[0])
    report, joining = Report(attempt=1, interruption="focus"), {"token": "a" * 32, "external_id": "x"}
    steps = {"state": {}, "consent": {}, "begin": SEAT, "trial": {"visit": 1}, "answer": report}
    for wrong in ["", tokens[0][:-1], "p001", "' OR ''='", "é"]:
        for step, message in (steps | {"join": joining}).items():
            assert status_of(client, step, wrong, message) == 401
        assert status_of(client, "arrive", wrong, {"external_id": "x"}) == 401
        assert status_of(client, "examples", wrong, {"refresh_hz": 60}) == 401
    assert status_of(client, "state", join_token) == status_of(client, "join", tokens[0], joining) == 401
    assert status_of(client, "trial", tokens[1], {"visit": 1}) == status_of(client, "answer", tokens[1], report) == 409
    assert pxd.experiment_export(tmp_path)["interruption"].tolist() == ["unanswered"]
    for path in ["/study.sqlite", "/study.toml", "/../study.toml", "/%2e%2e/schema.sql", "/docs", "/openapi.json"]:
        assert client.request("GET", path)[0] == 404
    status, _, headers = client.request("GET", "/main.js")
    assert (status, headers.get_content_type()) == (200, "text/javascript")
    assert "default-src 'self'" in headers["content-security-policy"]


def test_large_and_malformed_requests_are_refused(served):
    client, (token, *_), _ = served
    first_trial(client, token)
    assert status_of(client, "answer", token, {"attempt": 1, "early": "x" * 70_000}) == 413
    assert client.request("POST", "/api/answer", iter([b"{}"]))[0] == 413
    assert client.request("POST", "/api/answer", b"{not json")[0] == 422
    good = perfect_report(1, DotField(), "expansion", 0.1).model_dump()
    for change in [{"shown_ms": np.nan}, {"attempt": 2**70}, {"correct": True}, {"\ud800": 1}, {"early": None}]:
        assert status_of(client, "answer", token, good | change) == 422
    for change in [{"browser": "\x1b[2J"}, {"browser": "\ud800"}, {"refresh_hz": 0}]:
        assert status_of(client, "begin", token, SEAT.model_dump() | change) == 422
    for zone in ["../../x", "Mars/Olympus", "Europe", "/etc/hostname", "__init__/x"]:
        assert status_of(client, "begin", token, SEAT.model_dump() | {"time_zone": zone}) == 403
    assert client.send("answer", token, good)["interruption"] is None


def test_a_shared_link_gives_each_id_one_place_while_there_are_any(served, tmp_path):
    client, _, join_token = served
    for letter, name in [("a", "ann"), ("a", "ann"), ("b", "=1+1")]:
        client.send("join", join_token, {"token": letter * 32, "external_id": name})
    with pytest.raises(Refusal, match="full"):
        client.send("join", join_token, {"token": "c" * 32, "external_id": "cy"})
    assert status_of(client, "join", join_token, {"token": "easy", "external_id": "cy"}) == 422
    first_trial(client, "a" * 32, SEAT.model_copy(update={"browser": "=SUM(A1)"}))
    pxd.experiment_status(tmp_path, out=tmp_path / "people.csv")
    pxd.experiment_export(tmp_path, out=tmp_path / "trials.csv")
    people, trials = ((tmp_path / name).read_text(encoding="utf-8") for name in ("people.csv", "trials.csv"))
    assert ",'=1+1," in people
    assert ",'=SUM(A1)," in trials
    assert ",ann," in people
    assert ",ann," not in trials


def test_an_acknowledged_trial_outlives_a_kill_and_nothing_private_is_written(tmp_path):
    with Served(write_study(tmp_path, SHORT | {"trial.respond": "anytime"})) as server:
        token = server.links["p002"].partition("#")[2]
        with closing(Client(server.port)) as client:
            first_trial(client, token)
            client.request("GET", f"/missing?{token}")
            client.send("answer", token, perfect_report(1, DotField(), "expansion", 0.1))
    assert server.links["p002"] == f"http://127.0.0.1:{server.port}/#{token}"
    assert server.log == ""
    assert not any(b"127.0.0.1" in file.read_bytes() for file in tmp_path.iterdir())
    trials, people = pxd.experiment_export(tmp_path, frame_times=True), pxd.experiment_status(tmp_path)
    assert trials[["participant", "rt"]].to_numpy().tolist() == [["p002", 0.1]]
    assert token not in trials.to_csv() + people.to_csv()
    assert pxd.experiment_status(tmp_path, links="https://lab.test/a")["link"][1] == f"https://lab.test/a/#{token}"
