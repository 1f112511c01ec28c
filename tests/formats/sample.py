"""Writes the sample of the current format, by using the bot: python -m tests.formats.sample

A released format's sample is never written again.
"""

import asyncio
import gzip
import io
import sqlite3
from contextlib import closing
from pathlib import Path

from PIL import Image

from parlour import close, setup_assistant
from parlour.messages import File
from parlour.storage.db import schema
from parlour.storage.user_files import codec, exporting
from tests.bot import admin_steps
from tests.bot.conftest import Club
from tests.rig.model_server import Reply


async def use(club):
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


async def main():
    folder = Path(__file__).parent.absolute() / schema.REVISION
    folder.mkdir()
    async with Club() as club:
        await use(await club.open(models={"helper": {"tools": ["server_info"]}}))
        database, prompts = club.bot.app.database, exporting.prompts_of(club.bot.app.config)
        document = await database.read(exporting.document, str(club.ann.id), prompts)
        (folder / "user.json").write_bytes(codec.encode(document))
        await club.shut()
        with closing(sqlite3.connect(database.path)) as connection:
            connection.execute("VACUUM")
        (folder / "parlour.db.gz").write_bytes(gzip.compress(database.path.read_bytes()))


if __name__ == "__main__":
    asyncio.run(main())
