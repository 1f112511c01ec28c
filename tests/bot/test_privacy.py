import asyncio
import io
import json
import random
import re
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from parlour.messages import File, Message
from parlour.privacy import export, privacy
from parlour.privacy.deleter import Deleter
from parlour.storage import conversations, files, messages, tables
from parlour.storage.user_files import codec
from parlour.storage.user_files.mirror import UserFiles
from tests.bot.test_access import set_rules
from tests.bot.test_budgets import spent
from tests.bot.test_places import shared_thread
from tests.rig.model_server import Reply
from tests.rig.waiting import until

SECRET = "zqsecretzq"
LONG_TEXT = "Filler about nothing much.\n\n" * 2000
SCAN = """
import pathlib, sys
files = (path for path in pathlib.Path(sys.argv[1]).rglob("*") if path.is_file())
print(*(path.name for path in files if sys.argv[2].encode() in path.read_bytes()))
"""


async def run(*arguments, **options):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.STDOUT, **options
    )
    return (await process.communicate(b""))[0].decode()


async def files_holding(folder, text):
    """Read by another process: closing the database's file in this one would drop SQLite's locks."""
    return (await run("-S", "-c", SCAN, folder, text)).split()


async def tables_holding(database, text):
    def read(connection):
        def cells(table):
            return [
                bytes(c) if isinstance(c, memoryview) else c for row in connection.execute(table.select()) for c in row
            ]

        return {name for name, table in tables.metadata.tables.items() if text in str(cells(table))}

    return await database.read(read)


async def assert_no_trace(club, text=SECRET):
    assert not await tables_holding(club.bot.app.database, text)
    assert not await files_holding(club.folder, text)


def picture():
    Image.new("RGB", (8, 8)).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


async def confide(club, user, channel=None):
    """Leaves SECRET in a question, an answer, a file, an image's name and an indexed document."""
    club.reply(f"noted {SECRET}")
    long = club.file("long.txt", f"{LONG_TEXT}{SECRET}".encode())
    attachments = [club.file(f"{SECRET}.png", picture()), club.file("note.txt", SECRET.encode()), long]
    await club.ask(user, f"remember {SECRET}", channel, attachments=attachments)
    club.reply("ok")


async def delete(club, user, channel=None):
    panel = (await club.slash(user, "privacy", channel)).message
    await club.click(user, panel, "Delete")
    await club.click(user, panel, "Confirm")
    return panel.text


async def exported(club, user, channel=None):
    """The archives that Export sends, pressing on for as long as there is more."""
    sent = await club.click(user, (await club.slash(user, "privacy", channel)).message, "Export")
    archives = dict(sent.files)
    while sent.buttons:
        sent = await club.click(user, sent.message, "Send the rest")
        archives |= sent.files
    assert sent.message.ephemeral
    return list(archives.values())


def unpacked(archives):
    contents = {}
    for archive in map(zipfile.ZipFile, map(io.BytesIO, archives)):
        for name in archive.namelist():
            whole = re.sub(r"\.\d{3}$", "", name)
            contents[whole] = contents.get(whole, b"") + archive.read(name)
    return contents


def add_conversation(connection, user_id, *texts, **columns):
    conversation = conversations.create(connection, conversations.user(user_id), texts[0][:40], "helper", **columns)
    said = [Message("user", text) for text in texts]
    return messages.append(connection, conversation, None, said, author=str(user_id), at=columns.get("created_at"))


async def test_it_says_what_is_kept_for_how_long_who_receives_it_and_where_to_complain(stage):
    club = await stage.open()
    shown = await club.slash(club.ann, "privacy")
    assert "\n\n**For how long**\nConversations are kept until you delete them" in shown.text
    assert "openai (at an address that the operator has set)" in shown.text
    assert club.discord.owner.mention in shown.text
    assert (shown.buttons, shown.message.ephemeral) == (["Export", "Delete", "Keep my messages out"], True)

    await club.open(privacy={"retentionDays": 60, "contact": "help@example.com", "policyUrl": "https://example.com/p"})
    await set_rules(club, retention_days=1)
    text = (await club.slash(club.ann, "privacy", club.general)).text
    for fact in ("deleted 60 days", "this server are deleted 1 day after", "help@example.com", "https://example.com/p"):
        assert fact in text


