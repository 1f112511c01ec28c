"""Overwrites what deleted rows have left in a SQLite file, in short steps, while others go on using it.

`secure_delete` zeroes a deleted row and the pages that it frees. Two kinds of copy are left:

- older versions of its page, in the write-ahead log;
- old bytes in the unused middle of a page from which SQLite once moved the row.

Only VACUUM makes SQLite drop the second kind, and it stops every write until it has copied the whole file. So this
program writes zeros into the unused middles itself. SQLite never reads those bytes, so a kill at any moment does no
harm. The layout of the files is described at https://www.sqlite.org/fileformat2.html.

It runs as a process of its own, because closing a file drops every lock that a process has on it. It imports nothing
of Parlour's, so that it starts quickly.
"""

import io
import os
import sqlite3
import struct
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

STEP_PAGES = 4096
READER_SECONDS = 0.05  # how long one step may wait for readers; every write waits with it
RETRY_SECONDS = 0.25
PATIENCE_SECONDS = 30
IN_USE = 75  # the exit status when another program kept the database busy

# The first byte of a b-tree page, and the size of its header. Every other page in use starts with a page number.
HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
MAX_PAGES = 1 << 25  # below this, no page number starts with one of those bytes
LOCK_OFFSET = 1 << 30  # the page here holds no data, and Windows refuses to read it
RESERVED_BYTES_OFFSET = 20  # says how much at the end of each page is not SQLite's
POINTER_BYTES = 5
LOG_HEADER_BYTES = 32
FRAME_HEADER_BYTES = 24


def unused_middle(page: bytes) -> range:
    """The bytes between a b-tree page's cell pointers and its cells. Empty for any other page."""
    if not page or page[0] not in HEADER_BYTES:
        return range(0)
    cells, content_start = struct.unpack_from(">HH", page, 3)
    return range(HEADER_BYTES[page[0]] + 2 * cells, content_start or 65536)


def is_consistent(page: bytes, middle: range) -> bool:
    """False for a damaged page, whose header cannot be trusted to say what is unused."""
    pointers = struct.iter_unpack(">H", page[HEADER_BYTES[page[0]] : middle.start])
    return middle.stop <= len(page) and all(pointer >= middle.stop for (pointer,) in pointers)


def is_pointer_map(number: int, page_bytes: int, reserved_bytes: int) -> bool:
    """For a file with auto_vacuum. Such a page can begin like a b-tree page, and all of it is in use."""
    interval = (page_bytes - reserved_bytes) // POINTER_BYTES + 1
    if (number - 2) * page_bytes == LOCK_OFFSET:  # a map that is due on the lock's page goes on the next one
        return (number - 2) % interval in (0, 1)
    return (number - 2) % interval == 0


class Sweep:
    """One pass over a database's pages."""

    def __init__(self, path: Path, file: io.FileIO, connect: Callable[[], sqlite3.Connection]) -> None:
        self._log_path = Path(f"{path}-wal")
        self._file = file
        self._writer = connect()
        self._checkpointer = connect()
        # Its open read keeps every change since the last step in the log, where the next step finds it.
        self._reader = connect()
        self._page_bytes = self._setting("page_size")
        self._has_pointer_maps = bool(self._setting("auto_vacuum"))
        file.seek(RESERVED_BYTES_OFFSET)
        self._reserved_bytes = int.from_bytes(file.read(1))
        self._pages_to_zero: set[int] = set()

    def run(self) -> None:
        self._checkpoint("PASSIVE")
        self._begin_reading()
        count = self._setting("page_count")
        for first in range(1, count + 1, STEP_PAGES):
            numbers = range(first, min(first + STEP_PAGES, count + 1))
            self._pages_to_zero.update(filter(self._leftovers, numbers))
            _persist(self._step)
        self._reader.rollback()
        _persist(lambda: self._checkpoint("TRUNCATE"))

    def _step(self) -> bool:
        """False if another connection blocked it."""
        try:
            self._writer.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                return False
            raise
        started = time.monotonic()
        if self._setting("page_count") >= MAX_PAGES:
            sys.exit(f"it has more than {MAX_PAGES * self._page_bytes >> 30} GiB. Move it to PostgreSQL")
        # SQLite may give a page's number to its neighbour, which can carry leftovers into the part already swept.
        self._pages_to_zero |= self._logged_pages()
        self._reader.rollback()
        is_current = self._bring_file_up_to_date()
        if is_current:
            self._zero_pages()
            # Any commit makes the other connections drop their cached pages, which still have the old bytes.
            self._writer.execute(f"PRAGMA user_version={self._setting('user_version')}")
        self._begin_reading()
        self._writer.commit()
        time.sleep(time.monotonic() - started)  # lets in a writer that has been waiting
        os.fsync(self._file.fileno())
        return is_current

    def _bring_file_up_to_date(self) -> bool:
        """Once the whole log is in the file, nobody else writes to the file until the write lock is released."""
        deadline = time.monotonic() + READER_SECONDS
        while not self._checkpoint("PASSIVE"):
            if time.monotonic() > deadline:
                return False
            time.sleep(READER_SECONDS / 10)
        return True

    def _zero_pages(self) -> None:
        for number in sorted(self._pages_to_zero):
            if middle := self._leftovers(number):
                self._file.seek((number - 1) * self._page_bytes + middle.start)
                self._file.write(bytes(len(middle)))
        self._pages_to_zero.clear()

    def _leftovers(self, number: int) -> range:
        """The unused middle of a page, if it holds anything except zeros."""
        offset = (number - 1) * self._page_bytes
        if number == 1 or offset == LOCK_OFFSET:  # the first page holds only the schema
            return range(0)
        if self._has_pointer_maps and is_pointer_map(number, self._page_bytes, self._reserved_bytes):
            return range(0)
        self._file.seek(offset)
        page = self._file.read(self._page_bytes)
        middle = unused_middle(page)
        if middle and page[middle.start : middle.stop] != bytes(len(middle)) and is_consistent(page, middle):
            return middle
        return range(0)

    def _logged_pages(self) -> set[int]:
        numbers = set()
        with self._log_path.open("rb") as log:
            salt = log.read(LOG_HEADER_BYTES)[16:24]  # frames from before the log was last restarted have another
            while (frame := log.read(FRAME_HEADER_BYTES)) and frame[8:16] == salt:
                numbers.add(int.from_bytes(frame[:4]))
                log.seek(self._page_bytes, os.SEEK_CUR)
        return numbers

    def _checkpoint(self, mode: str) -> bool:
        """Whether it reached the end of the log."""
        is_busy, logged, copied = self._checkpointer.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        return bool(not is_busy and logged == copied)

    def _begin_reading(self) -> None:
        self._reader.execute("BEGIN").execute("SELECT count(*) FROM sqlite_master").fetchall()

    def _setting(self, name: str) -> int:
        return int(self._writer.execute(f"PRAGMA {name}").fetchone()[0])


def _persist(attempt: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not attempt():
        if time.monotonic() > deadline:
            sys.exit(IN_USE)
        time.sleep(RETRY_SECONDS)


def main(path: Path) -> None:
    # The file is opened first, so that it is closed after the connections.
    with io.FileIO(path, "r+") as file, ExitStack() as connections:

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(path, timeout=READER_SECONDS, isolation_level=None)
            return connections.enter_context(closing(connection))

        Sweep(path, file, connect).run()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve())
    except (OSError, sqlite3.Error) as failure:
        sys.exit(str(failure))
