"""Pasted links and `read_page`, through the whole bot."""

import io
import json
from pathlib import Path
from urllib.parse import quote

import pytest
from aiohttp import web
from PIL import Image

from parlour.documents.fragments import TARGET_MARK
from tests.rig.model_server import Reply
from tests.rig.waiting import until
from tests.surroundings.steps import TOOLS, chat
from tests.surroundings.steps import link as link_to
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


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/news/tea", "总结一下"),
        ("/wiki/JR東日本", ""),
        ("/wiki/進撃の巨人", "を要約して"),
        ("/wiki/서울", "을 요약해줘"),
        ("/tea", "__"),
    ],
)
async def test_the_site_settles_where_a_link_ends(club, site, path, words):
    for shorter in ("/wiki/JR", "/wiki/進撃"):
        site.put(shorter, article("Other", "<p>Another page.</p>"))
    answer = await club.ask(club.ann, site.put(path, TEA) + words)
    assert "four minutes" in club.sent[-1]
    assert answer.text == f"ok\n-# Sources: [Tea](<{site.url}{quote(path)}>)"


@pytest.mark.parametrize("path", ["/wiki/Apple_Inc.", "/wiki/Yahoo!", "/wiki/Help!_(film)"])
@pytest.mark.parametrize(("form", "kind"), [('<p>See <a href="{}">it</a>.</p>', "html"), ("See {}, too.", "plain")])
async def test_the_model_can_open_a_link_that_ends_in_punctuation(club, site, path, form, kind):
    link = site.put(path, TEA)
    script(club.model, [("read_page", {"url": link})])
    await club.ask(club.ann, site.put("/index", form.format(link), f"text/{kind}"))
    assert "four minutes" in results(club.model)[0]


def refreshing(content, body="Redirecting…"):
    return f'<html><head><META HTTP-EQUIV="Refresh" content="{content}"></head><body>{body}</body></html>'


@pytest.mark.parametrize("content", ["0; url=/tea", "5;URL='tea'", "0,/tea#top"])
async def test_a_page_that_only_refreshes_to_another_is_followed(club, site, content):
    site.put("/tea", TEA)
    await club.ask(club.ann, site.put("/old", refreshing(content)))
    assert "four minutes" in club.sent[-1]


@pytest.mark.parametrize("content", ["30", "0; url=/news", "900; url=/login", "0; url=app://open"])
async def test_a_refresh_that_is_no_redirect_is_not_followed(club, site, content):
    await club.ask(club.ann, site.put("/news", refreshing(content, "<p>The ferry is late.</p>")))
    assert "The ferry is late" in club.sent[-1] and site.paths == ["/news"]


async def test_a_refresh_meets_the_guard_and_the_limit_on_redirects(club, site, other_site):
    private = site.put("/private", refreshing(f"0; url={other_site.put('/tea', TEA)}"))
    site.put("/back", status=302, Location="/forth")
    answer = await club.ask(club.ann, f"{private} {site.put('/forth', refreshing('0; url=/back'))}")
    assert "not a public address" in answer.text and not other_site.requests
    assert "redirects more than 5 times" in answer.text and len(site.requests) == 1 + 6


async def opened_after(stage, site, way, author):
    """Whether the model can open a link of that author's, which it saw in that way."""
    agent = {"webSearch": True, **TOOLS, "channelMessages": 5 if way == "talk" else 0}
    club = await stage.open(models={"helper": agent}, web={"allowHosts": [site.host], "searchUrl": site.url})
    link = site.put("/tea", TEA)
    text = f"look {link}\nnice"
    if author == "model":
        club.reply(text)
        posted = await club.ask(club.bob, "Hello", club.general)
    elif author == "embed":
        posted = await chat(club, club.bob, "look", embeds=[{"description": text}])
    elif author == "webhook":
        posted = await chat(club, club.user("feed"), text, extra={"webhook_id": "77"})
    else:
        posted = await chat(club, club.user("cat", bot=author == "bot"), text)
    reads = {"recent_messages": [[(way, {})]], "search_server_messages": [[(way, {"query": "look"})]]}
    script(club.model, *reads.get(way, []), [("read_page", {"url": link}), ("read_page", {"url": f"{link}?a=1"})])
    if way == "reply":
        await club.ask(club.ann, f"{club.discord.bot.mention} true?", reply_to=posted)
    else:
        await club.ask(club.ann, link_to(posted) if way == "message link" else "And that page?", club.general)
    assert link in club.model.calls[-2].prompt
    assert "word for word" in results(club.model)[-1]
    return site.paths == ["/tea"]


@pytest.mark.parametrize("way", ["talk", "recent_messages", "search_server_messages", "reply", "message link"])
@pytest.mark.parametrize("author", ["member", "bot"])
async def test_the_model_can_open_a_link_in_the_channel_only_if_a_member_wrote_it(stage, site, way, author):
    assert await opened_after(stage, site, way, author) == (author == "member")


@pytest.mark.parametrize("author", ["model", "webhook", "embed"])
async def test_the_model_a_webhook_and_an_embed_give_no_address(stage, site, author):
    assert not await opened_after(stage, site, "talk", author)


def long_page(target):
    filler = [f"<p>Paragraph {number} says little about anything at all.</p>" for number in range(1600)]
    return article("Long", "".join([*filler[:1200], target, *filler[1200:]]))


@pytest.mark.parametrize(
    ("target", "fragment"),
    [
        ("<h2 id='id60'>Zebras</h2>", "id60"),
        ("<div id='issuecomment-12'><div><b>Zebras</b> wrote this.</div></div>", "issuecomment-12总结一下"),
        ("<p><a name='縞'></a>Zebras have stripes.</p>", "%E7%B8%9E"),
        ("<h2>Zebras</h2>", "zebras"),
        ("<p>Zebras have stripes.</p>", ":~:text=have%20stripes"),
    ],
)
async def test_of_a_long_page_the_place_that_the_link_points_to_is_sent(club, site, target, fragment):
    link = site.put("/long", long_page(target))
    answer = await club.ask(club.ann, f"Explain {link}#{fragment}")
    assert all(words in club.sent[-1] for words in ("Paragraph 0 ", "Zebras", "Paragraph 1300 "))
    assert "Paragraph 1199 " not in club.sent[-1] and TARGET_MARK not in club.sent[-1]
    assert "where the link points" in answer.text and f"[Long](<{link}>)" in answer.text


async def test_a_fragment_that_names_nothing_gives_the_start_of_the_page(club, site):
    answer = await club.ask(club.ann, site.put("/long", long_page("")) + "#gone")
    assert "I read its first" in answer.text


async def test_read_page_goes_to_a_fragment_and_does_not_repeat_it(club, site):
    link = site.put("/long", long_page("<h2 id='key'>Zebras</h2>"))
    asked = [{"url": f"{link}#key"}, {"url": f"{link}#key", "part": 2}, {"url": f"{link}#SECRET"}]
    script(club.model, [("read_page", arguments) for arguments in asked])
    await club.ask(club.ann, site.put("/index", link, "text/plain"))
    linked, second, first = results(club.model)
    assert "Zebras" in linked and "Zebras" not in second + first
    assert "SECRET" not in first and site.paths == ["/index", "/long"]
