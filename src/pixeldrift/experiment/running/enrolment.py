"""Who is in the study: names, personal links, and withdrawal."""

import re
import sqlite3

from pixeldrift.errors import InputError, WriteError
from pixeldrift.experiment.database.store import Row, Store, new_token


def name_of(number: int) -> str:
    return f"p{number:03d}"


def everyone(store: Store) -> dict[str, Row]:
    return {name_of(person["id"]): person for person in store.rows("SELECT * FROM participants ORDER BY id")}


def return_code(token: str) -> str:
    """The first 48 bits of a token: few enough to write down, and too many to guess through a server."""
    return token[:12]


def invite(store: Store, count: int) -> None:
    """Add personal links until there are `count`."""
    for _ in range(count - store.value("SELECT count(*) FROM participants WHERE external_id IS NULL")):
        store.insert("participants", {"token": new_token()})


def _find(store: Store, text: str, by: str | None) -> Row:
    """The person with this name or external ID. `by` says which of the two it is, and is needed if it could be both."""
    if by not in (None, "name", "external_id"):
        raise InputError(f"--by must be name or external_id, not '{by}'.")
    named = everyone(store).get(text)
    other = store.row("SELECT * FROM participants WHERE external_id = ?", text)
    # Even if no one has that name now: a command that is run twice must not delete a second person.
    if by is None and other and other != named and re.fullmatch(r"p\d{3,}", text):
        raise InputError(
            f"{store.name}: '{text}' could be a participant's name, and is also the external ID of "
            f"{name_of(other['id'])}. Nothing was deleted. Pass --by name or --by external_id."
        )
    person = {"name": named, "external_id": other, None: named or other}[by]
    if person is None:
        raise InputError(f"{store.name}: has no participant '{text}'. 'pixeldrift experiment status' lists them.")
    return person


def withdraw(store: Store, name: str, by: str | None = None) -> int:
    """Delete a person, known by name or by external ID. Returns how many trials went with them."""
    person = _find(store, name, by)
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
