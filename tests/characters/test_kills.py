"""A character's answers are repaired after a kill, like any other."""

import asyncio
import signal
import sqlite3
from contextlib import closing

from tests.characters.conftest import MIRA, words
from tests.operations.conftest import configure, host  # noqa: F401
from tests.rig.model_server import Reply
from tests.rig.permissions import BITS
from tests.rig.waiting import until

INTERRUPTED = "Interrupted by a restart."


async def test_after_a_kill_its_posts_are_repaired_in_place_and_none_comes_twice(host):  # noqa: F811
    server = host.general.guild
    server.everyone.permissions |= BITS["manage_webhooks"]
    quiet = host.channel(server, "quiet")
    busy = host.channel(server, "busy")
    configure(host, **MIRA)
    echo = host.model.script
    await host.start()

    thread = await host.thread(host.ann, host.general, "aside")
    half = await host.ask(host.ann, "stall", thread)

    host.model.script = lambda call: Reply([], stall=True)
    unbegun = await host.say(host.ann, "nothing yet", quiet)
    await until(lambda: host.model.calls[-1].last_user_text == "nothing yet")

    text = [f"word{number} " for number in range(400)]
    gate = asyncio.Event()
    host.model.script = lambda call: Reply([text[0], "".join(text[1:])], gate=gate)
    long = await host.say(host.bob, "long", busy)
    hook = (await host.shown(long, "Stop")).webhook
    # The second part arrives, but the bot never hears that it did.
    host.discord.fail(f"POST /webhooks/{hook.id}", 429, after_effect=True, retry_after=20)
    gate.set()
    with closing(sqlite3.connect(host.database_path)) as connection:
        await until(lambda: connection.execute("SELECT 1 FROM messages WHERE text LIKE '%word399%'").fetchall())
    await until(lambda: len(host.answers(long)) == 2)

    await host.stop(signal.SIGKILL)
    output = host.output
    host.model.script = echo
    await host.start()

    await until(lambda: half.buttons == ["Retry"])
    assert (words(half), half.text.endswith(INTERRUPTED), half.deleted) == ("echo stall", True, False)
    notice = await host.shown(unbegun)
    assert (notice.author.name, len(host.answers(unbegun))) == ("Mira", 1)
    await host.press(host.ann, notice, "Retry")
    await until(lambda: words(notice) == "echo nothing yet")
    await host.shown(long)
    assert " ".join(map(words, host.answers(long))).split() == "".join(text).split()
    assert hook.token not in output + host.output
