"""Decides which addresses may be fetched. Nothing here uses the network."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote, urlsplit

from yarl import URL

from parlour.links import MAX_LINK_LENGTH

GLOBAL_IPV6 = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")
# Some versions of Python count these as global. The last is Azure's service for its virtual machines.
NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")))
KEPT_AS_WRITTEN = "%/:?@!$&'()*+,;=[]"


def parse(address: str) -> URL:
    """What to request, without credentials or a fragment. Raises ValueError unless it is a web address."""
    address = address.strip()
    if len(address) > MAX_LINK_LENGTH:
        raise ValueError("too long")
    url = URL(address)
    if url.scheme not in ("http", "https") or not url.raw_host or not url.port:
        raise ValueError("not a web address")
    # A signed address stops working if its escapes are rewritten, which URL() would do.
    parts = urlsplit(address)
    target = parts.path or "/"
    if parts.query:
        target += f"?{parts.query}"
    return URL(f"{url.origin()}{quote(target, safe=KEPT_AS_WRITTEN)}", encoded=True)


def is_public(address: str) -> bool:
    """An IPv6 address that stands for an IPv4 address is judged by that one."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip in NAT64:
            return is_public(str(IPv4Address(ip.packed[-4:])))
        if inner := ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
        if ip not in GLOBAL_IPV6:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in NOT_PUBLIC)


def is_listed(url: URL, allowed_hosts: Collection[str]) -> bool:
    """Whether an entry names its host, alone or with its port."""
    host = (url.raw_host or "").rstrip(".")
    entries = (URL(f"//{entry}") for entry in allowed_hosts)
    return any(
        (entry.raw_host or "").rstrip(".") == host and entry.explicit_port in (None, url.port) for entry in entries
    )
