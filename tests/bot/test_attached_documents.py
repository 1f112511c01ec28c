"""What the model can still learn of a document that is too long, or that has left the window."""

import pytest
from PIL import Image
from sqlalchemy import select

from parlour.conversations.attachments import attached_files
from parlour.storage import tables
from tests.retrieval import samples
from tests.rig.model_server import Reply

FILLER = "Filler about nothing much.\n\n"
BLIND = Reply(error=(400, {"message": "Invalid content type. image_url is only supported by certain models."}))


def paste(club, first_line, middle="", lines=3000):
    text = f"{first_line}\n\n{FILLER * lines}{middle}\n\n{FILLER * lines}"
    return [club.file("message.txt", text.encode())]


def calls_tool(name, /, **arguments):
    """The answer is the start of the tool's result."""

    def script(call):
        role, result = call.turns[-1]
        return Reply([result[:1800]]) if role == "tool" else Reply([], tool_calls=[(name, arguments)])

    return script


async def test_a_long_file_is_sent_as_far_as_it_fits_and_the_member_is_told(club):
    answer = await club.ask(club.ann, "Summarize this", attachments=paste(club, "Minutes of May"))
    assert "message.txt: It is too long to read whole. I read its first 19%" in answer.text
    assert "Minutes of May" in club.model.calls[-1].prompt
    assert 7000 < club.model.calls[-1].input_tokens < 16_000


@pytest.mark.parametrize("limit", ["", "QUICK_TOKENS", "MAX_INDEXED_TOKENS"])
async def test_each_question_gets_its_own_passages_whether_or_not_the_file_is_indexed(club, monkeypatch, limit):
    if limit:
        monkeypatch.setattr(attached_files, limit, 0)
    middle = f"The vault code is 7291.\n\n{FILLER * 300}The caretaker is called Wren."
    await club.ask(club.ann, "What is the vault code?", attachments=paste(club, "Notes", middle))
    assert "7291" in club.model.calls[-1].prompt
    await club.ask(club.ann, "Thanks")
    await club.ask(club.ann, "Caretaker name please")
    assert "Wren" in club.model.calls[-1].prompt
    assert "7291" not in club.model.calls[-1].prompt


async def test_the_search_tool_finds_a_huge_file_before_it_is_indexed_and_only_for_its_sender(club, monkeypatch):
    monkeypatch.setattr(attached_files, "QUICK_TOKENS", 0)
    club.model.script = calls_tool("search_documents", query="vault")
    await club.ask(club.ann, "Look", attachments=paste(club, "Notes", "The vault code is 7291."))
    assert "7291" in club.model.calls[-1].turns[-1][1]
    assert "7291" not in (await club.ask(club.bob, "and mine?")).text


async def test_two_pastes_of_one_name_can_both_be_searched_and_read_after_a_restart(club):
    await club.ask(club.ann, "One", attachments=paste(club, "First", "The vault code is 7291."))
    await club.ask(club.ann, "Two", attachments=paste(club, "Second", "The gate code is 5544."))
    await club.open()
    for word, code in (("vault", "7291"), ("gate", "5544")):
        club.model.script = calls_tool("search_documents", query=word)
        await club.ask(club.ann, "Look")
        assert code in club.model.calls[-1].turns[-1][1]
    club.model.script = calls_tool("read_attachment", name="message (2).txt", part=1)
    assert "Second" in (await club.ask(club.ann, "Read")).text


@pytest.mark.parametrize(
    ("name", "part", "result"), [("a.txt", 1, "files are: message.txt"), ("message.txt", 9, "1 to 1")]
)
async def test_the_model_is_told_what_it_can_read(club, name, part, result):
    club.model.script = calls_tool("read_attachment", name=name, part=part)
    assert result in (await club.ask(club.ann, "Read", attachments=paste(club, "Notes", lines=1))).text


async def test_a_file_that_has_left_the_window_comes_back_to_be_compared(club):
    await club.ask(club.ann, "Read this", attachments=paste(club, "The old rules", "Dogs may enter.", lines=535))
    await club.ask(club.ann, "Some long talk. " * 100)
    assert club.model.calls[-1].prompt.count("The old rules") == 1
    answer = await club.ask(
        club.ann, "Compare this with the first", attachments=paste(club, "The new rules", lines=535)
    )
    call = club.model.calls[-1]
    assert all(text in call.prompt for text in ("The old rules", "Dogs may enter.", "The new rules"))
    assert call.input_tokens <= 16_000
    assert "Only part of message.txt goes with this question." in answer.text


async def test_the_file_of_a_deleted_question_is_no_longer_sent(club):
    question = await club.say(club.ann, "Keep this", attachments=paste(club, "Notes", "The vault code is 7291."))
    await club.idle()
    await club.delete(question)
    await club.idle()
    club.model.script = calls_tool("search_documents", query="vault")
    await club.ask(club.ann, "What is the vault code?")
    assert "7291" not in club.model.calls[-1].prompt


