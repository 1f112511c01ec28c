"""Pasted links and `read_page`, through the whole bot."""

import io
import json
from pathlib import Path

import pytest
from aiohttp import web
from PIL import Image

from tests.rig.model_server import Reply
from tests.rig.waiting import until
from tests.web.scripts import results, script, tool_names
from tests.web.site import article

TEA = article("Tea", '<p>Brew it for four minutes. See <a href="/water">the water</a>.</p>')


@pytest.fixture
async def club(stage, site):
    return await stage.open(models={"helper": {"links": True}}, web={"allowHosts": [site.host]})


def picture(kind):
    output = io.BytesIO()
    Image.new("RGB", (40, 30), "red").save(output, kind)
    return output.getvalue()


async def test_a_pasted_page_reaches_the_model_without_menus_and_is_a_source(club, site):
    link = site.put("/tea", TEA)
    answer = await club.ask(club.ann, f"How long? {link}#brewing")
    assert "Brew it for four minutes" in club.sent[-1]
    assert "MENU" not in club.sent[-1] and "FOOTER" not in club.sent[-1]
    assert answer.text == f"ok\n-# Sources: [Tea](<{link}>)"


async def test_a_page_stays_in_the_conversation_and_is_fetched_once(club, site):
    answer = await club.ask(club.ann, site.put("/tea", TEA))
    await club.click(club.ann, answer, "Retry")
    first = club.model.calls[-1].prompt
    answer = await club.ask(club.ann, "And then?")
    assert club.model.calls[-1].prompt.startswith(first)
    assert site.paths == ["/tea"]
    assert answer.text == "ok"


async def test_a_page_is_read_in_the_charset_that_its_server_names(club, site):
    await club.ask(club.ann, site.put("/a.pdf", "<p>Чай</p>".encode("koi8-r"), "text/html; charset=KOI8-R"))
    assert "Чай" in club.sent[-1]


async def test_a_link_in_the_message_replied_to_is_read(club, site):
    posted = await club.say(club.bob, site.put("/tea", TEA), club.general, mention=False)
    await club.ask(club.ann, f"{club.discord.bot.mention} true?", reply_to=posted)
    assert "four minutes" in club.sent[-1]


async def test_a_long_page_is_searched_like_a_long_attachment(club, site):
    filler = "".join(f"<p>Paragraph {number} says little about anything at all.</p>" for number in range(1500))
    link = site.put("/long.html", article("Long", filler + "<h2 id='key'>Key</h2><p>The zebra code is 4711.</p>"))
    answer = await club.ask(club.ann, f"What is the zebra code? {link}")
    assert "too long to read whole" in answer.text
    assert "4711" in club.sent[-1] and "Paragraph 1200 " not in club.sent[-1]
    script(club.model, [("read_attachment", {"name": link, "part": 5})])
    await club.ask(club.ann, "Go on")
    assert "says little" in results(club.model)[-1]


async def test_links_that_cannot_be_read_are_named_with_the_reason(club, site, other_site):
    empty = site.put("/app", "<html><title>App</title><body><script>start()</script></body></html>")
    answer = await club.ask(club.ann, f"{site.url}/gone {other_site.put('/secret', 'x')} {empty}")
    for fact in ("/gone: The page was not found", "/secret: It is not a public address", "JavaScript"):
        assert fact in answer.text and fact in club.sent[-1]
    assert not other_site.requests
    assert "Sources" not in answer.text


async def test_five_links_are_read_with_one_question(club, site):
    answer = await club.ask(club.ann, " ".join(site.put(f"/{number}", "Hi", "text/plain") for number in range(7)))
    assert len(site.requests) == 5
    assert "at most 5 links" in answer.text


async def test_without_the_setting_a_page_is_not_fetched(stage, site):
    club = await stage.open(web={"allowHosts": [site.host]})
    await club.ask(club.ann, site.put("/tea", TEA))
    assert not site.requests and not tool_names(club.model)


