"""Sends Discord's traffic through the proxy that the environment names.

discord.py ignores the environment, and its own `proxy` option knows nothing of NO_PROXY. Its API calls, interaction
webhooks, gateway and downloads all share one connector, so the choice is made there.
"""

import aiohttp
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from parlour.proxies import Proxies


def connector() -> aiohttp.TCPConnector:
    """Call it inside the event loop. Like discord.py's own connector, it has no limit."""
    proxies = Proxies()
    if proxies.are_set:
        return _ProxyConnector(proxies)
    return aiohttp.TCPConnector(limit=0)


class _ProxyConnector(aiohttp.TCPConnector):
    """Follows HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY."""

    def __init__(self, proxies: Proxies) -> None:
        super().__init__(limit=0)
        self._proxies = proxies

    async def connect(
        self,
        req: aiohttp.ClientRequest,
        traces: list[Trace],
        timeout: aiohttp.ClientTimeout,  # noqa: ASYNC109
    ) -> Connection:
        if proxy := self._proxies.for_url(req.url):
            req.update_proxy(proxy, None, None)
        return await super().connect(req, traces, timeout)
