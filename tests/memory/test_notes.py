import time

import pytest

from parlour.memory.notebook import MAX_NOTES, Notebook
from parlour.storage.memory import member_notes
from parlour.storage.privacy.holdings import declared_rows
from tests.memory.conftest import WITH_MEMORY
from tests.memory.steps import add_note, ask_aside, call_tools, hide, open_note, panel, remember, told, use


async def notes_of(club, user):
    _settings, notes = await Notebook(club.bot.app.database, user.id).read()
    return [note.text for note in notes]


async def test_a_note_outlasts_new_and_a_restart_and_is_its_owners_alone(club):
    answer = await remember(club, club.ann, "Is vegetarian")
    assert answer.text == "ok\n-# Noted: Is vegetarian"
    await club.open(models=WITH_MEMORY)
    assert "Is vegetarian" in await told(club, club.ann)
    assert "vegetarian" not in await told(club, club.bob)
    assert "vegetarian" not in (await panel(club, club.bob)).text


async def test_an_agent_without_memory_gets_neither_notes_nor_tools(club):
    await remember(club, club.ann, "Is vegetarian")
    await club.slash(club.ann, "new", agent="poet")
    sent = await told(club, club.ann)
    assert "vegetarian" not in sent
    assert '"recall"' not in sent
    assert "poet, who answers you here, does not use it" in (await panel(club, club.ann)).text


async def test_only_the_owner_can_undo_a_note_and_its_line_then_goes(club):
    answer = await remember(club, club.ann, "Is *vegetarian*", club.general)
    assert "Only the person who asked" in (await club.click(club.bob, answer, "Undo")).text
    assert await notes_of(club, club.ann) == ["Is *vegetarian*"]
    await club.click(club.ann, answer, "Undo")
    assert await notes_of(club, club.ann) == []
    assert answer.text == "ok\n-# Note deleted."
    assert "Retry" in answer.buttons
    assert "Undo" not in answer.buttons


async def test_each_note_of_an_answer_has_its_own_button_up_to_a_limit(club):
    call_tools(club, *(("remember", {"note": f"Fact {number}"}) for number in range(1, 6)))
    answer = await club.ask(club.ann, "remember these")
    assert "one answer can save 3 notes" in club.sent[-1]
    await club.click(club.ann, answer, "Undo note 2")
    assert await notes_of(club, club.ann) == ["Fact 1", "Fact 3"]


async def test_retry_and_edit_replace_the_note_of_the_earlier_attempt(club):
    answer = await remember(club, club.ann, "Is vegetarian")
    call_tools(club, ("remember", {"note": "Eats no meat"}), ("remember", {"note": "Eats no fish"}))
    await club.click(club.ann, answer, "Retry")
    assert await notes_of(club, club.ann) == ["Eats no meat", "Eats no fish"]
    assert "vegetarian" not in answer.text + club.prompt

    call_tools(club, ("remember", {"note": "Is vegan"}))
    await club.edit(club.question, "remember that I am vegan")
    await club.idle()
    assert await notes_of(club, club.ann) == ["Is vegan"]


async def test_a_retry_that_saves_nothing_still_shows_the_note_that_was_saved(club):
    answer = await remember(club, club.ann, "Is vegetarian")
    club.reply("Sure.")
    await club.click(club.ann, answer, "Retry")
    assert answer.text == "Sure.\n-# Noted: Is vegetarian"
    assert "Undo" in answer.buttons


async def test_the_same_note_is_kept_once(club):
    await remember(club, club.ann, "Is vegetarian")
    await remember(club, club.ann, " Is\nvegetarian ")
    assert await notes_of(club, club.ann) == ["Is vegetarian"]


async def test_a_public_note_follows_its_channels_permissions(club):
    await remember(club, club.ann, "Plays oboe", club.general)
    assert "oboe" in await told(club, club.ann, club.lounge)
    await hide(club, club.general)
    await club.ask(club.ann, "and now?", club.lounge)
    assert "oboe" not in club.model.calls[-1].prompt
    assert "oboe" in await told(club, club.ann, club.general)
    assert "oboe" in await told(club, club.ann)


