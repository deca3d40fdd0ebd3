"""Who has a place in the study, and so counts in its size and in the balance of its conditions.

Consent takes a place. It is kept for good once the first sitting is complete, and until then only while it is in use.
"""

import json
from collections import Counter
from random import Random

from pixeldrift.experiment.database.store import Row, Store
from pixeldrift.experiment.design.settings import Settings
from pixeldrift.experiment.protocol import POST, PRE
from pixeldrift.experiment.running.messages import BARRED, Refusal

_HOLDERS = """
SELECT id, external_id, condition FROM participants
WHERE claimed > ?1
   OR (SELECT sent FROM trials WHERE participant = id ORDER BY attempt DESC LIMIT 1) > ?1
   OR EXISTS (SELECT 1 FROM trials WHERE participant = id AND trial = ?2 AND response IS NOT NULL AND trial > 0)
"""


def holders(store: Store, settings: Settings, now: float) -> dict[int, Row]:
    """The people who have a place, by their number."""
    first_sitting = len(settings.protocol.test_coherences) * settings.protocol.test_block_trials
    people = store.rows(_HOLDERS, now - 60 * settings.recruitment.hold_minutes, first_sitting)
    return {person["id"]: person for person in people}


def require_room(store: Store, settings: Settings, person: Row | None, now: float) -> None:
    """Refuse a newcomer to the shared link if every place is taken. Whoever has a condition can always go on."""
    if person and (person["condition"] or person["external_id"] is None):
        return
    taken = {number for number, holder in holders(store, settings, now).items() if holder["external_id"]}
    if len(taken) >= settings.recruitment.open_places and not (person and person["id"] in taken):
        raise Refusal(BARRED, settings.say("full"))


def assignment(store: Store, settings: Settings, now: float, random: Random) -> Row:
    """A condition among those with the fewest people, and two different orders for the tests."""
    sizes = Counter(person["condition"] for person in holders(store, settings, now).values())
    names = [condition.name for condition in settings.conditions]
    coherences = settings.protocol.test_coherences
    before = after = random.sample(coherences, len(coherences))
    while after == before and len(set(coherences)) > 1:
        after = random.sample(coherences, len(coherences))
    return {
        "condition": min(random.sample(names, len(names)), key=sizes.__getitem__),
        "test_orders": json.dumps({PRE: before, POST: after}),
    }
