"""A question that is deleted in Discord leaves the copies and titles that were made of it."""

import pytest

from parlour.storage import conversations

SECRET = "my password is hunter2"


async def titles(club):
    found = await club.bot.app.database.read(conversations.page, conversations.user(club.ann.id))
    return [conversation.title for conversation in sorted(found, key=lambda each: each.id)]


async def remove(club, question):
    await club.delete(question)
    await club.idle()


@pytest.mark.parametrize("secret", [SECRET, SECRET * 10])
async def test_it_leaves_a_copy_and_a_copy_of_that_with_their_titles(club, secret):
    club.reply("hunter2 is", finish_reason="length")
    answer = await club.ask(club.ann, secret, club.general)
    question = club.question
    club.reply(" weak, hunter2 is")
    await club.click(club.ann, answer, "Continue")
    club.reply("ok")
    await club.ask(club.ann, "keep", club.general)
    await club.slash(club.ann, "resume", conversation="1")
    await club.ask(club.ann, "in private")
    asking = await club.slash(club.ann, "resume", club.general, conversation="2")
    await club.click(club.ann, asking.message, asking.buttons[0])
    assert all("hunter2" in title for title in await titles(club))

    await remove(club, question)
    assert await titles(club) == ["keep"] * 3
    for channel in (None, club.general):
        await club.ask(club.ann, "next", channel)
        assert club.sent == ["keep", "ok", "in private", "ok", "next"]


async def test_it_leaves_a_copy_whose_original_is_gone(club):
    await club.ask(club.ann, SECRET, club.general)
    question = club.question
    await club.slash(club.ann, "resume", conversation="1")
    original = await club.bot.app.history(club.ann.id).find("1")
    await club.bot.app.database.write(conversations.delete, [original.id])
    await remove(club, question)
    assert await titles(club) == [""]
    await club.ask(club.ann, "next")
    assert club.sent == ["next"]


async def test_the_next_question_gives_the_title_that_a_deleted_file_gave(club):
    await club.ask(club.ann, "", attachments=[club.file("my-diagnosis.txt", b"Fine.")])
    assert await titles(club) == ["my-diagnosis.txt"]
    await remove(club, club.question)
    await club.ask(club.ann, "A poem, please")
    assert await titles(club) == ["A poem, please"]


async def test_a_title_that_the_member_chose_stays(club):
    await club.ask(club.ann, SECRET)
    await club.bot.app.history(club.ann.id).rename("1", "Passwords (work)")
    await remove(club, club.question)
    assert await titles(club) == ["Passwords (work)"]
