import asyncio
import time

import pytest

from parlour.conversations.turns.plan import load_context
from parlour.storage import conversations


async def age(club, user, hours):
    def rewind(connection):
        for conversation in conversations.page(connection, conversations.user(user.id)):
            conversations.update(connection, conversation.id, updated_at=time.time() - hours * 3600)

    await club.bot.app.database.write(rewind)


async def test_agent_shows_a_picker_and_switches_for_the_caller_alone(club):
    await club.ask(club.ann, "one", club.general)
    picker = await club.slash(club.ann, "agent", club.general)
    assert picker.message.ephemeral
    assert "helper" in picker.text
    [options] = [component["options"] for component in picker.message.components if "options" in component]
    assert [(o["label"], o["description"]) for o in options] == [("helper", "Helps"), ("poet", "Rhymes")]

    await club.choose(club.ann, picker.message, ["poet"])
    await club.ask(club.ann, "two", club.general)
    assert (club.prompt, club.sent) == ("You are a poet.", ["one", "ok", "two"])
    await club.ask(club.bob, "hi", club.general)
    assert club.prompt == "You are a helper."
    await club.ask(club.ann, "in a DM")
    assert club.prompt == "You are a helper."


async def test_a_chosen_agent_holds_for_the_next_conversation(club):
    assert list((await club.slash(club.ann, "agent", typing_in="name", name="rhy")).choices.values()) == ["poet"]
    await club.slash(club.ann, "agent", name=" Poet ")
    await club.slash(club.ann, "new")
    await club.ask(club.ann, "hi")
    assert club.prompt == "You are a poet."
    assert "no agent called" in (await club.slash(club.ann, "new", agent="nobody")).text


async def test_a_conversation_whose_agent_is_gone_goes_on_under_the_default_and_says_so_once(stage):
    club = await stage.open(models={"bard": {"agent_file": "agents/poet.txt"}})
    await club.slash(club.ann, "new", agent="bard")
    await club.ask(club.ann, "one")
    await club.open()
    assert "bard is no longer available" in (await club.ask(club.ann, "two")).text
    assert (await club.ask(club.ann, "three")).text == "ok"


async def test_new_deletes_nothing_and_leaves_no_empty_conversations(club):
    await club.ask(club.ann, "first")
    for _again in range(3):
        await club.slash(club.ann, "new")
    await club.ask(club.ann, "second")
    assert club.sent == ["second"]
    assert (await club.slash(club.ann, "history")).message.options == ["2. second", "1. first"]


async def test_resume_shows_the_last_exchange_and_continues_in_place(club):
    club.reply("an answer")
    await club.ask(club.ann, "about cats")
    await club.ask(club.ann, "and kittens?")
    await club.slash(club.ann, "new")
    await club.ask(club.ann, "about dogs")
    resumed = await club.slash(club.ann, "resume", conversation="CATS")
    assert "and kittens?" in resumed.text
    assert "an answer" in resumed.text
    await club.ask(club.ann, "more")
    assert club.sent[0] == "about cats"
    assert len((await club.slash(club.ann, "resume")).message.options) == 2


async def test_paging_and_autocomplete_reach_every_one_of_forty_conversations(club):
    def fill(connection):
        for n in range(40):
            home = club.discord.dm(club.ann).id if n % 3 == 0 else None
            conversations.create(connection, conversations.user(club.ann.id), f"topic {n} 100%", home=home)

    await club.bot.app.database.write(fill)
    for command, pages in (("resume", 2), ("history", 4)):
        message, seen = (await club.slash(club.ann, command)).message, []
        for page in range(pages):
            seen += [int(label.split(".")[0]) for label in message.options]
            if page < pages - 1:
                await club.click(club.ann, message, "Next")
        assert sorted(seen) == list(range(1, 41))
        assert all(key % 3 == 1 for key in seen[:14])

    async def suggested(typed):
        return list(
            (await club.slash(club.ann, "resume", typing_in="conversation", conversation=typed)).choices.values()
        )

    assert len(await suggested("")) == 25
    assert await suggested("TOPIC 37") == ["38"]
    assert (await suggested("2"))[0] == "2"
    assert await suggested("t_pic") == []


