"""Chooses the proxy for an address, from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY."""

from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL


class Proxies:
    """The proxies that the environment named when this was made."""

    def __init__(self) -> None:
        self._by_scheme: dict[str, str] = getproxies_environment()
        self.are_set = bool(self._by_scheme)

    def for_url(self, url: URL) -> URL | None:
        scheme = "https" if url.scheme in ("https", "wss") else "http"
        address = (self._by_scheme.get(scheme) or self._by_scheme.get("all", "")).strip()
        if not address or proxy_bypass_environment(f"{url.raw_host}:{url.port}", self._by_scheme):
            return None
        proxy = URL(address if "://" in address else f"http://{address}")
        return proxy if proxy.scheme in ("http", "https") else None  # aiohttp cannot use a SOCKS proxy
