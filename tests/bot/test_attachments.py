import base64
import io

import pytest
from PIL import Image

from tests.retrieval import samples
from tests.rig.model_server import Reply


def picture(club, size=(32, 32), shade=0):
    return club.file(f"photo{shade}.png", samples.image(Image.new("RGB", size, (shade, 0, 0))).data, "image/png")


async def test_an_image_is_scaled_and_outlives_its_link(club):
    await club.ask(club.ann, "look", attachments=[picture(club, (3000, 2000))])
    club.discord.expire_attachments()
    await club.slash(club.ann, "new")
    await club.open()
    await club.slash(club.ann, "resume", conversation="1")
    await club.ask(club.ann, "again")
    [url] = club.model.calls[-1].images
    assert max(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size) <= 1024


async def test_only_the_latest_images_are_sent_and_they_leave_in_steps(club):
    for shade in range(11):
        await club.ask(club.ann, "look", attachments=[picture(club, shade=shade)])
    assert [len(call.images) for call in club.model.calls] == [1, 2, 3, 4, 5, 6, 3, 4, 5, 6, 3]
    assert all(len(url) > 50 for call in club.model.calls for url in call.images)


async def test_a_model_without_vision_says_so_and_the_conversation_goes_on(club):
    blind = Reply(error=(400, {"message": "Invalid content type. image_url is only supported by certain models."}))
    club.model.script = lambda call: blind if call.images else Reply()
    assert "image" in (await club.ask(club.ann, "look", attachments=[picture(club)])).text
    assert (await club.ask(club.ann, "never mind")).text == "ok"


async def test_text_pdf_and_word_files_reach_the_model(club):
    files = [
        samples.text("main.py", "print('from code')"),
        samples.pdf("from a PDF"),
        samples.word(lambda document: document.add_paragraph("from Word")),
    ]
    await club.ask(club.ann, "", attachments=[club.file(file.name, file.data) for file in files])
    assert all(text in club.sent[0] for text in ("from code", "from a PDF", "from Word"))


async def test_a_voice_message_is_transcribed_where_the_provider_can(stage):
    club = await stage.open()
    question = await club.voice(club.ann, b"OggS")
    await club.idle()
    assert "cannot transcribe" in club.answer_text(question)

    await club.open(providers={"openai": {"transcriptionModel": "ears"}})
    await club.voice(club.ann, b"OggS")
    await club.idle()
    assert club.sent == [club.model.transcript]


async def test_another_members_voice_message_is_a_transcript_and_not_the_askers_words(stage):
    club = await stage.open(providers={"openai": {"transcriptionModel": "ears"}})
    club.model.transcript = "I quit on Friday."
    voice = await club.voice(club.bob, b"OggS", club.general)
    await club.ask(club.ann, f"{club.discord.bot.mention} what does he say?", reply_to=voice)
    await club.forward(club.ann, voice)
    await club.idle()
    in_reply, forwarded = (call.turns[-1][1] for call in club.model.calls)
    for sent in (in_reply, forwarded):
        assert "Transcript of the recording voice-message.ogg:\n\nI quit on Friday.\n[End of" in sent
        assert sent.count("I quit") == 1


async def test_a_long_recording_is_searched_like_a_document(stage):
    club = await stage.open(providers={"openai": {"transcriptionModel": "ears"}})
    club.model.transcript = "We talked about many things today. " * 2000 + "We launch on the ninth."
    await club.ask(club.ann, "Sum this up", attachments=[club.file("meeting.mp3", b"ID3")])
    assert "This is only its first" in club.sent[0]
    await club.ask(club.ann, "When do we launch?")
    assert "ninth" in club.sent[-1]


@pytest.mark.parametrize(
    ("name", "data", "size", "reason"),
    [
        ("clip.mp4", b"\0\0", None, "not this kind"),
        ("big.txt", b"x", 500 << 20, "larger than the limit"),
        ("broken.png", b"not a picture", None, "broken.png"),
    ],
)
async def test_what_cannot_be_read_is_named_with_the_reason(club, name, data, size, reason):
    attachment = club.file(name, data) | ({"size": size} if size else {})
    answer = await club.ask(club.ann, "see this", attachments=[attachment])
    assert answer.text.startswith(f"-# Left out: {name}")
    assert reason in answer.text
    assert name in club.sent[0]
    assert reason in (await club.ask(club.ann, "", attachments=[attachment])).text
    assert len(club.model.calls) == 1


async def test_a_members_storage_has_a_limit(stage):
    club = await stage.open(limits={"userStorageMegabytes": 1})
    for expected in ("ok", "storage"):
        assert expected in (await club.ask(club.ann, "", attachments=[club.file("a.txt", b"word " * 120_000)])).text


async def test_forwards_polls_stickers_and_embeds_reach_the_model(club):
    original = await club.say(club.bob, "forwarded words", club.general, mention=False)
    await club.forward(club.ann, original)
    await club.ask(club.ann, "", poll=["Lunch?", "Soup", "Salad"], sticker="wave", embeds=[{"title": "A card"}])
    assert all(text in club.model.calls[-1].prompt for text in ("forwarded words", "Lunch?", "Salad", "wave", "A card"))


async def test_a_forward_keeps_the_names_that_it_mentions_also_when_it_is_quoted(club):
    original = await club.say(club.bob, f"{club.admin.mention} brings the cake", club.general, mention=False)
    await club.forward(club.ann, original)
    await club.idle()
    assert "@admin brings" in club.sent[-1]
    forward = await club.forward(club.bob, original, club.general)
    await club.ask(club.ann, f"{club.discord.bot.mention} who?", reply_to=forward)
    assert "@admin brings" in club.sent[-1]


async def test_mentions_reach_the_model_as_the_names_that_the_asker_sees(stage):
    odd, role = stage.user("李 明"), stage.role(stage.server, "a.b")
    hidden = stage.channel(stage.server, "secret-plans", staff_only=True)
    club = await stage.open()
    await club.ask(
        club.ann, f"{odd.mention} {role.mention} {club.general.mention} {hidden.mention} <:hi:1>", club.general
    )
    assert club.sent == ["@李 明 @a.b #general #unknown :hi:"]


@pytest.mark.parametrize("name", ["latest.log", "server.log.1", "crash-2027-01-04.txt"])
async def test_of_a_long_log_the_start_and_the_end_are_sent(club, name):
    log = b"Version 1.21\n" + b"Loading a mod\n" * 20_000 + b"Out of memory\n"
    answer = await club.ask(club.ann, "Why did it stop?", attachments=[club.file(name, log)])
    assert "Version 1.21" in club.sent[0]
    assert "Loading a mod\nOut of memory" in club.sent[0]
    assert "The end of the file follows." in club.sent[0]
    assert "its start and its end" in answer.text


async def test_a_file_keeps_the_letters_that_discord_strips_from_its_name(club):
    names = ["料金FAQ.txt", "返品FAQ.txt", "Отчёт.txt"]
    await club.ask(club.ann, "Compare", attachments=[club.file(name, b"Words") for name in names])
    assert all(f"[File: {name}]" in club.sent[0] for name in names)


async def test_a_member_is_told_that_the_code_of_an_html_file_was_not_read(club):
    page = b"<script>start()</script><button>Click</button><p hidden>Unseen</p>"
    answer = await club.ask(club.ann, "Why is it broken?", attachments=[club.file("index.html", page)])
    assert "rename it to end in .txt" in answer.text
    assert "Unseen" not in club.sent[0]
    await club.ask(club.ann, "And now?", attachments=[club.file("index.html.txt", page)])
    assert "start()" in club.sent[-1]