@pytest.mark.parametrize("form", ["link", "gifv", "rich", "gallery"])
async def test_gifs_and_image_links_are_seen_without_the_setting(stage, site, form):
    club = await stage.open(web={"allowHosts": [site.host]})
    address = site.put("/cat.gif", picture("GIF"), "image/gif")
    page = f"{site.url}/view/cat"
    text, extra = {
        "link": (address, {}),
        "gifv": (page, {"embeds": [{"type": "gifv", "url": page, "thumbnail": {"url": page, "proxy_url": address}}]}),
        "rich": ("", {"embeds": [{"type": "rich", "image": {"url": address}}]}),
        "gallery": ("", {"components": [{"type": 12, "items": [{"media": {"url": address}}]}]}),
    }[form]
    posted = await club.say(club.bob, text, club.general, mention=False, extra=extra)
    answer = await club.ask(club.ann, f"{club.discord.bot.mention} what is this?", reply_to=posted)
    assert len(club.model.calls[-1].images) == 1
    assert (answer.text, site.paths) == ("ok", ["/cat.gif"])


async def test_a_model_that_refuses_a_linked_image_still_answers(club, site):
    refusal = Reply(error=(400, {"message": "This model does not support image input."}))
    club.model.script = lambda call: refusal if call.images else Reply()
    answer = await club.ask(club.ann, site.put("/cat.png", picture("PNG"), "image/png"))
    assert answer.text.endswith("ok") and f"did not see: {site.url}/cat.png" in answer.text


async def test_the_model_can_follow_a_link_of_an_opened_page(club, site):
    water = site.put("/water", article("Water", '<p>Use soft water. <a href="/kettle">Kettles</a></p>'))
    kettle = site.put("/kettle", article("Kettle", "<p>Copper is best.</p>"))
    script(club.model, [("read_page", {"url": water})], [("read_page", {"url": kettle})])
    answer = await club.ask(club.ann, site.put("/tea", TEA))
    assert "Copper is best" in results(club.model)[-1]
    assert all(f"[{title}]" in answer.text for title in ("Tea", "Water", "Kettle"))


async def test_the_model_cannot_open_an_address_of_its_own_making(club, site):
    link = site.put("/tea", TEA)
    made_up = [f"{link}?secret=1", f"{site.url}/te", f"{site.url}/other"]
    for question in (link, "Try again"):
        script(club.model, [("read_page", {"url": url}) for url in made_up], answer=" ".join(made_up))
        await club.ask(club.ann, question)
        assert all("word for word" in result for result in results(club.model))
    assert site.paths == ["/tea"]


async def test_the_model_opens_at_most_five_pages_in_a_turn(club, site):
    links = [site.put(f"/{number}", "Hi", "text/plain") for number in range(7)]
    script(club.model, [("read_page", {"url": link}) for link in links])
    await club.ask(club.ann, site.put("/index", "\n".join(links), "text/plain"))
    assert len(site.requests) == 1 + 5
    assert "at most 5 pages" in results(club.model)[-1]


async def test_the_starters_assistant_reads_links():
    starter = json.loads((Path(__file__).parents[2] / "config.json").read_text())
    assert starter["models"]["assistant"]["links"] is True


async def test_the_bot_shows_as_typing_while_a_page_loads(club, site, monkeypatch):
    monkeypatch.setattr("parlour.discord.answers.outlets.SLOW_START_SECONDS", 0)

    async def slow(request):
        await until(lambda: any(entry.route.endswith("/typing") for entry in club.discord.log))
        return web.Response(text="At last")

    await club.ask(club.ann, site.handle("/slow", slow))
    assert "At last" in club.sent[-1]


async def test_a_link_that_the_bot_wrote_is_not_opened_for_a_reply(club, site):
    link = site.put("/tea", TEA)
    club.reply(f"See {link}")
    answer = await club.ask(club.ann, "Hello", club.general)
    script(club.model, [("read_page", {"url": link})])
    await club.ask(club.bob, f"{club.discord.bot.mention} true?", reply_to=answer)
    assert not site.requests
