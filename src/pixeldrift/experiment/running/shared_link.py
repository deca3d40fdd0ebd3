"""The shared link, which is swapped for a personal one. An ID is no secret, so it never opens anyone's answers."""

import secrets
from collections.abc import Callable, Iterable

from pixeldrift.experiment.database.store import Row, Store
from pixeldrift.experiment.running.engine import Engine
from pixeldrift.experiment.running.enrolment import return_code
from pixeldrift.experiment.running.messages import NOT_NOW, UNKNOWN_LINK, Joining, Refusal
from pixeldrift.experiment.running.places import holders, require_room


def arrive(engine: Engine, join_token: str, external_id: str, keys: Iterable[str]) -> Row:
    """What follows the link: the person's `token`, the news that they have `begun` elsewhere, or the consent `text`.

    It stores nothing. `keys` are tokens that the browser remembers, or a return code.
    """
    person = _known_as(engine, join_token, external_id)
    if person:
        code = return_code(person["token"]).encode()
        if any(secrets.compare_digest(return_code(key).encode(), code) for key in keys):
            return {"token": person["token"]}
        if _has_begun(engine.store, person):
            return {"begun": True}
    require_room(engine.store, engine.settings, person, engine.clock())
    return {"text": engine.settings.text.model_dump()}


def join(engine: Engine, join_token: str, joining: Joining, admit: Callable[[], None]) -> None:
    """Record consent. If the ID has answered nothing so far, its place moves to this browser.

    Args:
        admit: Called if this takes a place, which it may refuse.
    """
    store = engine.store
    with store.transaction():
        person = _known_as(engine, join_token, joining.external_id)
        if store.row("SELECT 1 FROM participants WHERE token = ?", joining.token):
            return
        if person and _has_begun(store, person):
            raise Refusal(NOT_NOW, engine.settings.say("other_window"))
        had_place = person and person["id"] in holders(store, engine.settings, engine.clock())
        if person:
            anew = {"token": joining.token, "consented": None, "open_visit": None}
            store.update("participants", anew, id=person["id"])
        else:
            store.insert("participants", joining.model_dump())
        engine.consent(joining.token)
        if not had_place:
            admit()


def _known_as(engine: Engine, join_token: str, external_id: str) -> Row | None:
    if not secrets.compare_digest(join_token.encode(), engine.store.join_token().encode()):
        raise Refusal(UNKNOWN_LINK, engine.settings.say("bad_link"))
    return engine.store.row("SELECT * FROM participants WHERE external_id = ?", external_id)


def _has_begun(store: Store, person: Row) -> bool:
    return bool(store.row("SELECT 1 FROM trials WHERE participant = ? AND response IS NOT NULL", person["id"]))