async def test_another_member_gets_nothing_of_a_conversation(club):
    await club.ask(club.ann, "the password is swordfish", club.general)
    mine = (await club.slash(club.ann, "history", club.general, conversation="1")).message
    replies = [
        await club.slash(club.bob, "history", club.general),
        await club.slash(club.bob, "history", club.general, search="swordfish"),
        await club.slash(club.bob, "history", club.general, conversation="1"),
        await club.slash(club.bob, "resume", club.general, conversation="password"),
        *[await club.click(club.bob, mine, label) for label in ("Resume", "Rename", "Download", "Delete")],
    ]
    assert not any("swordfish" in reply.text or reply.files or reply.modal for reply in replies)
    assert not (await club.slash(club.bob, "resume", club.general, typing_in="conversation", conversation="")).choices
    await club.ask(club.bob, "what is the password?", club.general)
    assert "swordfish" not in club.model.calls[-1].prompt


async def test_replying_to_someone_elses_answer_quotes_only_that_message(club):
    club.reply("visible")
    await club.ask(club.ann, "secret", club.general)
    answer = await club.ask(club.ann, "more", club.general)
    await club.ask(club.bob, "explain", club.general, reply_to=answer)
    assert "visible" in club.model.calls[-1].prompt
    assert "secret" not in club.model.calls[-1].prompt


async def test_resuming_in_a_server_what_began_elsewhere_asks_first_and_continues_a_copy(club):
    await club.ask(club.ann, "private", attachments=[club.file("notes.txt", b"hidden context")])
    asked = await club.slash(club.ann, "resume", club.general, conversation="1")
    await club.ask(club.ann, "before", club.general)
    assert club.sent == ["before"]

    await club.click(club.ann, asked.message, "Confirm")
    await club.ask(club.ann, "after", club.general)
    assert club.sent == ["private", "ok", "after"]
    await club.ask(club.ann, "back home")
    assert "after" not in club.sent


async def test_resuming_in_a_dm_copies_at_once(club):
    await club.ask(club.ann, "public", club.general)
    assert "copy" in (await club.slash(club.ann, "resume", conversation="1")).text
    await club.ask(club.ann, "more")
    assert club.sent == ["public", "ok", "more"]


async def test_after_twelve_idle_hours_a_mention_starts_afresh_but_a_dm_does_not(club):
    await club.ask(club.ann, "old", club.general)
    await club.ask(club.ann, "old DM")
    await age(club, club.ann, 13)
    assert "/resume" in (await club.ask(club.ann, "new", club.general)).text
    assert club.sent == ["new"]
    await club.ask(club.ann, "still")
    assert club.sent[0] == "old DM"

    await club.slash(club.ann, "resume", club.general, conversation="1")
    await club.ask(club.ann, "again", club.general)
    assert club.sent == ["old", "ok", "again"]


async def test_history_pages_through_a_long_transcript(club):
    for n in range(4):
        club.reply(f"start{n} " + "word " * 900 + f"end{n}")
        await club.ask(club.ann, f"question{n}")
    message = (await club.slash(club.ann, "history", conversation="1")).message
    read = message.text
    while not next(c for c in message.components if c.get("label") == "Next").get("disabled"):
        await club.click(club.ann, message, "Next")
        read += message.text
    assert all(f"{word}{n}" in read for n in range(4) for word in ("question", "start", "end"))


async def test_a_transcript_shows_a_continued_answer_as_one(club):
    club.reply("Once upon", finish_reason="length")
    answer = await club.ask(club.ann, "a story")
    club.reply(" a time.")
    await club.click(club.ann, answer, "Continue")
    transcript = await club.slash(club.ann, "history", conversation="1")
    assert "**You**\na story\n\n**helper**\nOnce upon a time." in transcript.text


async def test_history_marks_the_current_branch_and_switches_to_another(club):
    club.reply("heads")
    answer = await club.ask(club.ann, "toss a coin")
    club.reply("tails")
    await club.click(club.ann, answer, "Retry")
    message = (await club.slash(club.ann, "history", conversation="1")).message
    await club.choose(club.ann, message, "heads", "branch")
    [options] = [component["options"] for component in message.components if "options" in component]
    assert {o["label"]: o.get("description") for o in options} == {"tails": None, "heads": "Current branch"}
    await club.ask(club.ann, "again")
    assert club.sent == ["toss a coin", "heads", "again"]


