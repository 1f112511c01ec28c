"""Cuts a stream of bytes into the data of its server-sent events.

The SDK's own reader costs more for each chunk, fails on an empty data line, and bounds neither a stream's size nor a
stall behind comments. Model servers put each event's JSON on one line.
"""

import re
import time

from parlour.providers.faults.failures import Cause, Failure

MAX_STREAM_BYTES = 64 << 20
KEPT_START_BYTES = 8192
DATA = re.compile(rb"\ndata:[ \t]*+(\S.*)")


class EventLines:
    """Takes a stream chunk by chunk, and fails when it grows too large or stalls."""

    def __init__(self, timeout: float) -> None:
        self.start = b""
        """The first bytes, for when they turn out not to be events."""
        self._timeout = timeout
        self._heard_at = time.monotonic()
        self._partial: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each line that `chunk` completes."""
        if self._size < KEPT_START_BYTES:
            self.start += chunk[:KEPT_START_BYTES]
        self._size += len(chunk)
        if self._size > MAX_STREAM_BYTES:
            raise Failure(Cause.OVERSIZED)
        whole, newline, rest = chunk.rpartition(b"\n")
        found = []
        if newline:
            found = list(map(bytes.rstrip, DATA.findall(b"".join([b"\n", *self._partial, whole]))))
            self._partial.clear()
        if rest:
            self._partial.append(rest)

        if found:
            self._heard_at = time.monotonic()
        elif time.monotonic() - self._heard_at > self._timeout:
            # Comments keep the socket's own timeout from ever firing.
            raise Failure(Cause.STALLED, words="The stream held only comments.")
        return found
