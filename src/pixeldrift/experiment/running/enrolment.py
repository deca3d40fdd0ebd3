"""Who is in the study: links, joining, assignment to a condition, and withdrawal."""

import json
import secrets
import sqlite3
from collections import Counter
from random import Random

from pixeldrift.errors import InputError, WriteError
from pixeldrift.experiment.database.store import Row, Store, new_token
from pixeldrift.experiment.design.settings import Settings
from pixeldrift.experiment.protocol import POST, PRE
from pixeldrift.experiment.running.messages import NOT_NOW, UNKNOWN_LINK, Joining, Refusal

_UNKNOWN = "This link is not valid. Check that you copied all of it, or ask the researcher."


def name_of(number: int) -> str:
    return f"p{number:03d}"


def everyone(store: Store) -> dict[str, Row]:
    return {name_of(person["id"]): person for person in store.rows("SELECT * FROM participants ORDER BY id")}


def identify(store: Store, token: str) -> Row:
    person = store.row("SELECT * FROM participants WHERE token = ?", token)
    if person is None:
        raise Refusal(UNKNOWN_LINK, _UNKNOWN)
    return person


def invite(store: Store, count: int) -> None:
    """Add personal links until there are `count`."""
    for _ in range(count - store.value("SELECT count(*) FROM participants WHERE external_id IS NULL")):
        store.insert("participants", {"token": new_token()})


def join(store: Store, settings: Settings, join_token: str, joining: Joining) -> None:
    """Give a newcomer an open place. An ID is no secret, so it never opens a place that is taken."""
    if not secrets.compare_digest(join_token.encode(), store.value("SELECT join_token FROM study").encode()):
        raise Refusal(UNKNOWN_LINK, _UNKNOWN)
    with store.transaction():
        if store.row("SELECT 1 FROM participants WHERE token = ?", joining.token):
            return
        if store.row("SELECT 1 FROM participants WHERE external_id = ?", joining.external_id):
            raise Refusal(
                NOT_NOW, "You joined in another browser. Use that one or your personal link, or ask the researcher."
            )
        if store.value("SELECT count(external_id) FROM participants") >= settings.recruitment.open_places:
            raise Refusal(NOT_NOW, "Sorry, this study is full.")
        store.insert("participants", joining.model_dump())


def assignment(store: Store, settings: Settings, random: Random) -> Row:
    """A condition among those with the fewest people, and two different orders for the tests."""
    sizes = Counter(person["condition"] for person in store.rows("SELECT condition FROM participants"))
    names = [condition.name for condition in settings.conditions]
    coherences = settings.protocol.test_coherences
    before = after = random.sample(coherences, len(coherences))
    while after == before and len(set(coherences)) > 1:
        after = random.sample(coherences, len(coherences))
    return {
        "condition": min(random.sample(names, len(names)), key=sizes.__getitem__),
        "test_orders": json.dumps({PRE: before, POST: after}),
    }


def withdraw(store: Store, name: str) -> int:
    """Delete a person, known by name or by external ID. Returns how many trials went with them."""
    people = everyone(store)
    person = people.get(name) or next((each for each in people.values() if each["external_id"] == name), None)
    if person is None:
        raise InputError(f"{store.name}: has no participant '{name}'. 'pixeldrift experiment status' lists them.")
    with store.transaction():
        count: int = store.value("SELECT count(*) FROM trials WHERE participant = ?", person["id"])
        store.connection.execute("DELETE FROM participants WHERE id = ?", [person["id"]])
    try:
        store.scrub()
    except sqlite3.OperationalError as error:
        raise WriteError(
            f"{store.name}: '{name}' is deleted, but the file could not be rewritten ({error}), so it may hold traces "
            f'of them. Free some space on its disk, and run: sqlite3 "{store.name}" VACUUM'
        ) from error
    return count