async def test_history_searches_in_any_script_and_takes_any_text(club):
    for question, answer in [("trip", "我想去北京旅游"), ("food", "今日はラーメンを食べた"), ("code", "what's up?")]:
        await club.slash(club.ann, "new")
        club.reply(answer)
        await club.ask(club.ann, question)
    for query, title in [("北京", "1. trip"), ("ラーメン", "2. food"), ("\"what's: (up", "3. code")]:
        found = await club.slash(club.ann, "history", search=query)
        assert found.message.options == [title]
    assert "我想去北京旅游" in (await club.slash(club.ann, "history", search="北京")).text


async def test_a_conversation_can_be_renamed_downloaded_and_deleted_after_a_restart(club):
    await club.ask(club.ann, "../hello")
    message = (await club.slash(club.ann, "history")).message
    await club.open()
    await club.choose(club.ann, message, message.options[0])
    await club.submit(await club.press(club.ann, message, "Rename"), {"Title": "A/B plan"})
    assert "A/B plan" in message.text

    [(name, data)] = (await club.click(club.ann, message, "Download")).files.items()
    assert name == "A-B-plan.md"
    assert "../hello" in data.decode()

    await club.click(club.ann, message, "Delete")
    await club.click(club.ann, message, "Confirm")
    assert "no conversations" in message.text
    await club.ask(club.ann, "anew")
    assert club.sent == ["anew"]
    assert (await club.slash(club.ann, "history")).message.options == ["2. anew"]


async def test_help_fits_one_screen(club):
    text = (await club.slash(club.ann, "help")).text
    assert "/resume" in text
    assert len(text.splitlines()) <= 15


async def test_a_transcript_names_the_agent_that_gave_each_answer(club):
    await club.ask(club.ann, "one")
    await club.slash(club.ann, "agent", name="poet")
    await club.ask(club.ann, "two")
    shown = (await club.slash(club.ann, "history", conversation="1")).text
    assert "**helper**\nok" in shown and "**poet**\nok" in shown


async def test_resuming_after_a_continue_shows_the_question(club):
    club.reply("Half", finish_reason="length")
    answer = await club.ask(club.ann, "A saga, please")
    club.reply("The end")
    await club.click(club.ann, answer, "Continue")
    shown = (await club.slash(club.ann, "resume", conversation="1")).text
    assert "**You:** A saga, please" in shown and "The end" in shown


def read_across_the_change(app, monkeypatch):
    """The next question reads its conversation just before the change, and gets the result just after it."""
    read, stop = app.database.read, app.running.stop
    has_read = asyncio.Event()

    async def late_read(query, *args, **kwargs):
        result = await read(query, *args, **kwargs)
        if query is load_context and not has_read.is_set():
            has_read.set()
            await app.running.wait_if_busy(result.place.conversation.id)
        return result

    async def stop_until_read(**which):
        await stop(**which)
        await has_read.wait()

    monkeypatch.setattr(app.database, "read", late_read)
    monkeypatch.setattr(app.running, "stop", stop_until_read)


@pytest.mark.parametrize("is_read_late", [False, True])
@pytest.mark.parametrize(("change", "earlier"), [("delete", []), ("switch", ["one", "old"])])
async def test_a_waiting_question_follows_a_change_in_history(club, monkeypatch, change, earlier, is_read_late):
    club.reply("old")
    answer = await club.ask(club.ann, "one")
    club.reply("new")
    await club.click(club.ann, answer, "Retry")
    shown = (await club.slash(club.ann, "history", conversation="1")).message
    await club.midway(club.ann, "two")
    await club.say(club.ann, "waiting")
    await club.discord.gateway.delivered()
    if is_read_late:
        read_across_the_change(club.bot.app, monkeypatch)
    if change == "delete":
        await club.press(club.ann, shown, "Delete")
        await club.press(club.ann, shown, "Confirm")
    else:
        await club.choose(club.ann, shown, ["old"])
    await club.finish()
    assert club.sent == [*earlier, "waiting"]
    assert club.dms(club.ann)[-1].text == "first second"