async def test_an_export_holds_all_that_is_the_members_and_no_prompt_and_nothing_of_others(database_url, stage):
    stage.database_url = database_url
    club = await stage.open()
    answer = await club.ask(club.ann, "mine", attachments=[club.file("../../a b.txt", b"my file")])
    club.reply("second version")
    await club.click(club.ann, answer, "Retry")
    club.reply("ok")
    thread = await shared_thread(club, club.general)
    await club.ask(club.ann, "my part", thread, attachments=[club.file("ours.txt", b"my shared file")])
    for channel in (None, thread):
        await confide(club, club.bob, channel)

    contents = unpacked(await exported(club, club.ann))
    assert not any(SECRET.encode() in data or b"You are a helper" in data for data in contents.values())
    own, shared = json.loads(contents[f"{club.ann.id}.json"])["conversations"]
    assert [(m["role"], m["content"]) for m in own["messages"]] == [
        ("system", "Agent: helper"),
        ("user", "mine"),
        ("assistant", "second version"),
    ]
    assert [m["content"] for m in shared["messages"]] == ["Agent: helper", "my part", "ok"]
    assert b"Earlier versions" in contents["conversations/1-mine.md"]
    assert b"my part" in contents[f"conversations/thread-{thread.id}-untitled.md"]
    assert contents["files/1/1-a-b.txt"] == b"my file"
    assert contents[f"files/thread-{thread.id}/2-ours.txt"] == b"my shared file"
    assert json.loads(contents["account.json"])["usage"][0]["calls"] == 3


@pytest.mark.parametrize("is_user_install", [False, True])
async def test_an_export_is_split_to_fit_even_when_one_file_does_not(club, is_user_install):
    database, big = club.bot.app.database, random.Random(0).randbytes(130_000)
    for number in range(30):
        [message_id] = await database.write(add_conversation, club.ann.id, f"{'語' * 60} {number}")
    await files.save(database, message_id, str(club.ann.id), File("big.bin", "", big))
    club.discord.upload_limit = 10_000
    archives = await exported(club, club.ann, club.group_dm(club.ann, club.bob) if is_user_install else None)
    assert len(archives) > 13
    assert max(map(len, archives)) <= 10_000
    contents = unpacked(archives)
    assert contents["files/30/1-big.bin"] == big
    assert len(contents) == 33


async def test_many_conversations_become_several_user_files_that_each_can_be_imported(database, monkeypatch, tmp_path):
    monkeypatch.setattr(export, "JSON_BYTES", 1000)
    for number in range(10):
        await database.write(add_conversation, 7, f"{number} " * 150)
    [archive] = [archive async for archive in export.archives(database, 7, 1 << 20, export.Cursor())]
    zipfile.ZipFile(io.BytesIO(archive.file.data)).extractall(tmp_path)
    documents = [codec.read(path) for path in tmp_path.glob("7*.json")]
    assert len(documents) > 1
    assert sorted(int(c["conversationId"]) for each in documents for c in each["conversations"]) == [*range(1, 11)]


async def test_deletion_leaves_no_trace_and_resets_no_budget(database_url, stage):
    stage.database_url = database_url
    club = await stage.open(logPath="logs", embeddings={"model": "vectors"}, prices={"vectors": {"input": 0}})
    await club.ask(club.bob, "bob's own")
    await confide(club, club.ann)
    await club.slash(club.ann, "resume", club.general, conversation="1")
    await club.bot.app.runtime.user_files.flush()
    assert f"{club.ann.id}.json" in await files_holding(club.folder, SECRET)
    assert {"passages", "message_words", "images", "file_chunks"} <= await tables_holding(club.bot.app.database, SECRET)
    before = await spent(club, f"user:{club.ann.id}")

    news = await delete(club, club.ann)
    assert "are gone" in news
    assert "backups" in news
    await club.bot.app.runtime.user_files.flush()
    await assert_no_trace(club)
    assert await tables_holding(club.bot.app.database, str(club.ann.id)) == {"spending", "usage"}
    assert [path.stem for path in (club.folder / "logs").iterdir()] == [str(club.bob.id)]
    assert await spent(club, f"user:{club.ann.id}") == before
    await club.ask(club.ann, "again")
    assert club.sent == ["again"]
    await club.ask(club.bob, "still?")
    assert club.sent == ["bob's own", "ok", "still?"]


