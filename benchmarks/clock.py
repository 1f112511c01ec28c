"""Measures what waiting reminders cost an idle bot, and how punctual reminders are.

Run it from the project's root: python -m benchmarks.clock
"""

import asyncio
import time
from contextlib import closing

from parlour.storage import Database
from parlour.storage.clock import alarms
from tests.operations.conftest import Host
from tests.rig.waiting import until

WAITING = 100_000
IDLE_SECONDS = 65  # the clock wakes once a minute
TIMED = 20


def fill(host: Host, count: int) -> None:
    first = time.time() + 86_400
    common = {"text": "tea " * 10, "shard_key": 0, "locale": "en"}
    rows = [
        common | {"user_id": number, "due_at": first + number, "wake_at": first + number} for number in range(count)
    ]
    with closing(Database(f"sqlite:///{host.database_path}")) as database, database.transaction() as connection:
        if rows:
            connection.execute(alarms.reminders.insert(), rows)


async def measure(count: int) -> None:
    async with Host() as host:
        askers = [(host.user(f"member{n}"), host.channel(host.general.guild, f"room{n}")) for n in range(TIMED)]
        fill(host, count)
        await host.start()
        await asyncio.sleep(5)
        cpu_before = host.cpu_seconds
        await asyncio.sleep(IDLE_SECONDS)
        idle = f"{host.cpu_seconds - cpu_before:.2f} s of CPU in {IDLE_SECONDS} s, {host.rss_megabytes:.1f} MB"

        due_at = int(time.time()) + 10
        confirming = []
        for member, room in askers:
            started = time.monotonic()
            await host.slash(member, "remind", room, when=f"<t:{due_at}>", what="tea")
            confirming.append(time.monotonic() - started)
        await until(lambda: len(host.discord.pings) == TIMED, 30)
        print(
            f"{count:,} waiting: idle {idle}. The first /remind took {confirming[0]:.2f} s, and the last "
            f"{confirming[-1]:.2f} s. Of {TIMED} due at once, the last came {time.time() - due_at:.2f} s late. "
            f"Then {host.rss_megabytes:.1f} MB."
        )


async def main() -> None:
    await asyncio.gather(measure(0), measure(WAITING))


if __name__ == "__main__":
    asyncio.run(main())
