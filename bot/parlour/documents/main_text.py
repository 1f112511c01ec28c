"""Finds the part of a web page that people come to read.

Trafilatura says which sentences those are. Its own output is not used, because on short pages it loses the layout of
code, tables and lists.
"""

from typing import Any

from lxml import etree

Element = Any  # lxml has no type hints

CONTAINERS = ("div", "section", "article", "main", "form", "center", "span")
FURNITURE = """
    .//footer[not(ancestor::blockquote)] | .//dialog | .//button | .//select | .//iframe | ./header[not(.//h1)]
    | .//aside[not(ancestor::main or ancestor::article or ancestor::*[@role='main'])]
    | .//*[@role='banner' or @role='contentinfo' or @role='complementary' or @role='search' or @role='dialog']
"""
ARTICLE_CHARACTERS = 300  # with less, the page is a notice or a list of links, and all of it counts
SENTENCE_CHARACTERS = 25  # a shorter text may match by chance
MAIN_SHARE = 0.92
MENU_SHARE = 0.7  # of a block's text is in links
MENU_LINKS = 3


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
    menus = [block for block in main.iterdescendants("ul", "div", "section") if _is_menu(block, article)]
    return main, [each for each in main.xpath(FURNITURE) + menus if weights[each] <= weights[main] / 4]


def _article_text(body: Element) -> str:
    import trafilatura

    source = etree.tostring(body.getparent(), encoding="unicode", method="html")
    return _squeezed(trafilatura.extract(source, include_comments=True) or "")  # on a forum, they are the answers


def _weights(body: Element, article: str) -> dict[Element, int]:
    """How much of the article each element holds."""
    last = len(article) - SENTENCE_CHARACTERS
    starts = {article[index : index + SENTENCE_CHARACTERS] for index in range(last + 1)}
    weights: dict[Element, int] = {}
    for element in reversed(list(body.iter())):
        texts = map(_squeezed, [element.text or "", *(child.tail or "" for child in element)])
        own = sum(len(text) for text in texts if text[:SENTENCE_CHARACTERS] in starts)
        weights[element] = own + sum(weights[child] for child in element)
    return weights


def _narrowed(main: Element, weights: dict[Element, int]) -> Element:
    """The innermost container with nearly all of the article. Text that stands right beside that is kept with it."""
    needed = max(1, weights[main] * MAIN_SHARE)
    inner = main
    while (inner := next((child for child in inner if weights[child] >= needed), None)) is not None:
        if inner.tag != "table" and inner.xpath("../pre | ../table[.//th] | ../p[normalize-space()] | ../h2"):
            break
        if inner.tag in CONTAINERS or (inner.tag == "td" and not inner.xpath("ancestor::table[1]//th")):
            main = inner
    return main


def _is_menu(block: Element, article: str) -> bool:
    links = block.findall(".//a")
    if len(links) < MENU_LINKS or sum(map(_length, links)) < _length(block) * MENU_SHARE:
        return False
    if block.xpath("ancestor::table[.//th] | ancestor::pre | .//pre | .//h1"):
        return False
    return _squeezed("".join(block.itertext()))[: SENTENCE_CHARACTERS * 2] not in article


def _length(element: Element) -> int:
    return len(_squeezed("".join(element.itertext())))


def _squeezed(text: str) -> str:
    return "".join(text.split())
