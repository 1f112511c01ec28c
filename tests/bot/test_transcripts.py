from tests.bot.test_privacy import picture


async def read_both(club):
    """The transcript in /history, and the download."""
    panel = (await club.slash(club.ann, "history", conversation="1")).message
    shown = panel.text
    [data] = (await club.click(club.ann, panel, "Download")).files.values()
    return shown, data.decode()


async def test_search_finds_a_renamed_title_and_words_from_different_messages(club):
    club.reply("try Lisbon")
    await club.ask(club.ann, "where to in spring?")
    panel = (await club.slash(club.ann, "history", conversation="1")).message
    await club.submit(await club.press(club.ann, panel, "Rename"), {"Title": "Holiday"})
    for query in ("holiday", "spring lisbon", "lisbon holiday"):
        found = (await club.slash(club.ann, "history", search=query)).message
        await club.choose(club.ann, found, "1. Holiday")
        assert "try Lisbon" in found.text
        assert "Resume" in found.buttons


async def test_a_hit_on_another_branch_opens_that_branch_and_switches_only_when_asked(club):
    club.reply("heads")
    answer = await club.ask(club.ann, "toss a coin")
    club.reply("tails")
    await club.click(club.ann, answer, "Retry")
    found = (await club.slash(club.ann, "history", search="heads")).message
    await club.choose(club.ann, found, "1. toss a coin")
    assert "heads" in found.text and "tails" not in found.text and "another branch" in found.text
    assert "tails" in (await read_both(club))[0]
    assert "no such conversation" in (await club.click(club.bob, found, "Switch to this branch")).text

    await club.click(club.ann, found, "Switch to this branch")
    await club.ask(club.ann, "again")
    assert club.sent == ["toss a coin", "heads", "again"]


async def test_a_hit_opens_at_its_page(club):
    for word in ("first", "second", "third"):
        club.reply(f"{word} " + "word " * 600)
        await club.ask(club.ann, "more")
    found = (await club.slash(club.ann, "history", search="third")).message
    await club.choose(club.ann, found, "1. more")
    assert "third" in found.text and "Page 3 of 3" in found.text


async def test_files_are_named_also_when_they_came_without_a_word(club):
    await club.ask(club.ann, "read", attachments=[club.file("notes.txt", b"hi")])
    await club.ask(club.ann, "", attachments=[club.file("cat.png", picture())])
    for text in await read_both(club):
        assert "Files: notes.txt\n" in text and "Files: cat.png\n" in text


async def test_stopped_answers_and_deleted_questions_are_marked(club):
    await club.click(club.ann, await club.midway(club.ann, "go"), "Stop")
    club.reply("ok")
    await club.ask(club.ann, "oops")
    await club.delete(club.question)
    await club.idle()
    for text in await read_both(club):
        assert text.index("first") < text.index("stopped") < text.index("oops") < text.index("deleted in Discord")


async def test_an_answer_continued_inside_a_code_block_keeps_code_and_prose_apart(club):
    club.reply("Here:\n```python\nx = 1", finish_reason="length")
    answer = await club.ask(club.ann, "code")
    for text in await read_both(club):
        assert "x = 1\n```\n" in text
    club.reply("```python\ny = 2\n```\nDone.")
    await club.click(club.ann, answer, "Continue")
    for text in await read_both(club):
        assert "Here:\n```python\nx = 1\ny = 2\n```\nDone." in text
        assert "stopped" not in text
