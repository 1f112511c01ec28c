import asyncio
import ssl
import sys
from dataclasses import replace

import pytest
import trustme
from aiohttp import web

from parlour.errors import ProviderError
from parlour.providers import Demand, Progress, batching, connection
from tests.rig.model_server import Reply
from tests.rig.waiting import until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Streams are not held on Windows.")

WORDS = [f"w{number} " for number in range(40)]


@pytest.fixture(autouse=True)
def crowd_of_one(monkeypatch):
    monkeypatch.setattr(batching, "CROWD", 1)


@pytest.fixture
def without_ticks(monkeypatch):
    """Only a screen can end a hold."""
    tick = batching._Hold.tick
    monkeypatch.setattr(batching._Hold, "tick", lambda hold, now: tick(hold, now) and False)


class Reading:
    """One answer, read in the background as a screen's turn would."""

    def __init__(self, caller, **settings):
        self.demand = Demand()
        self.progress = Progress()
        self.pieces = []
        request = replace(caller.request(**settings), demand=self.demand)
        self.task = asyncio.create_task(self._read(caller.providers.stream(request, self.progress)))

    async def _read(self, outputs):
        async for output in outputs:
            if isinstance(output, str):
                self.pieces.append(output)

    @property
    def text(self):
        return "".join(self.pieces)

    async def until_words_wait(self, size=1):
        async with asyncio.timeout(10):
            while self.demand.unread_bytes < size:
                await asyncio.sleep(0.01)


async def test_a_crowd_gets_every_word_in_fewer_pieces_and_leaves_its_connections_usable(caller, model):
    model.script = lambda call: Reply(WORDS, tokens_per_second=200)
    readings = [Reading(caller) for _member in range(6)]
    for reading in readings:
        await reading.task
        assert reading.text == "".join(WORDS)
        assert len(reading.pieces) < len(WORDS)
    assert (await caller.outputs())[:-1] == WORDS


async def test_a_stream_that_breaks_off_while_it_is_held_keeps_its_words(caller, model):
    model.script = lambda call: Reply(WORDS, tokens_per_second=200, hang_up=True)
    reading = Reading(caller)
    with pytest.raises(ProviderError):
        await reading.task
    assert reading.text == "".join(WORDS)


async def test_a_very_quick_model_is_read_whole(caller, model):
    words = WORDS * 100
    model.script = lambda call: Reply(words, tokens_per_second=20_000)
    reading = Reading(caller)
    await reading.task
    assert reading.text == "".join(words)


@pytest.fixture
async def secure_url(model, monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    monkeypatch.setattr(connection, "tls_context", connection.tls_context.__wrapped__)  # not the one made earlier
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    runner = web.AppRunner(model.app(), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    yield f"https://127.0.0.1:{runner.addresses[0][1]}/v1"
    await runner.cleanup()


@pytest.mark.parametrize("has_tls", [False, True])
async def test_a_screen_gets_the_words_that_are_held_when_it_asks(
    configured, model, secure_url, has_tls, without_ticks, monkeypatch
):
    monkeypatch.setattr(batching, "CATCH_UP_SECONDS", 10)
    model.script = lambda call: Reply(WORDS, tokens_per_second=50)
    caller = configured(providers={"own": {"baseUrl": secure_url if has_tls else model.url}})
    reading = Reading(caller, provider="own", model="rig-model")
    await reading.until_words_wait()
    before = reading.text
    await reading.demand.catch_up()
    assert len(reading.text) > len(before)
    while not reading.task.done():
        await reading.demand.catch_up()
        await asyncio.sleep(0.05)
    await reading.task
    assert reading.text == "".join(WORDS)


async def test_the_words_that_were_held_when_an_answer_is_stopped_are_billed(caller, model, without_ticks):
    model.script = lambda call: Reply(WORDS * 10, tokens_per_second=200)
    reading = Reading(caller)
    await reading.until_words_wait(size=2000)
    reading.task.cancel()
    await asyncio.wait([reading.task])
    assert reading.progress.unseen_tokens >= 2000 // 200


async def test_a_stream_with_a_short_timeout_is_not_held_into_a_stall(configured, model, without_ticks):
    model.script = lambda call: Reply(WORDS, tokens_per_second=25)
    caller = configured(providers={"own": {"baseUrl": model.url, "timeoutSeconds": 1}})
    reading = Reading(caller, provider="own", model="rig-model")
    await asyncio.wait_for(reading.task, 20)
    assert reading.text == "".join(WORDS)


async def test_reasoning_is_not_held_so_the_first_word_after_it_comes_unasked(caller, model, without_ticks):
    model.script = lambda call: Reply(["<think>", *WORDS, "</think>", "Yes", *WORDS * 10], tokens_per_second=200)
    reading = Reading(caller)
    await reading.until_words_wait()
    assert reading.text.startswith("Yes")
    assert reading.progress.unseen_tokens >= len("".join(WORDS)) // 4
    reading.task.cancel()
    await asyncio.wait([reading.task])


async def test_reasoning_that_begins_and_ends_within_one_read_is_billed(caller, model, without_ticks):
    model.script = lambda call: Reply(
        ["Well", ".\n", "<think>", *WORDS, "</think>", *WORDS * 10], tokens_per_second=200
    )
    reading = Reading(caller)
    await reading.until_words_wait(size=12_000)
    await reading.demand.catch_up()
    await until(lambda: "w0" in reading.text)
    assert reading.progress.unseen_tokens >= len("".join(WORDS)) // 4
    reading.task.cancel()
    await asyncio.wait([reading.task])
