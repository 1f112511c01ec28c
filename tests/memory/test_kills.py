import signal

from tests.operations.conftest import configure, host  # noqa: F401
from tests.rig.model_server import Reply
from tests.rig.waiting import until


async def test_after_a_kill_an_answer_shows_the_note_and_the_reminder_that_it_saved(host):  # noqa: F811
    configure(host, defaults={"memory": True, "tools": ["set_reminder"]})
    calls = [("remember", {"note": "Has a cat."}), ("set_reminder", {"when": "in 1 hour", "what": "tea"})]
    half = Reply(["Done, and"], stall=True)
    host.model.script = lambda call: half if call.turns[-1][0] == "tool" else Reply([], tool_calls=calls)
    await host.start()
    answer = await host.ask(host.ann, "stall", host.general)
    await until(lambda: "Done, and" in answer.text)
    await host.stop(signal.SIGKILL)
    await host.start()

    await until(lambda: "Retry" in answer.buttons)
    assert answer.buttons == ["Retry", "Undo", "Cancel reminder"]
    assert "Noted: Has a cat." in answer.text
    assert "Reminder set for" in answer.text
    await host.press(host.ann, answer, "Undo")
    await until(lambda: "Note deleted." in answer.text)
