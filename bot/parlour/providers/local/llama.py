"""The process that fetches and serves one local model.

It reads its order as a line of JSON, answers with another, and exits when its input closes. That happens however
the bot ends, so a killed bot leaves no server behind.
"""

import os
import sys
import threading
from typing import Any

import orjson
import xllamacpp

from parlour.errors import SetupError
from parlour.messages import Json
from parlour.providers.local.weights import fetch

SLOTS = 4  # answers written at once; they share the context
PROMPT_CACHE_MEGABYTES = 512


def _serve(path: str, order: Json) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.chat_template = order["template"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [order["key"]]
    params.ui = False
    params.endpoint_slots = False
    params.n_ctx = order["context"]
    params.n_parallel = SLOTS
    params.kv_unified = True
    params.cache_ram_mib = PROMPT_CACHE_MEGABYTES
    # Its threads spin while they wait, so more of them than there are physical cores makes it slower.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = max(1, (os.cpu_count() or 1) // 2)
    return xllamacpp.Server(params)


def _exit_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def main() -> None:
    order = orjson.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    answers = os.dup(sys.stdout.fileno())
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    try:
        path = order.get("path") or str(fetch(order["repository"]))
    except SetupError as error:
        os.write(answers, orjson.dumps({"error": str(error)}) + b"\n")
        return
    os.dup2(nowhere, sys.stderr.fileno())  # llama.cpp's log is long, and can quote a conversation
    server = _serve(path, order)
    os.write(answers, orjson.dumps({"url": f"{server.listening_address}/v1"}) + b"\n")
    threading.Event().wait()


if __name__ == "__main__":
    main()
