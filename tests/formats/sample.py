"""Writes the sample of the current format, by using the bot: python -m tests.formats.sample POSTGRES_URL

POSTGRES_URL names an empty database, and `pg_dump` must be on the PATH.
A released format's sample is never written again.
"""

import asyncio
import gzip
import io
import sqlite3
import subprocess
import sys
from contextlib import AsyncExitStack, closing
from pathlib import Path

from PIL import Image

from parlour import close, setup_assistant
from parlour.messages import File
from parlour.retrieval import similarity
from parlour.storage import sites, summaries, waiting
from parlour.storage.characters import pictures
from parlour.storage.clock import alarm_drafts
from parlour.storage.db import backups, schema
from parlour.storage.helpdesk import help_posts, saved_posts
from parlour.storage.memory import message_vectors
from parlour.storage.tables import conversations, guild_agents, messages
from parlour.storage.user_files import codec, exporting
from tests.bot import admin_steps
from tests.bot.conftest import Club
from tests.memory.steps import remember
from tests.rig.model_server import Reply
from tests.rig.permissions import BITS
from tests.summaries.scribe import FILLER
from tests.surroundings.steps import opt_out

AGENTS = {
    "helper": {"tools": ["server_info"], "memory": True, "conversationMaxTokens": 3000},
    "poet": {"displayName": "Mira", "answersToName": True},
}


async def use(club):
    """What every sample holds."""
    Image.new("RGB", (8, 8), "red").save(picture := io.BytesIO(), "PNG")
    await admin_steps.create(club)
    await admin_steps.run(club, "agents documents", agent="pirate", file=club.file("map.txt", b"X marks the spot."))
    await admin_steps.pick(club, await admin_steps.section(club, "Blocked roles and members"), [club.bob])
    replies = [Reply([], tool_calls=[("server_info", {})]), Reply(["A red square."]), Reply(["赤い四角です。"])]
    club.model.script = lambda call: replies.pop(0) if replies else Reply(["Noted."])
    answer = await club.ask(
        club.ann, "What is this?", club.general, attachments=[club.file("a.png", picture.getvalue())]
    )
    await club.click(club.ann, answer, "Retry")
    assistant = await setup_assistant({"assistantName": "clerk", "model": "rig-model", "retrieval": True})
    await assistant.add_document(File("returns.md", "text/markdown", b"Returns are free."))
    await assistant.run("Remember order 7.")
    await close()


async def use_later_features(club):
    """What the samples hold from the second format on. The admin is the member in all of it."""
    member = club.admin
    await club.slash(member, "memory", club.general, instructions="Be brief.", timezone="Asia/Tokyo")
    await remember(club, member, "Has a cat.")
    club.model.script = lambda call: Reply(["They talked at length." if call.asks_for_summary else FILLER])
    for _turn in range(8):
        await club.ask(member, FILLER)
        await club.bot.app.runtime.summaries.wait()
    club.reply("Noted.")
    await club.ask(member, "Mira, a rhyme?", club.general, mention=False)
    await club.slash(member, "remind", club.general, when="every Monday 9:00", what="Water the plants.")
    await admin_steps.run(club, "schedule add", when="every 2 hours", prompt="Say good morning.")
    await admin_steps.run(club, "helpdesk open", channel=club.forum, agent="pirate")
    await club.post(member, club.forum, "Treasure", "Where is the spot?", mention=False)
    await club.idle()
    await opt_out(club, member)
    club.reply(error=(400, {"message": "The model is asleep."}))
    await club.ask(member, "Hello?", club.general)
    await club.slash(member, "resume", conversation="2")
    await club.idle()


def add_rows(connection, club):
    """Rows that last only a moment, or that would need a web site, an embedding model or a desk's staff."""
    member = club.admin.id
    waiting.add(connection, waiting.WaitingQuestion(member, club.general.id, club.server.id, 1, "Next?", "", ["b.txt"]))
    alarm_drafts.add(connection, member, {"text": "Call home."})
    pictures.put(connection, club.server.id, "portrait", b"pixels")
    sites.add(connection, club.server.id, connection.scalar(guild_agents.select()), "https://docs.example/")
    post = help_posts.get(connection, connection.scalar(help_posts.help_posts.select()))
    saved_posts.add_quoted(connection, post, [club.bob.id])
    own = messages.select().join(conversations, conversations.c.id == messages.c.conversation_id)
    first = connection.execute(own.where(conversations.c.owner == f"user:{member}").order_by(messages.c.id)).first()
    summaries.count_attempt(connection, first.conversation_id)
    vector = (first.id, similarity.signs([1.0, 0.0]), similarity.pack([1.0, 0.0]))
    message_vectors.put(connection, f"user:{member}", "rig-embedder", [vector])


def dump(postgres_url):
    """Plain SQL, without the lines that need psql or that would change the session."""
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", postgres_url]
    lines = subprocess.check_output(command).splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith((b"\\", b"--", b"SET ", b"SELECT pg_catalog.set_c")))


async def main(postgres_url):
    folder = Path(__file__).parent.absolute() / schema.REVISION
    folder.mkdir()
    async with Club() as club, AsyncExitStack() as running:
        running.push_async_callback(club.shut)
        club.forum = club.channel(club.server, "help", forum=True)
        club.server.everyone.permissions |= BITS["manage_webhooks"]
        await use(await club.open(defaults={"summarize": True}, models=AGENTS))
        await use_later_features(club)
        database = club.bot.app.database
        await database.write(add_rows, club)
        document = await database.read(exporting.document, str(club.ann.id), exporting.prompts_of(club.bot.app.config))
        (folder / "user.json").write_bytes(codec.encode(document))
        await running.aclose()
        with closing(sqlite3.connect(database.path)) as connection:
            connection.execute("VACUUM")
        (folder / "parlour.db.gz").write_bytes(gzip.compress(database.path.read_bytes()))
        backups.move(f"sqlite:///{database.path}", postgres_url)
        (folder / "postgres.sql.gz").write_bytes(gzip.compress(dump(postgres_url)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
