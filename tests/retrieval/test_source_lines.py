import discord_markdown
import pytest

from parlour.discord.answers.sources import source_lines
from parlour.tools.sources import Source
from tests.markdown.reading import width


def links(node):
    if isinstance(node, list):
        return [url for child in node for url in links(child)]
    if isinstance(node, dict):
        address = node.get("url") or node.get("target")
        return [address] if address else links(list(node.values()))
    return []


@pytest.mark.parametrize(
    ("source", "address"),
    [
        (Source("my_file.md › [a] *b*", "https://x.example/my_file#a b", (1,)), "https://x.example/my_file#a%20b"),
        (Source("https://x.example/a_b_c"), "https://x.example/a_b_c"),
        (Source("Prices (https://x.example/a_b)."), "https://x.example/a_b"),
        (Source("[The wiki](https://x.example/Go_(game))"), "https://x.example/Go_%28game%29"),
    ],
)
def test_a_source_with_an_address_can_be_opened(source, address):
    [line] = source_lines([source])
    assert links(discord_markdown.parse(line)) == [address]


def test_a_title_stays_text_and_many_sources_fit_in_messages():
    assert source_lines([Source("**a**\n<@1>", "javascript:alert(1)")]) == [r"-# Sources: \*\*a\*\* \<@1>"]
    lines = source_lines([Source("_" * 900, f"https://x.example/{'a' * 500}", (number,)) for number in range(50)])
    assert max(map(width, lines)) <= 2000
    assert lines[-1].endswith("more sources")
