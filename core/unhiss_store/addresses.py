"""Which addresses the service may call on a user's behalf."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from unhiss.base.errors import UsageError

_CARRY_IPV4 = (IPv6Network("64:ff9b::/96"), IPv6Network("::ffff:0:0/96"), IPv6Network("::/96"))
_REFUSAL = "webhooks to private and loopback addresses are not allowed here"


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if any(address in network for network in _CARRY_IPV4):
            address = IPv4Address(int(address) & 0xFFFFFFFF)
        elif address.sixtofour or address.teredo or address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def refuse_plainly_private(host: str) -> None:
    """What can be told with no DNS look-up, for an early answer. `resolve_allowed` has the last word."""
    with suppress(ValueError):
        if host.rstrip(".").rpartition(".")[2] == "localhost" or not is_public(host.strip("[]")):
            raise UsageError(_REFUSAL)


def resolve_allowed(host: str, *, allow_private: bool) -> list[str]:
    found = list(dict.fromkeys(str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)))
    if not allow_private and not all(map(is_public, found)):
        raise UsageError(_REFUSAL)
    return found