async def test_private_notes_reach_a_channel_only_when_they_are_for_use_everywhere(club):
    await remember(club, club.ann, "Fears moths")
    await add_note(club, club.ann, "Owes rent", club.general)
    call_tools(club, ("remember", {"note": "Hates tuba"}))
    await ask_aside(club, club.ann, club.general, "keep this in mind")
    assert len(await notes_of(club, club.ann)) == 3
    sent = await told(club, club.ann, club.general)
    assert not any(word in sent for word in ("moths", "rent\n", "Owes", "tuba"))

    await ask_aside(club, club.ann, club.general, "hello")
    assert all(word in club.prompt for word in ("moths", "Owes", "tuba"))
    await club.click(club.ann, await open_note(club, club.ann, "Fears moths"), "Use everywhere")
    assert "moths" in await told(club, club.ann, club.general)


async def test_a_note_becomes_private_when_it_is_edited_or_its_question_is_deleted(club):
    await remember(club, club.ann, "Plays oboe", club.general)
    await club.delete(club.question)
    await club.idle()
    await remember(club, club.ann, "Has a cat", club.general)
    form = await club.press(club.ann, await open_note(club, club.ann, "Has a cat"), "Edit")
    await club.submit(form, {"note": "Has a secret ferret"})
    await club.idle()
    public = await told(club, club.ann, club.general)
    assert "oboe" not in public
    assert "ferret" not in public
    assert "- Plays oboe\n- Has a secret ferret" in await told(club, club.ann)


async def test_a_shared_thread_gets_nothing(club):
    await add_note(club, club.ann, "Plays oboe", everywhere=True)
    await club.slash(club.ann, "memory", instructions="Answer like a pirate")
    await club.slash(club.ann, "new", club.general, thread=True)
    await club.ask(club.ann, "hello", club.server.channels[-1])
    sent = club.model.calls[-1].prompt
    assert not any(word in sent for word in ("oboe", "pirate", '"recall"', '"remember"'))


async def test_forget_deletes_one_note_and_asks_when_several_match(club):
    for text in ("Likes green tea", "Likes black tea", "Likes trains"):
        await add_note(club, club.ann, text)
    assert "Likes green tea\nLikes black tea" in await use(club, club.ann, "forget", note="tea")
    assert await use(club, club.ann, "forget", note="GREEN tea.") == "Deleted."
    assert "Note deleted: Likes green tea" in club.answer_text(club.question)
    assert "Likes black tea" not in "".join(club.sent)
    assert await notes_of(club, club.ann) == ["Likes black tea", "Likes trains"]


@pytest.mark.parametrize(
    ("one", "other"),
    [("Codes in C#", "Codes in C++"), ("Codes in C", "Codes in C++"), ("Is A-", "Is A+"), ("Owes $5", "Owes €5")],
)
async def test_notes_that_differ_in_a_sign_are_kept_and_forgotten_apart(club, one, other):
    call_tools(club, ("remember", {"note": one}), ("remember", {"note": other}))
    await club.ask(club.ann, "remember these")
    assert await use(club, club.ann, "forget", note=f"{one.lower()}.") == "Deleted."
    assert "No note" in await use(club, club.ann, "forget", note=one)
    assert await notes_of(club, club.ann) == [other]


async def test_a_note_is_forgotten_by_its_exact_text_when_another_has_the_same_words(club):
    call_tools(club, ("remember", {"note": "Likes rosé"}), ("remember", {"note": "Likes Rose"}))
    await club.ask(club.ann, "remember these")
    assert await use(club, club.ann, "forget", note="Likes rosé") == "Deleted."
    assert await notes_of(club, club.ann) == ["Likes Rose"]


async def test_forget_in_public_says_the_same_of_a_private_note_as_of_none(club):
    before = await use(club, club.ann, "forget", club.general, note="moths")
    await remember(club, club.ann, "Fears moths")
    assert await use(club, club.ann, "forget", club.general, note="moths") == before
    assert await notes_of(club, club.ann) == ["Fears moths"]


@pytest.mark.parametrize(("note", "cause"), [("x" * 301, "300 characters"), (" \n", "empty"), (7, "as a string")])
async def test_a_note_that_cannot_be_kept_is_refused_with_the_cause(club, note, cause):
    assert cause in await use(club, club.ann, "remember", note=note)
    assert "Noted" not in club.answer_text(club.question)


