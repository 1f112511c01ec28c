"""The openai SDK's client, without the hundreds of typed models that come with `import openai`.

Parlour uses none of those, and they take 13 MB and a fifth of a second. Every private name of the SDK is in this file.
"""

import asyncio
import importlib.util
import sys
import threading
from typing import Any

import httpx2


def _defer(package: str) -> None:
    """Lets the package's modules be imported one by one. Its `__init__` runs when a name of its own is first used."""
    if package in sys.modules:
        return
    spec = importlib.util.find_spec(package)
    assert spec and spec.loader
    loader = spec.loader
    module = importlib.util.module_from_spec(spec)
    lock = threading.RLock()
    has_run = False

    def look_up(name: str) -> Any:
        nonlocal has_run
        is_private = name.startswith("_") and name not in ("__all__", "__title__", "__version__")
        if not is_private:  # the SDK's modules ask for each other by private names
            with lock:
                if not has_run:
                    has_run = True
                    loader.exec_module(module)
                    return getattr(module, name)
        if name in vars(module):  # another thread has just run it
            return vars(module)[name]
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = look_up
    sys.modules[package] = module
    parent, _dot, child = package.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


for _package in ("openai", "openai.types", "openai.lib"):
    _defer(_package)

from openai._base_client import DefaultAioHttpClient  # noqa: E402
from openai._client import AsyncOpenAI  # noqa: E402
from openai._exceptions import APIError, APIStatusError  # noqa: E402
from openai._streaming import AsyncStream  # noqa: E402
from openai._types import Omit  # noqa: E402

__all__ = ["APIError", "APIStatusError", "AsyncOpenAI", "AsyncStream", "DefaultAioHttpClient", "Omit", "transport_of"]


def transport_of(response: httpx2.Response) -> asyncio.Transport | None:
    """The socket under a response, below any TLS. None once the response has arrived whole, or if a name has moved."""
    found: Any = response.stream
    for name in ("_stream", "_aiohttp_response", "connection", "transport"):
        found = getattr(found, name, None)
    if tls := getattr(found, "_ssl_protocol", None):
        found = getattr(tls, "_transport", None)
    return found if isinstance(found, asyncio.Transport) else None