async def test_nothing_is_deleted_without_confirm_and_a_removed_member_can_still_do_both(club):
    await club.ask(club.ann, SECRET)
    club.server.outsiders.add(club.ann)
    await set_rules(club, blocked_members=[club.ann.id])
    panel = (await club.slash(club.ann, "privacy")).message
    await club.click(club.ann, panel, "Delete")
    await club.click(club.ann, panel, "Cancel")
    assert SECRET in str(unpacked(await exported(club, club.ann)))
    await delete(club, club.ann)
    await assert_no_trace(club)


async def test_deletion_blanks_a_members_part_of_a_shared_thread_and_the_rest_goes_on(database_url, stage):
    stage.database_url = database_url
    club = await stage.open()
    thread = await shared_thread(club, club.general)
    await club.ask(club.bob, "before", thread)
    await confide(club, club.ann, thread)
    await club.ask(club.bob, "between", thread)
    await club.ask(club.ann, f"last {SECRET}", thread)
    await delete(club, club.ann)
    await assert_no_trace(club)
    await assert_no_trace(club, "ann says")
    await club.ask(club.bob, "after", thread)
    assert [text.split()[-1] for text in club.sent] == ["before", "ok", "between", "ok", "after"]


async def test_another_members_document_of_the_same_name_stays_in_a_shared_thread(club):
    thread = await shared_thread(club, club.general)
    await confide(club, club.ann, thread)
    await club.ask(club.bob, "mine", thread, attachments=[club.file("long.txt", f"{LONG_TEXT}walrus".encode())])
    await delete(club, club.ann)
    await assert_no_trace(club)
    assert "passages" in await tables_holding(club.bot.app.database, "walrus")


async def test_deletion_stops_an_answer_and_drops_the_questions_behind_it(club):
    club.reply(f"{SECRET} ", stall=True)
    first = await club.say(club.ann, SECRET)
    await until(lambda: club.answers(first))
    await club.say(club.ann, f"waiting {SECRET}")
    command = await club.slash(club.ann, "chat", message=f"waiting {SECRET}", wait=False)
    await until(lambda: club.bot.app.running.pending == 3)
    panel = (await club.slash(club.ann, "privacy")).message
    await club.press(club.ann, panel, "Delete")
    await club.click(club.ann, panel, "Confirm")
    await assert_no_trace(club)
    assert "dropped" in command.text
    assert "Stop" not in club.answers(first)[0].buttons
    assert len(club.model.calls) == 1


async def test_deleting_one_conversation_in_history_leaves_no_trace_either(club):
    await confide(club, club.ann)
    await club.slash(club.ann, "new")
    await club.ask(club.ann, "to keep")
    panel = (await club.slash(club.ann, "history", conversation="1")).message
    await club.click(club.ann, panel, "Delete")
    await club.click(club.ann, panel, "Confirm")
    async with asyncio.timeout(10):
        while await files_holding(club.folder, SECRET):
            await asyncio.sleep(0.05)
    assert "to keep" in panel.text


@pytest.mark.sqlite
async def test_rows_that_sqlite_once_moved_leave_no_copy_behind(club):
    """Zeroing deleted rows is not enough here: each deletion makes SQLite move the rows of those who go next."""
    app, chance = club.bot.app, random.Random(1)

    def fill(connection):
        for _conversation in range(1500):
            user_id = chance.randrange(1, 7)
            add_conversation(connection, user_id, f"zq{user_id}qz " * chance.randrange(2, 120))

    await app.database.write(fill)
    user_files = UserFiles(app.config, app.database)
    for user_id in range(1, 6):
        await Deleter(app.database, user_files).delete_member(user_id)
    await app.overwriter.run()
    assert [bool(await files_holding(club.folder, f"zq{n}qz")) for n in range(1, 7)] == [False] * 5 + [True]


