import pytest

from parlour.conversations.turns.earlier_sources import earlier_sources
from parlour.messages import Message, ToolCall
from parlour.retrieval import Passage
from parlour.retrieval.citing import LOREBOOK, numbered
from parlour.tools import ToolContext
from parlour.tools.sources import Source, cited_sources
from parlour.web.results import search_result
from parlour.web.search import Result


def listed(answer, count=5):
    ctx = ToolContext({})
    for number in range(1, count + 1):
        assert ctx.number_source(f"file{number}") == number
    return [int(source.title.removeprefix("file")) for source in cited_sources(answer, ctx.offered_sources)]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("I don't know.", []),
        ("Ten days[2]. Cash only [4].", [2, 4]),
        ("See [1, 3] and [5][2].", [1, 2, 3, 5]),
        ("See [2-4].", [2, 3, 4]),
        ("十天【3】。", [3]),
        ("Use `items[1]` or\n```py\nitems[2]\n```\nas [3] says.", [3]),
        ("In [2024], or [9].", []),
    ],
)
def test_only_what_the_answer_cites_is_listed(answer, expected):
    assert listed(answer) == expected


def test_a_passage_keeps_its_number_and_one_section_is_listed_once():
    ctx = ToolContext({})
    assert [ctx.number_source("a.md", key=key) for key in (7, 8, 7)] == [1, 2, 1]
    ctx.cite("ledger")
    assert cited_sources("[1][2]", ctx.offered_sources) == [Source("a.md", None, (1, 2)), Source("ledger")]
    assert cited_sources("Nothing.", ctx.offered_sources) == [Source("ledger")]


def test_beside_lore_other_documents_are_still_cited():
    ctx = ToolContext({})
    shown = numbered([Passage(LOREBOOK, None, "It burns green."), Passage("rules.md", None, "No swords.")], ctx)
    assert "It burns green." in shown and "[1] rules.md" in shown
    assert ctx.offered_sources == [Source("rules.md", None, (1,))]


def after(*history):
    return ToolContext({}, earlier=lambda: earlier_sources(history))


def test_a_number_that_a_result_still_shows_is_given_to_nothing_else():
    ctx = after(Message("tool", "[2] Returns are free."), Message("assistant", "Since [2024], see [1] and `a[3]`."))
    assert [ctx.number_source(title) for title in ("a.md", "b.md")] == [1, 3]
    assert ctx.sources_of("As I said [2].") == []


def test_a_number_that_stood_for_two_pages_links_to_neither():
    call = Message("assistant", "", calls=(ToolCall("c", "web_search", "{}"),))
    found = [search_result([(1, Result(name, f"https://{name}.example", ""))]) for name in ("oslo", "rome")]
    ctx = after(call, Message("tool", found[0], call_id="c"), call, Message("tool", found[1], call_id="c"))
    assert ctx.sources_of("Cold [1].") == []
