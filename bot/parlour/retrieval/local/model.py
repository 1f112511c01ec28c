"""Talks to the process that runs a local embedding model.

The model needs some hundred megabytes, and loading it holds the interpreter lock. In a process of its own it stalls
nothing. That process starts at the first use, outlives reloads of the config, and ends when this one does.
"""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from typing import cast

from parlour.errors import SetupError
from parlour.tools.threads import in_thread

DEFAULT_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
EXTRA = ("onnxruntime", "tokenizers", "huggingface_hub", "numpy")
BATCH = 2  # a question waits for at most this many passages
REST_SECONDS = 60  # after a failure, so that questions do not each wait for the same one


def require_extra() -> None:
    if not all(map(find_spec, EXTRA)):
        raise SetupError('Local embeddings need an extra. In Parlour\'s folder, run: pip install ".[embeddings]"')


class LocalModel:
    """One embedding model. It belongs to no event loop."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._failure = ""
        self._rests_until = 0.0

    async def embed(self, texts: Sequence[str], *, are_queries: bool) -> list[list[float]]:
        vectors = []
        for start in range(0, len(texts), BATCH):
            order = {"texts": texts[start : start + BATCH], "are_queries": are_queries}
            vectors += cast(list[list[float]], await in_thread(partial(self._ask, order), None))
        return vectors

    def stop(self) -> None:
        """The next use starts the process again."""
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError):
                process.communicate()

    def _ask(self, order: object) -> object:
        with self._lock:
            if time.monotonic() < self._rests_until:
                raise SetupError(self._failure)
            process = self._running_process()
            assert process.stdin and process.stdout
            try:
                process.stdin.write(json.dumps(order).encode() + b"\n")
                process.stdin.flush()
                answer = json.loads(process.stdout.readline())
            except (OSError, ValueError):
                answer = {"error": "Its process ended. Check that the model fits in memory."}
            if "error" in answer:
                self.stop()
                self._failure = f'The embedding model "{self._source}" failed. {answer["error"]}'
                self._rests_until = time.monotonic() + REST_SECONDS
                raise SetupError(self._failure)
            return answer["vectors"]

    def _running_process(self) -> subprocess.Popen[bytes]:
        if self._process and self._process.poll() is not None:
            self.stop()
        if not self._process:
            require_extra()
            command = [sys.executable, "-P", "-m", f"{__package__}.worker", self._source]
            pipe = subprocess.PIPE
            # In a session of its own, so that the Ctrl-C that stops an answer does not stop the model.
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
            )
        return self._process


@cache
def local_model(source: str) -> LocalModel:
    """`source` is a folder, or a Hugging Face repository."""
    return LocalModel(source)