async def test_a_full_notebook_refuses_more_and_every_note_can_be_reached(club):
    notebook = Notebook(club.bot.app.database, club.ann.id)
    for number in range(MAX_NOTES):
        await notebook.add(f"Fact {number} ".ljust(300, "*"))
    await notebook.set_instructions("_" * 1500)
    assert "50 notes" in await use(club, club.ann, "remember", note="One more")
    shown = await panel(club, club.ann)
    for _page in range(9):
        assert shown.text.endswith("of 10")
        await club.click(club.ann, shown, "Next")
    assert "Fact 0 " in shown.text

    await club.open(models={"helper": {"memory": True, "conversationMaxTokens": 3000}})
    assert "Fact 49 " in await told(club, club.ann)
    assert "no room for your 37 oldest notes" in club.answer_text(club.question)


async def test_instructions_apply_in_public_and_can_be_deleted(club):
    shown = await club.slash(club.ann, "memory", instructions="Answer like a pirate", timezone=" new york")
    assert shown.message.ephemeral
    assert "America/New\\_York" in shown.text
    assert "Answer like a pirate" in await told(club, club.ann, club.general)
    await club.submit(await club.press(club.ann, shown.message, "Instructions"), {"instructions": ""})
    await club.idle()
    assert "pirate" not in await told(club, club.ann, club.general)
    assert "York" in shown.message.text


async def test_time_zones_are_suggested_and_a_wrong_one_loses_no_instructions(club):
    suggested = await club.slash(club.ann, "memory", typing_in="timezone", timezone="berl")
    assert "Europe/Berlin" in str(suggested.choices)
    refused = await club.slash(club.ann, "memory", instructions="Be brief", timezone="../Mars")
    assert "do not know that time zone" in refused.text
    assert "Be brief" in (await panel(club, club.ann)).text


async def test_switching_off_withholds_everything_and_deletes_nothing(club):
    await remember(club, club.ann, "Plays oboe")
    shown = (await club.slash(club.ann, "memory", instructions="Answer like a pirate")).message
    await club.click(club.ann, shown, "Switch off")
    sent = await told(club, club.ann)
    assert not any(word in sent for word in ("oboe", "pirate", '"recall"', '"remember"'))
    await club.click(club.ann, shown, "Switch on")
    assert "oboe" in await told(club, club.ann)


async def test_the_panel_says_where_each_note_was_made_and_deletes_one(club):
    await remember(club, club.ann, "Plays oboe", club.general)
    await remember(club, club.ann, "Fears moths")
    text = (await panel(club, club.ann)).text
    assert f"Plays oboe\n-# made in {club.general.mention}" in text
    assert "Fears moths\n-# made in a DM" in text
    await club.click(club.ann, await open_note(club, club.ann, "Plays oboe"), "Delete")
    assert await notes_of(club, club.ann) == ["Fears moths"]


async def test_a_stranger_can_store_nothing(club):
    stranger = club.user("stranger")
    club.server.outsiders.add(stranger)
    await club.slash(stranger, "memory", instructions="Be brief")
    await add_note(club, stranger, "Plays oboe")
    assert await club.bot.app.database.read(declared_rows, stranger.id) == {}


async def test_export_and_deletion_cover_notes_and_settings(club):
    database = club.bot.app.database
    for user in (club.ann, club.bob):
        await remember(club, user, "Plays oboe")
        await club.slash(user, "memory", instructions="Be brief", timezone="Berlin")
    exported = str(await database.read(declared_rows, club.ann.id))
    assert all(text in exported for text in ("Plays oboe", "Be brief", "Europe/Berlin"))
    await club.bot.app.privacy.delete_member(club.ann.id)
    assert await database.read(declared_rows, club.ann.id) == {}
    assert await notes_of(club, club.bob) == ["Plays oboe"]


async def test_retention_deletes_notes_that_have_not_changed_for_that_long(club):
    await remember(club, club.ann, "Old")
    aged = member_notes.member_notes.update().values(changed_at=time.time() - 31 * 86400)
    await club.bot.app.database.write(lambda connection: connection.execute(aged))
    await remember(club, club.ann, "New")
    await club.bot.app.retention.run()
    assert await notes_of(club, club.ann) == ["Old", "New"]
    await club.open(models=WITH_MEMORY, privacy={"retentionDays": 30})
    await club.bot.app.retention.run()
    assert await notes_of(club, club.ann) == ["New"]
