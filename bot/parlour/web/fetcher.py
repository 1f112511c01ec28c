"""Opens every address that comes from a member, an admin or a page."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass
from urllib.parse import urljoin

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from parlour.documents.limits import LARGE_BYTES, MAX_FILE_BYTES, check_size
from parlour.errors import InputError
from parlour.i18n import _
from parlour.proxies import Proxies
from parlour.web import guard
from parlour.web.concurrency import place_for_large_body, place_to_fetch
from parlour.web.refresh import refresh_target

SECONDS = 15
MAX_REDIRECTS = 5
MAX_HTML_BYTES = 5 << 20
MAX_HEADER_BYTES = 32 << 10  # the security policies of large sites exceed aiohttp's 8 KB
REDIRECTS = (301, 302, 303, 307, 308)
HTML_TYPES = ("text/html", "application/xhtml+xml")
ROBOT_NAME = "Parlour"
HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; {ROBOT_NAME}; a Discord bot)",
    "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
}


class FetchError(InputError):
    """Says why an address could not be read, and leaves naming the address to the caller."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True, slots=True)
class Fetched:
    """What a server sent."""

    url: str
    """The address after all redirects."""
    media_type: str
    data: bytes
    charset: str | None = None


class Fetcher:
    """Fetches from public hosts and from those that the operator lists. It keeps no cookies and no connections."""

    def __init__(self, allowed_hosts: Collection[str] = ()) -> None:
        self._allowed_hosts = allowed_hosts
        self._proxies = Proxies()

    async def get(
        self,
        address: str,
        *,
        max_bytes: int = MAX_FILE_BYTES,
        check: Callable[[URL], Awaitable[None]] | None = None,
        follows_refresh: bool = False,
    ) -> Fetched:
        """Raises InputError. `check` sees each address before it is opened, redirects too, and may raise as well.

        With `follows_refresh`, a page that only leads to another is a redirect like any other.
        """
        seconds_left: float = SECONDS
        try:
            for _hop in range(MAX_REDIRECTS + 1):
                url = guard.parse(address)
                if check:  # it may fetch too, so it runs while no place is held
                    await check(url)
                async with place_to_fetch(f"{url.raw_host}:{url.port}"), asyncio.timeout(seconds_left):
                    started_at = time.monotonic()
                    answer = await self._request(url, max_bytes)
                seconds_left -= time.monotonic() - started_at
                if follows_refresh and isinstance(answer, Fetched) and answer.media_type in HTML_TYPES:
                    answer = await refresh_target(answer.url, answer.data) or answer
                if isinstance(answer, Fetched):
                    return answer
                address = urljoin(str(url), answer)
        except TimeoutError:
            raise FetchError(_("It did not load within {seconds} seconds.", seconds=SECONDS)) from None
        except InputError:
            raise
        except socket.gaierror:
            raise FetchError(_("No site of that name could be found.")) from None
        except aiohttp.ClientSSLError:
            raise FetchError(_("The site has no valid security certificate.")) from None
        except ValueError:
            raise FetchError(_("It does not lead to a valid web address.")) from None
        except (aiohttp.ClientError, OSError):
            raise FetchError(_("The site could not be reached, or broke off its answer.")) from None
        raise FetchError(_("It redirects more than {limit} times.", limit=MAX_REDIRECTS))

    async def _request(self, url: URL, max_bytes: int) -> Fetched | str:
        """The answer, or where it redirects to."""
        proxy = self._proxies.for_url(url)
        is_listed = guard.is_listed(url, self._allowed_hosts)
        found = [] if proxy and is_listed else await look_up(url)
        is_public = found and all(guard.is_public(each["host"]) for each in found)
        if not (is_public or is_listed):
            raise FetchError(_("It is not a public address, so I do not open it."))
        connector = aiohttp.TCPConnector(resolver=None if proxy else _Checked(found))
        session = aiohttp.ClientSession(connector=connector, headers=HEADERS, max_field_size=MAX_HEADER_BYTES)
        async with session, session.get(url, proxy=proxy, allow_redirects=False) as response:
            if response.status in REDIRECTS and "Location" in response.headers:
                return response.headers["Location"]
            if response.status >= 300:
                raise FetchError(_refusal(response.status), response.status)
            if response.content_type.startswith(("video/", "audio/")):
                raise FetchError(_("It is a video or a recording, which I cannot read from a link."))
            if response.content_type in HTML_TYPES:
                max_bytes = min(max_bytes, MAX_HTML_BYTES)
            return Fetched(str(url), response.content_type, await read_body(response, max_bytes), response.charset)


class _Checked(AbstractResolver):
    """Gives the addresses that were checked. A second look-up might give others."""

    def __init__(self, found: list[ResolveResult]) -> None:
        self._found = found

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return self._found

    async def close(self) -> None:
        pass


async def look_up(url: URL) -> list[ResolveResult]:
    return await aiohttp.ThreadedResolver().resolve(url.raw_host or "", url.port or 0, socket.AF_UNSPEC)


async def read_body(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    """The limit counts unpacked bytes, so a small compressed body cannot grow past it."""
    check_size(response.content_length or 0, max_bytes)
    body = bytearray()
    async with AsyncExitStack() as stack:
        async for chunk in response.content.iter_any():
            if len(body) <= LARGE_BYTES < len(body) + len(chunk):
                await stack.enter_async_context(place_for_large_body())
            body += chunk
            check_size(len(body), max_bytes)
    return bytes(body)


def _refusal(status: int) -> str:
    if status in (401, 402, 403):
        return _("The site wants a login, or does not let bots in (HTTP {status}).", status=status)
    if status in (404, 410):
        return _("The page was not found (HTTP {status}).", status=status)
    return _("The site answered with an error (HTTP {status}).", status=status)
