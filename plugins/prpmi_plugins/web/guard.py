"""Fetch addresses that strangers chose, without ever reaching into the user's own network."""

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from prpmi import PrpmiError
from prpmi.shared.http import Reply, Service

MAX_PAGE_BYTES = 2 << 20
MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)
NAT64 = ip_network("64:ff9b::/96")
GLOBAL_UNICAST = ip_network("2000::/3")


def is_public(address: IPv4Address | IPv6Address) -> bool:
    """Whether an address is on the open internet, as is any IPv4 address wrapped inside it."""
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    if address in NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if wrapped := address.ipv4_mapped or address.sixtofour:
        return is_public(wrapped)
    return address.is_global and address in GLOBAL_UNICAST


def public_address(host: str) -> str:
    """The IP address of a host, all of whose addresses must be public."""
    try:
        found = [
            str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        ]
    except (OSError, UnicodeError) as error:
        raise PrpmiError(f"{host} could not be looked up: {error}.") from None
    if not all(is_public(ip_address(address)) for address in found):
        raise PrpmiError(f"{host} has a private address.")
    return found[0]


@dataclass(frozen=True)
class Fetcher:
    """Gets pages from public addresses only."""

    locate: Callable[[str], str] = public_address

    def get(
        self, url: str, deadline: float, admit: Callable[[httpx.URL], None] | None = None
    ) -> Reply:
        """Follow `url` and its redirects. `admit` sees each address first, and may raise."""
        try:
            target = httpx.URL(url)
            for _ in range(MAX_REDIRECTS + 1):
                if target.scheme not in ("http", "https") or not target.host or target.userinfo:
                    raise PrpmiError(f"{target} is no web page.")
                if admit:
                    admit(target)
                reply = self._get_once(target, deadline - time.monotonic())
                if reply.status not in REDIRECTS:
                    return reply
                target = target.join(reply.headers.get("location", ""))
        except (httpx.InvalidURL, UnicodeError) as error:
            raise PrpmiError(f"{url} leads to no valid address: {error}.") from None
        raise PrpmiError(f"{url} redirects more than {MAX_REDIRECTS} times.")

    def _get_once(self, url: httpx.URL, seconds: float) -> Reply:
        if seconds <= 0:
            raise PrpmiError(f"No time is left for {url}.")
        host = url.raw_host.decode()
        # Connect to the address that was checked: a second look-up might give another. Sites
        # share addresses, so a connection that was verified for one name must not be reused.
        pinned = url.copy_with(host=self.locate(host))
        headers = {"Host": url.netloc.decode(), "Connection": "close"}
        site = Service(host, check=lambda _: None, seconds=seconds, max_bytes=MAX_PAGE_BYTES)
        return site.send("GET", str(pinned), headers=headers, extensions={"sni_hostname": host})
