"""A web site on loopback."""

from aiohttp import web
from aiohttp.test_utils import RawTestServer


def article(title, body):
    """A page with the menus that real ones have."""
    return f"""<!doctype html><html><head><title>{title} | The Site</title></head><body>
        <div class="menu"><ul><li><a href="/">Home</a></li><li><a href="/shop">MENU shop</a></li></ul></div>
        <main><h1>{title}</h1>{body}</main>
        <footer>FOOTER All rights reserved</footer></body></html>"""


class Site:
    """Serves what `put` gave it, and answers 404 to anything else."""

    def __init__(self):
        self.requests = []
        self._handlers = {}
        self._server = RawTestServer(self._handle, host="127.0.0.1")

    async def __aenter__(self):
        await self._server.start_server()
        self.port = self._server.port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"
        return self

    async def __aexit__(self, *error):
        await self._server.close()

    @property
    def paths(self):
        return [request.raw_path for request in self.requests]

    def put(self, path, body=b"", media_type="text/html", status=200, **headers):
        """Returns the page's address."""

        async def handler(request):
            data = body.encode() if isinstance(body, str) else body
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            return web.Response(body=data, status=status, headers={"Content-Type": media_type} | named)

        return self.handle(path, handler)

    def handle(self, path, handler):
        self._handlers[path] = handler
        return self.url + path

    async def _handle(self, request):
        self.requests.append(request)
        if handler := self._handlers.get(request.path):
            return await handler(request)
        return web.Response(status=404)
