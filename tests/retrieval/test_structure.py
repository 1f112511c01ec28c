import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parlour.documents import Page
from parlour.retrieval import Query
from parlour.retrieval.citing import link_to
from parlour.retrieval.structure.splitting import PASSAGE_WIDTH, split
from tests.retrieval.samples import text

KEY = "guild:1:help"
MARKDOWN = """---
title: "Shop guide"
---
# Buying
## Paying & *prices*
Cash only.
```sh
# not a heading
```
Returns
-------
Within ten days.
## Returns
Keep the receipt.
## Hours {#open}
From nine.
"""
REST = """=====
Guide
=====

Events
------

They fire.

.. function:: on_join(member)

    Someone came.

``Errors``
------
They happen.
"""
CODE = '''import os

class Shop:
    """Sells."""

    @property
    def price(self):
        return 1

def main():
    pass
'''


def outline(name, content):
    return [(passage.headings, passage.anchor) for passage in split(name, [Page(None, content)])]


def test_markdown_is_split_at_its_headings():
    top = ("Shop guide", "Buying")
    assert outline("guide.MD", MARKDOWN) == [
        ((*top, "Paying & prices"), "paying--prices"),
        ((*top, "Returns"), "returns"),
        ((*top, "Returns"), "returns-1"),
        ((*top, "Hours"), "open"),
    ]


def test_restructured_text_is_split_at_its_headings_and_symbols():
    assert outline("guide.rst", REST) == [
        (("Guide", "Events"), "events"),
        (("Guide", "Events", "on_join"), "events"),
        (("Guide", "Errors"), "errors"),
    ]


def test_code_is_split_at_its_symbols_and_a_comment_is_no_heading():
    assert outline("shop.py", CODE) == [((), ""), (("Shop",), "L3"), (("Shop", "price"), "L7"), (("main",), "L10")]
    assert split("shop.py", [Page(None, CODE)])[2].text.startswith("    @property")
    assert outline("settings.toml", "# Ports\nport = 1\n# Hosts\nhost = 2\n") == [((), "")]


@pytest.mark.parametrize(
    ("name", "line", "symbol"),
    [
        ("a.ts", "export const load = async (id) => {", "load"),
        ("a.go", "func (s *Shop) Price() int {", "Price"),
        ("a.rs", "pub(crate) fn open() {", "open"),
        ("a.java", "    public static int total(int a) {", "total"),
        ("a.c", "int main(void) {", "main"),
    ],
)
def test_symbols_are_known_in_other_languages(name, line, symbol):
    assert outline(name, f"{line}\n    return other(1);\n}}\n") == [((symbol,), "L1")]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(["a.md", "a.rst", "a.py", "a.csv"]),
    st.lists(st.sampled_from(["# a", "\n", "\n\n", "===", "|", "| - |", "```", "def f", "字" * 400, "word " * 150])),
)
def test_splitting_loses_nothing_and_keeps_passages_short(name, pieces):
    content = "x" + "".join(pieces)
    texts = [passage.text for passage in split(name, [Page(None, content)])]
    assert "".join(texts) == content
    assert all(0 < len(each) <= PASSAGE_WIDTH for each in texts)


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("parts.md", "# Stock\n\n| Part | Price | Shelf |\n|---|--:|---|\n", "| PN-{0} | {1} | B |\n"),
        ("parts.csv", "Part;Price;Shelf\n", "PN-{0};{1};B\n"),
    ],
)
async def test_a_row_comes_with_its_column_names(library, name, header, row):
    await library.add(KEY, text(name, header + "".join(row.format(7000 + n, n % 9) for n in range(400))))
    best = (await library.search([KEY], "What is the price of PN-7311?"))[0]
    assert "PN-7311" in best.excerpt
    assert all(column in best.excerpt.splitlines()[0] for column in ("Part", "Price", "Shelf"))


async def test_a_passage_is_found_by_its_file_and_its_headings(library):
    await library.add(KEY, text("parking.md", "# Visitors\n## Weekends\nIt is free."))
    await library.add(KEY, text("other.md", "Use a TextChannel for logging."))
    for query in ("parking", "visitor"):
        assert [passage.place for passage in await library.search([KEY], query)] == ["parking.md › Visitors › Weekends"]
    for query in ("channel", "logs"):
        assert [passage.file for passage in await library.search([KEY], query)] == ["other.md"]


async def test_a_file_in_an_archive_is_named_and_comes_back_as_it_was(library):
    pages = [Page(None, "# Fees\nTen euros.", "rules/fees.md"), Page(None, "No dogs.", "pets.txt")]
    await library.add_pages(KEY, "club.zip", pages)
    [passage] = await library.search([KEY], "fee")
    assert passage.source == "club.zip/rules/fees.md › Fees"
    assert await library.texts(KEY) == {"club.zip": pages}


def test_a_link_leads_to_the_section_or_the_page():
    [section] = split("my docs/a#1.md", [Page(None, "## Größe\nBig.")])
    [page] = split("a.pdf", [Page(4, "Text")])
    assert link_to(section, "https://x.example/docs/") == "https://x.example/docs/my%20docs/a%231.md#gr%C3%B6%C3%9Fe"
    assert link_to(page, "https://x.example?ref=main") == "https://x.example/a.pdf?ref=main#page=4"
    assert link_to(page, None) is None


@pytest.mark.parametrize(
    "question", ["What is the capital of France?", "Is the computer on?", "Thank you!", "法国的首都是什么？"]
)
async def test_a_question_that_nothing_fits_gets_nothing(library, question):
    await library.add(
        KEY, text("a.md", "The company is open on Mondays. Thank you for what you buy. 商店的门是红色的。")
    )
    assert await library.search([KEY], question) == []


async def test_a_follow_up_uses_the_exchange_before_it_and_a_new_subject_does_not(library):
    await library.add(KEY, text("a.md", "# Refunds\nThey take ten days.\n# Delivery\nIt takes two days."))
    earlier = ("Do you give refunds?", "Yes, we give refunds.")
    assert (await library.search([KEY], Query("How many days is that?", *earlier)))[0].headings == ("Refunds",)
    assert (await library.search([KEY], Query("Why?", *earlier)))[0].headings == ("Refunds",)
    assert (await library.search([KEY], Query("And delivery?", *earlier)))[0].headings == ("Delivery",)
    assert await library.search([KEY], Query("What is the capital of France?", *earlier)) == []
