"""Finds the part of a web page that people come to read.

Trafilatura says which sentences those are. Its own output is not used, because on short pages it loses the layout of
code, tables and lists.
"""

from collections.abc import Callable, Iterator

from lxml import etree

from parlour.documents.element import Element
from parlour.documents.panels import OPENED

CONTAINERS = ("div", "section", "article", "main", "form", "center", "span")
FURNITURE = """
    .//footer[not(ancestor::blockquote)] | .//dialog | .//button | .//select | .//iframe | ./header[not(.//h1)]
    | .//aside[not(ancestor::main or ancestor::article or ancestor::*[@role='main'])]
    | .//*[@role='banner' or @role='contentinfo' or @role='complementary' or @role='search' or @role='dialog']
"""
# Trafilatura passes over many tabs and short answers, so these count whatever it says of them.
PANELS_BESIDE = f"(preceding-sibling::div | following-sibling::div)[@{OPENED} or */@{OPENED} or */*/@{OPENED}]"
ARTICLE_CHARACTERS = 300  # with less, the page is a notice or a list of links, and all of it counts
SENTENCE_CHARACTERS = 25  # a shorter text may match by chance
MAIN_SHARE = 0.92
MENU_SHARE = 0.7  # of a block's text is in links
MENU_LINKS = 3
MENU_TAGS = ("ul", "div", "section")


def main_part(body: Element) -> tuple[Element, list[Element]]:
    """The element that holds the main text, and the menus and the like inside it."""
    marked = body.xpath(".//main | .//*[@role='main']")
    main = max(marked, key=_length) if any(map(_length, marked)) else body
    article = _article_text(body)
    if len(article) < ARTICLE_CHARACTERS:
        return main, main.xpath(FURNITURE)
    weights = _weights(body, article)
    if weights[main] < weights[body] / 2:  # the page has marked the wrong part
        main = body
    main = _narrowed(main, weights)
    furniture = [each for each in main.xpath(FURNITURE) if weights[each] <= weights[main] / 4]
    return main, [*furniture, *_menus(main, article, weights)]


def _article_text(body: Element) -> str:
    import trafilatura

    source = etree.tostring(body.getparent(), encoding="unicode", method="html")
    return _squeezed(trafilatura.extract(source, include_comments=True) or "")  # on a forum, they are the answers


def _weights(body: Element, article: str) -> dict[Element, int]:
    """How much of the article each element holds."""
    last = len(article) - SENTENCE_CHARACTERS
    starts = {article[index : index + SENTENCE_CHARACTERS] for index in range(last + 1)}

    def own_weight(element: Element) -> int:
        return sum(len(text) for text in _own_texts(element) if text[:SENTENCE_CHARACTERS] in starts)

    return _totals(body, own_weight)


def _narrowed(main: Element, weights: dict[Element, int]) -> Element:
    """The innermost container with nearly all of the article. Text that stands right beside that is kept with it."""
    needed = max(1, weights[main] * MAIN_SHARE)
    inner = main
    while (inner := next((child for child in inner if weights[child] >= needed), None)) is not None:
        if inner.tag != "table" and inner.xpath("../pre | ../table[.//th] | ../p[normalize-space()] | ../h2"):
            break
        if inner.xpath(PANELS_BESIDE):
            break
        if inner.tag in CONTAINERS or (inner.tag == "td" and not inner.xpath("ancestor::table[1]//th")):
            main = inner
    return main


def _menus(main: Element, article: str, weights: dict[Element, int]) -> Iterator[Element]:
    """The outermost blocks that are mostly links, and no part of the article."""
    lengths = _totals(main, lambda element: sum(map(len, _own_texts(element))))
    link_lengths = _totals(main, lambda element: lengths[element] if element.tag == "a" else 0)
    links = _totals(main, lambda element: int(element.tag == "a"))
    waiting = list(main)
    while waiting:
        block = waiting.pop()
        if links[block] < MENU_LINKS or block.tag == "pre" or (block.tag == "table" and block.xpath(".//th")):
            continue
        is_mostly_links = block.tag in MENU_TAGS and link_lengths[block] >= lengths[block] * MENU_SHARE
        if not is_mostly_links or weights[block] > weights[main] / 4 or block.xpath(".//pre | .//h1"):
            waiting += block
        elif _squeezed("".join(block.itertext()))[: SENTENCE_CHARACTERS * 2] not in article:
            yield block


def _totals(root: Element, own: Callable[[Element], int]) -> dict[Element, int]:
    """For each element, the sum over it and all that it holds. One pass, however deep the page is."""
    totals: dict[Element, int] = {}
    for element in reversed(list(root.iter())):
        totals[element] = own(element) + sum(totals[child] for child in element)
    return totals


def _own_texts(element: Element) -> Iterator[str]:
    return map(_squeezed, [element.text or "", *(child.tail or "" for child in element)])


def _length(element: Element) -> int:
    return len(_squeezed("".join(element.itertext())))


def _squeezed(text: str) -> str:
    return "".join(text.split())
