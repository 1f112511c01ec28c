"""A kill that comes between a question's deletion and the last edit of its answer."""

import signal
import sqlite3
from contextlib import closing

from tests.rig.waiting import until


async def test_the_half_answer_to_a_deleted_question_loses_its_stop_button_and_gets_no_retry(host):
    await host.start()
    question = await host.say(host.ann, "stall")
    half = await host.shown(question, "Stop")
    host.discord.fail("PATCH /channels/{channel}/messages", 502, times=100)
    await host.delete(question)
    with closing(sqlite3.connect(host.database_path)) as connection:
        await until(lambda: connection.execute("SELECT 1 FROM messages WHERE status = 'deleted'").fetchall())
    await host.stop(signal.SIGKILL)
    host.discord.faults.clear()

    await host.start()
    await until(lambda: not half.buttons, 10)
    assert half.text == "echo stall\n-# Interrupted by a restart."
    assert host.answers(question) == [half]
