"""Real processes, and real signals."""

import asyncio
import resource
import signal
import sqlite3
from contextlib import closing

from tests.operations.conftest import configure, free_port, get, health_becomes
from tests.rig.model_server import Reply
from tests.rig.stage import API_KEY, until

INTERRUPTED = "Interrupted by a restart."


async def test_a_run_from_start_to_sigterm(host):
    port, gate = free_port(), asyncio.Event()
    host.env["OPENAI_LOG"] = "debug"
    (host.folder / "handbook").mkdir()
    (host.folder / "handbook" / "hours.txt").write_text("We open at nine.")
    configure(host, models={"poet": {"retrieval": True, "documents": "handbook"}})
    await host.start(["--monitoring-port", str(port)])
    assert "discord.com/oauth2/authorize" in host.output
    await health_becomes(port, 200)
    await until(lambda: "1 indexed" in host.output)

    assert "already running" in await host.refused()
    host.process.process.send_signal(signal.SIGHUP)
    await until(lambda: "Reloaded" in host.output)

    host.model.script = lambda call: Reply(["marmalade ", "toast"], gate=gate)
    answer = await host.shown(await host.say(host.ann, "breakfast?"), "Stop")
    assert "parlour_questions_pending 1.0" in (await get(port, "/metrics"))[1]
    host.process.process.send_signal(signal.SIGTERM)
    assert "stopping" in await health_becomes(port, 503)
    late = await host.say(host.bob, "me too")
    await until(lambda: "restarting" in host.answer_text(late))
    gate.set()

    assert await host.process.process.wait() == 0
    assert (answer.text, answer.buttons) == ("marmalade toast", ["Retry", "Another agent"])
    assert await host.reserved_tokens() == 0
    assert host.discord.gateway.identifies == 1
    for unwanted in ("breakfast", "marmalade", API_KEY, host.discord.token, "WARNING", "ERROR"):
        assert unwanted not in host.output


async def test_after_a_kill_every_kind_of_answer_is_repaired(host):
    cat, dan, eve, fay = map(host.user, ("cat", "dan", "eve", "fay"))
    general, elsewhere = host.general, host.group_dm(host.ann, fay)
    echo = host.model.script
    await host.start()

    half = await host.ask(host.ann, "stall", general)
    retried = await host.ask(host.bob, "first")
    host.model.script = lambda call: Reply(["another "], stall=True)
    await host.press(host.bob, retried, "Retry")
    await until(lambda: retried.buttons == ["Stop"])
    host.model.script = echo
    command = (await host.slash(cat, "chat", general, message="stall here")).message
    out_of_reach = (await host.slash(fay, "chat", elsewhere, message="stall there")).message

    host.model.script = lambda call: Reply([], stall=True)
    unbegun = await host.say(dan, "nothing yet")
    await until(lambda: host.model.calls[-1].last_user_text == "nothing yet")

    words, gate = [f"word{n} " for n in range(400)], asyncio.Event()
    host.model.script = lambda call: Reply([words[0], "".join(words[1:])], gate=gate)
    stored = await host.say(eve, "long")
    await host.shown(stored, "Stop")
    # The second part arrives, but the bot never hears that it did.
    host.discord.fail(f"POST /channels/{stored.channel.id}/messages", 429, after_effect=True, retry_after=60)
    gate.set()
    with closing(sqlite3.connect(host.database_path)) as connection:
        await until(lambda: connection.execute("SELECT 1 FROM messages WHERE text LIKE '%word399%'").fetchall())
    await until(lambda: len(host.answers(stored)) == 2)
    assert await host.reserved_tokens() > 0

    await host.stop(signal.SIGKILL)
    host.discord.nonce_seconds, host.model.script = 0, echo
    await host.start()

    await until(lambda: all(message.buttons == ["Retry"] for message in (half, retried, command)))
    assert half.text == f"echo stall\n-# {INTERRUPTED}"
    assert retried.text == f"echo first\n-# {INTERRUPTED} This is the earlier answer."
    assert command.text == f"> stall here\necho stall here\n-# {INTERRUPTED}"
    assert INTERRUPTED in (await host.shown(unbegun)).text
    assert await host.reserved_tokens() == 0

    await host.press(fay, out_of_reach, "Stop")
    await until(lambda: out_of_reach.buttons == ["Retry"])
    assert INTERRUPTED in out_of_reach.text

    await host.press(dan, host.answers(unbegun)[0], "Retry")
    await until(lambda: host.answer_text(unbegun) == "echo nothing yet")
    await host.shown(stored)
    assert " ".join(part.text for part in host.answers(stored)).split() == "".join(words).split()

    await host.ask(host.bob, "stall")
    host.process.process.send_signal(signal.SIGINT)
    await until(lambda: "Stop again" in host.output)
    await host.stop(signal.SIGINT)
    assert host.dms(host.bob)[-1].text.endswith("Stopped.")


async def test_a_full_disk_is_explained_and_outlived_but_a_newer_format_stops_the_bot(host):
    await host.start()
    await host.ask(host.ann, "before")
    pid, unlimited = host.process.process.pid, resource.RLIM_INFINITY
    # Too little for a question, even if SQLite has just emptied its log, and enough for the bot's own output.
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (12_000, unlimited))
    lost = await host.say(host.ann, "during")
    await until(lambda: "disk is full" in host.answer_text(lost))

    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    await host.ask(host.ann, "after")
    assert [text for _role, text in host.model.calls[-1].turns[1:]] == ["before", "echo before", "after"]

    with closing(sqlite3.connect(host.database_path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    assert await asyncio.wait_for(host.process.process.wait(), 20) == 1
    assert "newer release" in host.output
    assert "Traceback" not in host.output


async def test_a_wrong_token_gets_one_message(host):
    [line] = (await host.refused(env={"DISCORD_TOKEN": "not-the-token"})).splitlines()
    assert "Discord refused DISCORD_TOKEN" in line


async def test_a_question_that_waits_behind_an_answer_survives_a_kill(host):
    await host.start()
    await host.ask(host.ann, "stall")
    behind = await host.say(host.ann, "and this", attachments=[host.file("notes.txt", b"Some notes.")])
    with closing(sqlite3.connect(host.database_path)) as connection:
        await until(lambda: connection.execute("SELECT 1 FROM waiting_questions").fetchall())
    await host.stop(signal.SIGKILL)
    await host.start()
    answer = await host.shown(behind)
    assert answer.text == f"-# {INTERRUPTED}\n-# Please send notes.txt again."
    host.model.script = lambda call: Reply(["both"])
    await host.press(host.ann, answer, "Retry")
    await until(lambda: answer.text == "both")
    assert host.model.calls[-1].last_user_text.endswith("and this")


async def test_a_question_that_new_left_behind_is_in_its_own_conversation_after_a_kill(host):
    await host.start()
    await host.ask(host.ann, "stall")
    behind = await host.say(host.ann, "and this")
    with closing(sqlite3.connect(host.database_path)) as connection:
        await until(lambda: connection.execute("SELECT 1 FROM waiting_questions").fetchall())
    await host.slash(host.ann, "new")
    await host.stop(signal.SIGKILL)
    await host.start()
    await host.shown(behind)
    host.model.script = lambda call: Reply(["ok"])
    await host.ask(host.ann, "fresh")
    assert [text for _role, text in host.model.calls[-1].turns[1:]] == ["fresh"]
    await host.slash(host.ann, "resume", conversation="1")
    await host.ask(host.ann, "more")
    assert "and this" in str(host.model.calls[-1].turns)
