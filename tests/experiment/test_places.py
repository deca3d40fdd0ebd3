"""The shared link: who gets a place, who keeps it, and who may open it."""

from functools import partial

import pytest
from experiment.rig import shown, sit
from typer.testing import CliRunner

import pixeldrift as pxd
from pixeldrift.cli import app
from pixeldrift.experiment.database.store import new_token
from pixeldrift.experiment.running import shared_link
from pixeldrift.experiment.running.messages import Joining, Refusal
from pixeldrift.experiment.simulation import SEAT
from pixeldrift.experiment.web.gate import Gate

MINUTE = 60
SHARED = {"recruitment.participants": 0, "recruitment.open_places": 3}


def join(engine, name, admit=lambda: None):
    joining = Joining(token=new_token(), external_id=name)
    shared_link.join(engine, engine.store.join_token(), joining, admit)
    return joining.token


def arrive(engine, name, *keys):
    return shared_link.arrive(engine, engine.store.join_token(), name, keys)


def test_places_that_are_not_used_come_back_with_their_conditions(start):
    engine, _ = start(SHARED)
    stays, leaves, looks = (join(engine, name) for name in ("stays", "leaves", "looks"))
    sit(engine, stays, 4)
    sit(engine, leaves, 1)
    engine.clock.sleep(14 * MINUTE)
    for step in (arrive, join):
        with pytest.raises(Refusal, match="full"):
            step(engine, "early")
    engine.clock.sleep(2 * MINUTE)
    newcomers = [join(engine, name) for name in ("new", "newer")]
    for token in newcomers:
        shown(engine, token)
    assert len({engine.person(token)["condition"] for token in [stays, *newcomers]}) == 3
    with pytest.raises(Refusal, match="full"):
        engine.begin(looks, SEAT)
    assert engine.trial(leaves, engine.begin(leaves, SEAT)["visit"])["trial"] == 2


def test_a_place_is_held_through_a_long_block(start):
    engine, _ = start(SHARED | {"recruitment.open_places": 1})
    sit(engine, token := join(engine, "slow"), 1)
    engine.clock.sleep(10 * MINUTE)
    engine.trial(token, 1)
    engine.clock.sleep(10 * MINUTE)
    with pytest.raises(Refusal, match="full"):
        join(engine, "next")


def test_a_screen_that_is_too_slow_gets_no_condition(start):
    engine, (token, *_) = start()
    engine.consent(token)
    with pytest.raises(Refusal, match="frames a second"):
        engine.begin(token, SEAT.model_copy(update={"refresh_hz": 20}))
    assert engine.person(token)["condition"] is None


def test_an_id_alone_opens_a_place_only_until_something_is_answered(start):
    engine, _ = start(SHARED | {"recruitment.open_places": 1})
    first = join(engine, "ann")
    shown(engine, first)
    assert set(arrive(engine, "ann", "")) == {"text"}
    sit(engine, second := join(engine, "ann"), 1)
    with pytest.raises(Refusal, match="not valid"):
        engine.state(first)
    for key in ["", first, second[:11], "é" * 12]:
        assert arrive(engine, "ann", key) == {"begun": True}
    with pytest.raises(Refusal, match="another window"):
        join(engine, "ann")
    assert arrive(engine, "ann", "", engine.state(second)["return_code"]) == {"token": second}


@pytest.mark.parametrize(
    ("hosts", "forwarded", "gap"),
    [
        (["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.2"], False, 180),
        (["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"], True, 180),
        (["127.0.0.1", "unknown", "192.0.2.2"], False, 2),
    ],
)
def test_one_client_cannot_take_every_place(start, tmp_path, hosts, forwarded, gap):
    """The addresses are only text here. The first two are one client's."""
    engine, _ = start(SHARED | {"recruitment.open_places": 56})
    gate = Gate(engine.settings, engine.clock)
    greedy, alias, other = (partial(gate.admit, host, forwarded) for host in hosts)
    for number in [0, 1, 2, 3, 4, 4]:
        join(engine, f"id{number}", greedy)
    engine.clock.sleep(gap - 1)
    with pytest.raises(Refusal, match="from your network"):
        join(engine, "refused", alias)
    join(engine, "other", other)
    engine.clock.sleep(1)
    join(engine, "later", greedy)
    assert pxd.experiment_status(tmp_path)["external_id"].tolist()[4:] == ["id4", "other", "later"]


def test_withdraw_asks_which_person_is_meant(start, tmp_path):
    engine, _ = start({"recruitment.open_places": 3})
    for name in ("p001", "p002", "p006"):
        join(engine, name)
    for by in (None, "id"):
        with pytest.raises(pxd.InputError, match="--by" if by else "also the external ID of p004"):
            pxd.experiment_withdraw(tmp_path, "p001", by=by)
    CliRunner().invoke(app, ["experiment", "withdraw", str(tmp_path), "p001", "--by", "name", "--yes"])
    with pytest.raises(pxd.InputError, match="also the external ID"):
        pxd.experiment_withdraw(tmp_path, "p001")
    pxd.experiment_withdraw(tmp_path, "p002", by="external_id")
    pxd.experiment_withdraw(tmp_path, "p006")
    assert pxd.experiment_status(tmp_path)["participant"].tolist() == ["p002", "p003", "p004"]
