"""How long other members' writes wait while `parlour privacy delete` runs on a large SQLite database.

python -m benchmarks.deletion FOLDER [MEGABYTES]
"""

import asyncio
import random
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from parlour.messages import Message
from parlour.storage import Connection, Database, conversations, messages, tables
from parlour.storage.db.location import sqlite_url

MEMBERS = 50
LENGTH = 20  # messages in a conversation
BATCH = 500  # conversations
SEARCH = """
import pathlib, sys
print(sum(path.read_bytes().count(sys.argv[2].encode()) for path in pathlib.Path(sys.argv[1]).iterdir()))
"""


def _fill(connection: Connection, dice: random.Random, first: int) -> None:
    """The conversations take turns, so that members' messages share pages."""
    owners = {number: dice.randrange(1, MEMBERS + 1) for number in range(first, first + BATCH)}
    blank = {"title": "", "folded_title": "", "agent": "", "created_at": 0, "updated_at": 0}
    rows = [blank | {"id": number, "owner": f"user:{owner}", "key": f"k{number}"} for number, owner in owners.items()]
    connection.execute(tables.conversations.insert(), rows)
    blank = {"role": "user", "tokens": 1, "position": 0, "created_at": 0}
    said = [
        blank | {"conversation_id": number, "author": str(owner), "text": f"zq{owner}qz " * dice.randrange(5, 400)}
        for _turn in range(LENGTH)
        for number, owner in owners.items()
    ]
    connection.execute(tables.messages.insert(), said)


def _ask(connection: Connection) -> None:
    conversation = conversations.create(connection, "user:0", "A question")
    messages.append(connection, conversation, None, [Message("user", "A question")])


def _copies(folder: Path, member: int) -> int:
    """Another process reads the files, since closing them here would drop SQLite's locks."""
    return int(subprocess.check_output([sys.executable, "-c", SEARCH, folder, f"zq{member}qz"]))


async def _delete_beside_writes(database: Database, folder: Path, member: int) -> None:
    command = (sys.executable, "-m", "parlour", "privacy", "delete", str(member), "--yes")
    started = time.monotonic()
    process = await asyncio.create_subprocess_exec(*command, cwd=folder)
    waits = []
    while process.returncode is None:
        asked = time.monotonic()
        await database.write(_ask)
        waits.append(1000 * (time.monotonic() - asked))
        await asyncio.sleep(0.02)
    assert not process.returncode
    waits.sort()
    print(f"{time.monotonic() - started:.1f} s in all; {len(waits)} writes meanwhile", end=", ")
    print(f"median {waits[len(waits) // 2]:.0f} ms, longest {waits[-1]:.0f} ms")


def main(folder: Path, megabytes: int) -> None:
    path = folder / "storage" / "parlour.db"
    with closing(Database(sqlite_url(path))) as database:
        (folder / "helper.txt").write_text("You help.")
        (folder / "config.json").write_text('{"models": {"helper": {"agent_file": "helper.txt"}}}')
        dice = random.Random(0)
        first = 1
        while path.stat().st_size < megabytes * 10**6:
            with database.transaction() as connection:
                _fill(connection, dice, first)
            first += BATCH
        for member in (1, 2, 3):
            before = _copies(path.parent, member)
            asyncio.run(_delete_beside_writes(database, folder, member))
            print(f"Copies of the member's word in the files: {before:,}, then {_copies(path.parent, member)}")
        with database.engine.connect() as connection:
            print("Integrity:", connection.exec_driver_sql("PRAGMA integrity_check").scalar())


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 1100)