async def test_scanned_pages_go_as_images_and_are_named_if_the_model_has_no_vision(club):
    lease = samples.scanned_pdf("The cover", 2)
    await club.ask(club.ann, "Read", attachments=[club.file(lease.name, lease.data)])
    assert len(club.model.calls[-1].images) == 2

    club.model.script = lambda call: BLIND if call.images else Reply()
    answer = await club.ask(club.bob, "Read", attachments=[club.file(lease.name, lease.data)])
    assert "lease.pdf, page 2; lease.pdf, page 3" in answer.text
    assert answer.text.endswith("ok")
    assert all(text in club.model.calls[-1].prompt for text in ("The cover", "cannot see images: lease.pdf, page 2"))


async def test_an_image_that_has_left_the_view_comes_back_when_it_is_named(club):
    data = samples.image(Image.new("RGB", (8, 8))).data
    await club.ask(club.ann, "Look", attachments=[club.file(f"boat{number}.png", data) for number in range(8)])
    await club.ask(club.ann, "And boat7.png?")
    in_view = len(club.model.calls[-1].images)
    await club.ask(club.ann, "And Boat0.png?")
    assert len(club.model.calls[-1].images) == in_view + 1
    assert "Attached as an image: boat0.jpg" in club.model.calls[-1].last_user_text


async def test_an_edited_question_sends_its_file_once(club):
    question = await club.say(club.ann, "Raed this", attachments=paste(club, "Minutes of May", lines=1))
    await club.idle()
    await club.edit(question, "Read this")
    await club.idle()
    assert club.model.calls[-1].last_user_text.endswith("Read this")
    assert club.model.calls[-1].prompt.count("Minutes of May") == 1


async def test_a_large_file_is_stored_whole(club):
    await club.ask(club.ann, "What is the vault code?", attachments=paste(club, "Notes", "Vault: 7291", lines=50_000))
    assert "7291" in club.model.calls[-1].prompt


async def stored_names(club):
    return await club.bot.app.database.read(lambda connection: connection.scalars(select(tables.files.c.name)).all())


async def test_an_edited_question_keeps_its_file_under_one_name_and_within_its_storage(stage):
    club = await stage.open(limits={"userStorageMegabytes": 1})
    question = await club.say(club.ann, "Vault?", attachments=paste(club, "Notes", "Vault: 7291", lines=12_000))
    await club.idle()
    for text in ("Vault code?", "What is the vault code?"):
        await club.edit(question, text)
        await club.idle()
        assert club.model.calls[-1].last_user_text.endswith(text)
        assert "7291" in club.model.calls[-1].prompt
        assert await stored_names(club) == ["message.txt"]


async def test_an_edit_that_is_refused_leaves_the_file_with_the_earlier_question(club):
    question = await club.say(club.ann, "Raed", attachments=paste(club, "Notes", "Vault: 7291"))
    await club.idle()
    await club.open(limits={"userTokensPerDay": 10})
    await club.edit(question, "Read")
    await club.idle()
    assert await stored_names(club) == ["message.txt"]
    await club.open()
    await club.ask(club.ann, "What is the vault code?")
    assert "7291" in club.model.calls[-1].prompt


async def test_a_file_that_is_removed_from_the_latest_question_is_not_sent_again(club):
    attachments = [*paste(club, "Secret plans", "Vault: 7291"), *paste(club, "Minutes of May", lines=1)]
    question = await club.say(club.ann, "Read", attachments=attachments)
    await club.idle()
    del question.body["uploaded"][0]
    await club.edit(question, "Read")
    await club.idle()
    await club.ask(club.ann, "What is the vault code in the secret plans?")
    prompt = club.model.calls[-1].prompt
    assert "Minutes of May" in prompt
    assert "7291" not in prompt
    assert "Secret plans" not in prompt


async def test_a_table_of_numbers_is_cut_to_fit_a_small_context(stage):
    stage.model.ollama_context = 4096
    club = await stage.open(providers={"ollama": {"baseUrl": "{model_url}"}}, defaults={"provider": "ollama"})
    table = club.file("sales.csv", b"day,amount\n" + b"2026-03-01,1234.56\n" * 300)
    answer = await club.ask(club.ann, "What is the first amount?", attachments=[table])
    assert "too long to read whole" in answer.text and answer.text.endswith("ok")
    assert "day,amount" in club.sent[0] and sum(map(str.isdigit, club.sent[0])) < 2048
    assert (await club.ask(club.ann, "And on 2026-03-01?")).text.endswith("ok")
    assert "1234.56" in club.sent[-1]
