import pytest

from parlour.tools import ToolContext
from parlour.tools.sources import Source, cited_sources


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
