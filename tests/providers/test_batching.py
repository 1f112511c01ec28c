import asyncio

import pytest

from parlour.errors import ProviderError
from parlour.providers import batching
from tests.rig.model_server import Reply

WORDS = [f"w{number} " for number in range(40)]


@pytest.fixture(autouse=True)
def small_crowd(monkeypatch):
    monkeypatch.setattr(batching, "CROWD", 3)


def pieces(outputs):
    return [output for output in outputs if isinstance(output, str)]


async def test_a_crowd_gets_every_word_in_fewer_pieces_and_leaves_its_connections_usable(caller, model, monkeypatch):
    sockets = []
    socket_of = batching.socket_of
    monkeypatch.setattr(batching, "socket_of", lambda response: sockets.append(socket_of(response)) or sockets[-1])
    model.script = lambda call: Reply(WORDS, tokens_per_second=200)
    for outputs in await asyncio.gather(*(caller.outputs() for _member in range(6))):
        assert "".join(pieces(outputs)) == "".join(WORDS)
        assert len(pieces(outputs)) < len(WORDS)
    assert any(sockets)
    assert pieces(await caller.outputs()) == WORDS


async def test_a_stream_that_breaks_off_in_a_crowd_keeps_its_words(caller, model):
    model.script = lambda call: Reply(WORDS, tokens_per_second=200, hang_up=True)

    async def read():
        found = []
        with pytest.raises(ProviderError):
            async for output in caller.providers.stream(caller.request()):
                found.append(output)
        return "".join(pieces(found))

    assert await asyncio.gather(*(read() for _member in range(6))) == ["".join(WORDS)] * 6
