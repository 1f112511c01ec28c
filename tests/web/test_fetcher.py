import asyncio
import gzip
import socket
import tracemalloc

import pytest
from aiohttp import web

from parlour.errors import InputError
from parlour.web import Fetcher, concurrency, fetcher, guard
from tests.rig.waiting import until


@pytest.fixture
def get(site):
    return Fetcher([site.host]).get


async def test_a_listed_host_is_read_through_its_redirects(site, get):
    end = site.put("/end", "Hello", "text/plain; charset=utf-8")
    fetched = await get(site.put("/start", status=302, Location="end"))
    assert (fetched.url, fetched.media_type, fetched.data) == (end, "text/plain", b"Hello")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_however_it_is_spelled(site, host):
    with pytest.raises(InputError, match="not a public address"):
        await Fetcher().get(f"http://{host}:{site.port}/")
    assert not site.requests


async def test_each_redirect_is_checked(site, other_site, get):
    with pytest.raises(InputError, match="not a public address"):
        await get(site.put("/out", status=307, Location=other_site.put("/secret")))
    assert not other_site.requests


async def test_the_address_that_was_checked_is_the_one_connected_to(site, monkeypatch):
    look_up = socket.getaddrinfo
    names = []

    def recorded(host, *arguments, **options):
        names.append(host)
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", recorded)
    monkeypatch.setattr(guard, "is_public", lambda address: address == "127.0.0.1")
    site.put("/", "Hello")
    assert (await Fetcher().get(f"http://localhost:{site.port}/")).data == b"Hello"
    assert names == ["localhost"]


async def test_no_credentials_or_cookies_are_sent(site, get, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login operator password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    site.put("/a", status=302, Location=site.put("/b"), Set_Cookie="id=1")
    await get(f"http://name:word@{site.host}/a")
    assert len(site.requests) == 2
    assert not any({"Authorization", "Cookie", "Referer"} & set(request.headers) for request in site.requests)


async def test_behind_a_proxy_the_name_is_checked_first(site, other_site, monkeypatch):
    proxy = other_site
    proxy.put("/page", "From the proxy")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    with pytest.raises(InputError, match="not a public address"):
        await Fetcher().get(f"http://localhost:{site.port}/page")
    assert not proxy.requests
    assert (await Fetcher([site.host]).get(f"{site.url}/page")).data == b"From the proxy"
    assert not site.requests


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ({"status": 404}, "not found"),
        ({"status": 403}, "login"),
        ({"status": 503}, "HTTP 503"),
        ({"status": 302, "Location": "/page"}, "redirects more than 5"),
        ({"status": 302, "Location": "file:///page"}, "valid web address"),
        ({"body": b"x" * (6 << 20)}, "limit of 5 MB"),
        ({"body": b"not packed", "Content_Encoding": "gzip"}, "broke off"),
        ({"media_type": "video/mp4"}, "video"),
    ],
)
async def test_a_failure_says_why(site, get, page, reason):
    with pytest.raises(InputError, match=reason):
        await get(site.put("/page", **page))


async def test_a_small_body_cannot_unpack_past_the_limit(site, get):
    address = site.put("/page", gzip.compress(bytes(60 << 20)), Content_Encoding="gzip")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 1 MB"):
            await get(address, max_bytes=1 << 20)
        _now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20 << 20


async def test_a_page_that_trickles_runs_out_of_time(site, get, monkeypatch):
    async def trickle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b"x")
            await asyncio.sleep(0.02)

    monkeypatch.setattr(fetcher, "SECONDS", 0.2)
    with pytest.raises(InputError, match="did not load"):
        await get(site.handle("/page", trickle))


def put_slow(site, gate):
    async def slow(request):
        await gate.wait()
        return web.Response(text="Hello")

    return site.handle("/slow", slow)


async def test_a_slow_site_gets_few_fetches_at_once_and_holds_up_no_other(site, other_site):
    gate = asyncio.Event()
    address = put_slow(site, gate)
    fetches = asyncio.gather(*(Fetcher([site.host]).get(address) for _ in range(concurrency.AT_ONCE + 1)))
    await until(lambda: len(site.requests) >= concurrency.AT_ONCE_FOR_A_SITE)
    assert (await Fetcher([other_site.host]).get(other_site.put("/", "Quick"))).data == b"Quick"
    assert len(site.requests) == concurrency.AT_ONCE_FOR_A_SITE
    gate.set()
    assert {fetched.data for fetched in await fetches} == {b"Hello"}


async def test_a_fetch_that_finds_no_place_says_so(site, other_site, get, monkeypatch):
    monkeypatch.setattr(concurrency, "AT_ONCE", 1)
    monkeypatch.setattr(concurrency, "WAITING_SECONDS", 0.05)
    gate = asyncio.Event()
    first = asyncio.create_task(get(put_slow(site, gate)))
    await until(lambda: site.requests)
    with pytest.raises(InputError, match="too many links"):
        await Fetcher([other_site.host]).get(other_site.put("/"))
    gate.set()
    await first
    assert not other_site.requests


async def test_large_bodies_take_turns_and_small_ones_do_not_wait(site, get, monkeypatch):
    monkeypatch.setattr(concurrency, "LARGE_AT_ONCE", 1)
    async with concurrency.place_for_large_body():
        large = asyncio.create_task(get(site.put("/large", bytes(2 << 20), "application/pdf")))
        await get(site.put("/small", "Hello"))
        await asyncio.wait([large], timeout=0.1)
        assert not large.done()
    assert len((await large).data) == 2 << 20
