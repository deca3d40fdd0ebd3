"""Keeps one client from taking every open place. Addresses are held in memory, and only for a while."""

from collections.abc import Callable
from ipaddress import ip_address, ip_network
from typing import final

from pixeldrift.experiment.design.settings import Settings
from pixeldrift.experiment.running.messages import CROWDED, Refusal

UNKNOWN_GAP_S = 2
"""Behind a proxy that passes on no address, everyone looks alike. They are slowed to this, but not kept out."""


@final
class Gate:
    """An address may take `places_per_address` places at once, and then as many in each `hold_minutes`."""

    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        self._settings, self._clock = settings, clock
        self._rested: dict[str | None, float] = {}  # when each address will have its whole allowance again

    def admit(self, host: str, forwarded: bool) -> None:
        """Count a place, or refuse it. `forwarded` says whether a proxy named the client."""
        rules, now, client = self._settings.recruitment, self._clock(), _client(host, forwarded)
        gap = 60 * rules.hold_minutes / rules.places_per_address if client else UNKNOWN_GAP_S
        self._rested = {other: rested for other, rested in self._rested.items() if rested > now}
        rested = self._rested.get(client, now)
        if rested - now > (rules.places_per_address - 1) * gap:
            raise Refusal(CROWDED, self._settings.say("crowded"))
        self._rested[client] = rested + gap


def _client(host: str, forwarded: bool) -> str | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_loopback and not forwarded:
        return None
    return str(ip_network((address, 64), strict=False) if address.version == 6 else address)  # a home has a whole /64
