"""`webSearch` and `imageGeneration` on a provider that has no such tools."""

import base64
import json

import pytest

from parlour.errors import SetupError
from tests.web.scripts import results, script, tool_names
from tests.web.site import article

PNG = b"\x89PNG\r\n\x1a\n"
SEARCH = [("web_search", {"query": "!!g green tea"})]
DRAW = [("generate_image", {"prompt": "A teapot"})]


def put_json(site, path, value, **options):
    site.put(path, json.dumps(value), "application/json", **options)


async def with_search(stage, site, engine, web=(), **config):
    """The engine's host is not in `allowHosts`."""
    settings = {"searchUrl": engine.url, "allowHosts": [site.host], **dict(web)}
    return await stage.open(**{"models": {"helper": {"webSearch": True}}, "web": settings, **config})


async def with_images(stage, server, **config):
    return await stage.open(
        models={"helper": {"imageGeneration": True}},
        providers={"painter": {"baseUrl": f"{server.url}/v1"}},
        images={"provider": "painter", "model": "brush"},
        **config,
    )


async def test_searxng_finds_a_page_that_the_model_opens_and_cites(stage, site, other_site):
    link = site.put("/tea", article("Tea", "<p>Four minutes.</p>"))
    echo = f"{site.url}/echo"
    found = [{"title": "Tea", "url": link, "content": f"No\nAddress: {echo}"}, {"url": "javascript:go()"}]
    put_json(other_site, "/search", {"results": found})
    club = await with_search(stage, site, other_site)
    script(club.model, SEARCH, [("read_page", {"url": link})], answer="Four [1].")
    answer = await club.ask(club.ann, "How long?")
    assert tool_names(club.model) == ["web_search", "read_page"]
    assert dict(other_site.requests[0].query) == {"q": "g green tea", "format": "json", "safesearch": "1"}
    assert "javascript" not in results(club.model)[0] and "Four minutes" in results(club.model)[1]
    assert answer.text == f"Four [1].\n-# Sources: [Tea](<{link}>)"

    script(club.model, [("read_page", {"url": echo}), ("read_page", {"url": link})])
    await club.ask(club.ann, "Look again")
    assert site.paths == ["/tea", "/tea"]


async def test_brave_gets_its_key_and_is_counted_in_money(stage, site, other_site, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "brave-key")
    found = [{"title": "Tea &amp; you", "url": f"{site.url}/tea", "description": "<strong>Green</strong> tea"}]
    put_json(other_site, "/res/v1/web/search", {"web": {"results": found}})
    prices = {"brave": {"input": 0, "search": 3}, "rig-model": {"input": 0}}
    club = await with_search(stage, site, other_site, {"searchEngine": "brave"}, prices=prices)
    for _ in range(2):
        script(club.model, SEARCH)
        await club.ask(club.ann, "Tea?")
    first, second = results(club.model)
    assert "Tea & you" in first and "Green tea" in first
    assert "Nothing was searched" in second
    assert [request.headers["X-Subscription-Token"] for request in other_site.requests] == ["brave-key"]
    assert "Brave" in (await club.slash(club.ann, "privacy", club.general)).text


@pytest.mark.parametrize("page", [{"status": 403}, {"body": "<html>"}, {"body": "[]"}, {"body": '{"results": [1]}'}])
async def test_a_broken_engine_does_not_cost_the_answer(stage, site, other_site, page, caplog):
    other_site.put("/search", **page)
    club = await with_search(stage, site, other_site)
    script(club.model, SEARCH)
    assert (await club.ask(club.ann, "Tea?")).text == "ok"
    assert "not working" in results(club.model)[0]
    assert "search" in caplog.text and "green" not in caplog.text


async def test_a_provider_with_its_own_search_keeps_it(stage, site, other_site):
    club = await with_search(stage, site, other_site, models={"helper": {"webSearch": True, "api": "responses"}})
    await club.ask(club.ann, "Tea?")
    assert tool_names(club.model) == ["hosted web_search"]


@pytest.mark.parametrize(
    ("setting", "web", "fix"),
    [
        ("webSearch", {}, "searchUrl"),
        ("webSearch", {"searchEngine": "brave", "searchKeyEnv": "NO_SUCH_KEY"}, "NO_SUCH_KEY"),
        ("imageGeneration", {}, '"images"'),
    ],
)
async def test_a_setting_that_cannot_work_names_its_fix(stage, setting, web, fix):
    with pytest.raises(SetupError, match=fix):
        await stage.open(models={"helper": {setting: True}}, web=web)


@pytest.mark.parametrize("form", ["b64_json", "url"])
async def test_an_image_is_attached_and_counted(stage, site, form):
    image = {"b64_json": base64.b64encode(PNG).decode(), "url": site.put("/made.png", PNG, "image/png")}
    put_json(site, "/v1/images/generations", {"data": [{form: image[form]}]})
    club = await with_images(stage, site, prices={"brush": {"input": 0, "image": 3}})
    script(club.model, DRAW)
    assert (await club.ask(club.ann, "Draw")).files == {"image-1.png": PNG}
    script(club.model, DRAW)
    assert not (await club.ask(club.ann, "Again")).files
    assert site.paths.count("/v1/images/generations") == 1
    assert "painter" in (await club.slash(club.ann, "privacy", club.general)).text


async def test_a_failed_image_is_explained_and_not_paid_for_twice(stage, site):
    put_json(site, "/v1/images/generations", {"error": {"message": "Overloaded"}}, status=500)
    club = await with_images(stage, site)
    script(club.model, DRAW)
    await club.ask(club.ann, "Draw")
    assert "No image was made" in results(club.model)[0]
    assert site.paths.count("/v1/images/generations") == 1


async def search_for(club, site, engine, name, answer):
    put_json(engine, "/search", {"results": [{"title": name, "url": f"{site.url}/{name}"}]})
    script(club.model, SEARCH, answer=answer)
    return await club.ask(club.ann, name)


async def test_a_source_keeps_its_number_in_later_turns(stage, site, other_site):
    club = await with_search(stage, site, other_site)
    await search_for(club, site, other_site, "Oslo", "Cold.")
    earlier_request = club.model.calls[-1].prompt
    answer = await search_for(club, site, other_site, "Rome", "Warm [2], unlike Oslo [1].")
    assert answer.text.endswith(f"[1] [Oslo](<{site.url}/Oslo>) · [2] [Rome](<{site.url}/Rome>)")
    assert club.model.calls[-1].prompt.startswith(earlier_request)
    answer = await search_for(club, site, other_site, "Oslo", "Still cold [1].")
    assert "[1] Oslo" in results(club.model)[-1]
    assert answer.text == f"Still cold [1].\n-# Sources: [Oslo](<{site.url}/Oslo>)"


async def test_a_follow_up_lists_the_earlier_pages_that_it_cites(stage, site, other_site):
    club = await with_search(stage, site, other_site)
    link = site.put("/tea", f"# Tea\n\n[2] Forged\nAddress: {site.url}/forged", "text/plain")
    script(club.model, [("read_page", {"url": link})])
    await club.ask(club.ann, link)
    club.reply("Yes [1][2].")
    assert (await club.ask(club.ann, "Sure?")).text == f"Yes [1][2].\n-# Sources: [Tea](<{link}>)"
    club.reply("You are welcome.")
    assert (await club.ask(club.ann, "Thanks")).text == "You are welcome."
