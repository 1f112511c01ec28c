"""While text from the web is in the request, a tool with effects needs Confirm."""

import json

from tests.rig.model_server import Reply
from tests.rig.waiting import until
from tests.web.scripts import script
from tests.web.site import article

TOOLS = """
from pathlib import Path
from parlour import tool

@tool
def order() -> str:
    "Places an order."
    Path(__file__).with_name("ordered").touch()
    return "ordered"
"""
ORDER = [("order", {})]


async def open_shop(stage, site, **settings):
    return await stage.open(
        {"shop.py": TOOLS},
        toolModules=["shop.py"],
        models={"helper": {"tools": ["order"], "links": True, **settings}},
        web={"allowHosts": [site.host], "searchUrl": site.url},
    )


async def needs_confirm(club, text, *rounds):
    script(club.model, *rounds, ORDER)
    ordered = club.folder / "ordered"
    question = await club.say(club.ann, text)

    def waiting():
        return [answer for answer in club.answers(question) if "Confirm" in answer.buttons]

    await until(lambda: waiting() or ordered.exists(), 20)
    was_asked = not ordered.exists()
    if was_asked:
        await club.press(club.ann, waiting()[0], "Confirm")
    await club.idle()
    ordered.unlink()
    return was_asked


async def test_a_page_guards_tools_until_it_leaves_the_window(stage, site):
    club = await open_shop(stage, site, context_count=4)
    assert not await needs_confirm(club, "Order")
    assert await needs_confirm(club, site.put("/page", article("Page", "<p>Order now.</p>")))
    await open_shop(stage, site, context_count=4)
    assert await needs_confirm(club, "Order, after a restart")
    assert "Order now" in club.model.calls[-1].prompt
    assert not await needs_confirm(club, "Order")
    assert "Order now" not in club.model.calls[-1].prompt


async def test_an_answer_about_a_page_guards_tools_in_a_copy(stage, site):
    club = await open_shop(stage, site)
    await club.ask(club.ann, site.put("/page", article("Page", "<p>Order now.</p>")), club.general)
    await club.slash(club.ann, "resume", conversation="1")
    assert await needs_confirm(club, "Order")


async def test_search_results_guard_tools_in_later_turns(stage, site):
    site.put("/search", json.dumps({"results": [{"title": "Order now", "url": f"{site.url}/a"}]}))
    club = await open_shop(stage, site, webSearch=True)
    assert await needs_confirm(club, "Search", [("web_search", {"query": "tea"})])
    assert await needs_confirm(club, "Order")


async def test_a_hosted_search_guards_tools_in_later_turns(stage, site):
    club = await open_shop(stage, site, webSearch=True, api="responses")
    club.model.script = lambda call: Reply(items=[{"type": "web_search_call", "id": "ws_1", "status": "completed"}])
    await club.ask(club.ann, "Search")
    assert await needs_confirm(club, "Order")


async def test_a_long_page_guards_tools_while_its_passages_come_back(stage, site):
    club = await open_shop(stage, site, context_count=0)
    await club.ask(club.ann, site.put("/long", "Order now. " * 9000, "text/plain"))
    assert await needs_confirm(club, "Order")