@pytest.mark.sqlite
async def test_a_program_that_is_reading_delays_the_overwriting_but_not_the_bot(club, monkeypatch):
    monkeypatch.setattr(privacy, "OVERWRITE_SECONDS", 0.1)
    await club.ask(club.ann, SECRET)
    with closing(sqlite3.connect(club.bot.app.database.path)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM messages").fetchone()
        assert "shortly" in await delete(club, club.ann)
        assert (await club.ask(club.bob, "hi")).text == "ok"
    async with asyncio.timeout(10):
        while await files_holding(club.folder, SECRET):
            await asyncio.sleep(0.05)


async def test_an_answer_that_another_process_is_writing_into_a_shared_thread_is_not_kept(club):
    thread = await shared_thread(club, club.general)
    app, gate = club.bot.app, asyncio.Event()
    club.model.script = lambda call: Reply(["the ", SECRET], gate=gate)
    question = await club.say(club.ann, "go", thread)
    await until(lambda: club.answers(question))
    await Deleter(app.database, app.runtime.user_files).delete_member(club.ann.id)
    gate.set()
    await club.idle()
    await assert_no_trace(club)


async def test_an_answer_that_another_process_is_writing_is_charged_without_the_members_name(club):
    app = club.bot.app
    member = club.user(SECRET)
    await club.midway(member, "go")
    await Deleter(app.database, app.runtime.user_files).delete_member(member.id)
    await club.finish()
    assert not await tables_holding(app.database, SECRET)
    assert "usage" in await tables_holding(app.database, str(member.id))


@pytest.mark.sqlite
async def test_the_operator_exports_and_deletes_a_member_while_the_bot_runs(club):
    async def parlour(*arguments):
        return await run("-m", "parlour", "privacy", *arguments)

    await confide(club, club.ann)
    path = (await parlour("export", str(club.ann.id))).strip()
    assert SECRET in str(unpacked([Path(path).read_bytes()]))
    assert "Aborted" in await parlour("delete", str(club.ann.id))
    assert "not a valid integer" in await parlour("delete", "ann", "--yes")
    assert "of their own: 1" in await parlour("delete", str(club.ann.id), "--yes")
    await assert_no_trace(club)
    await club.ask(club.ann, "again")
    assert club.sent == ["again"]


async def test_it_names_every_provider_that_may_receive_text(stage):
    providers = {name: {"baseUrl": f"https://{name}.example/v1"} for name in ("spare", "vectors", "painter", "unused")}
    config = {"providers": providers, "embeddings": {"provider": "vectors", "model": "m"}}
    config |= {"images": {"provider": "painter", "model": "m"}, "web": {"searchUrl": "http://127.0.0.1:9"}}
    club = await stage.open(defaults={"fallbackProvider": "spare", "fallbackModel": "m"}, **config)
    text = (await club.slash(club.ann, "privacy")).text
    assert [name for name in providers if f"{name}.example" in text] == ["spare", "vectors", "painter"]
    assert "SearXNG" in text


@pytest.mark.sqlite
async def test_a_question_that_is_waiting_when_the_operator_deletes_its_member_is_never_stored(club):
    gate = asyncio.Event()
    club.model.script = lambda call: Reply(["the ", SECRET], gate=gate)
    first = await club.say(club.ann, SECRET)
    await until(lambda: club.answers(first))
    await club.say(club.ann, f"waiting {SECRET}")
    await club.slash(club.ann, "chat", message=f"waiting {SECRET}", wait=False)
    await until(lambda: club.bot.app.running.pending == 3)
    assert "of their own: 1" in await run("-m", "parlour", "privacy", "delete", str(club.ann.id), "--yes")
    gate.set()
    await club.idle()
    await assert_no_trace(club)
    assert len(club.model.calls) == 1
    assert "members" not in await tables_holding(club.bot.app.database, str(club.ann.id))
