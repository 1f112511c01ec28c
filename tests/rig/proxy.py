"""An HTTP proxy on loopback that records what passes through it."""

import asyncio
import contextlib
import re
from urllib.parse import urlsplit


class Proxy:
    """Passes on requests for 127.0.0.1 and refuses all others. `seen` holds every byte that clients sent."""

    def __init__(self):
        self.seen = bytearray()
        self._clients = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_error):
        self._server.close()
        for task in self._clients:
            task.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    async def _serve(self, reader, writer):
        self._clients.add(asyncio.current_task())
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            head = await reader.readuntil(b"\r\n\r\n")
            self.seen += head
            method, target = head.decode().split()[:2]
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            if url.hostname != "127.0.0.1":
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            far_reader, far_writer = await asyncio.open_connection(url.hostname, url.port)
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                far_writer.write(_without_origin(head))
            await asyncio.gather(_copy(reader, far_writer, self.seen), _copy(far_reader, writer, bytearray()))


async def _copy(reader, writer, record):
    with contextlib.closing(writer):
        while data := await reader.read(65536):
            record += data
            writer.write(_without_origin(data))


def _without_origin(data):
    """A request to a proxy names the whole address. The server expects only the path."""
    return re.sub(rb"^([A-Z]+ )http://[^/ ]+", rb"\1", data)
