"""Sends Discord's traffic through the proxy that the environment names.

discord.py ignores the environment, and its own `proxy` option knows nothing of NO_PROXY. Its API calls, interaction
webhooks, gateway and downloads all share one connector, so the choice is made there.
"""

from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.connector import Connection
from aiohttp.tracing import Trace
from yarl import URL


class ProxyConnector(aiohttp.TCPConnector):
    """Follows HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY. It must be made inside the event loop."""

    def __init__(self) -> None:
        super().__init__(limit=0)  # as in discord.py's own connector
        self._proxies: dict[str, str] = getproxies_environment()

    async def connect(
        self,
        req: aiohttp.ClientRequest,
        traces: list[Trace],
        timeout: aiohttp.ClientTimeout,  # noqa: ASYNC109
    ) -> Connection:
        if proxy := self._proxy_for(req):
            req.update_proxy(proxy, None, None)
        return await super().connect(req, traces, timeout)

    def _proxy_for(self, request: aiohttp.ClientRequest) -> URL | None:
        scheme = "https" if request.is_ssl() else "http"
        address = (self._proxies.get(scheme) or self._proxies.get("all", "")).strip()
        if not address or proxy_bypass_environment(f"{request.host}:{request.port}", self._proxies):
            return None
        proxy = URL(address if "://" in address else f"http://{address}")
        return proxy if proxy.scheme in ("http", "https") else None  # aiohttp cannot use a SOCKS proxy
