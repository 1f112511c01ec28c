"""What a browser would show of a web page, as Markdown."""

import re
from contextlib import suppress
from urllib.parse import unquote, urljoin, urlsplit

from lxml import etree

from parlour.documents.element import Element
from parlour.documents.fragments import TARGET_MARK
from parlour.documents.main_text import main_part
from parlour.documents.pages import title_of
from parlour.documents.panels import open_panels
from parlour.documents.text_effects import lowered, raised
from parlour.errors import InputError
from parlour.i18n import _

HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
STRUCK_STYLE = re.compile(r"text-decoration[^;]*line-through", re.IGNORECASE)
SHIFTED_STYLE = re.compile(r"vertical-align\s*:\s*(sup|sub)", re.IGNORECASE)
END_TAGS = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
NOT_CONTENT = ("head", "script", "style", "template", "svg", "nav")
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
PERMALINK_SIGNS = {"¶", "#", "§", "🔗", "\uf0c1", "\u200b"}
MAX_DEPTH = 200
DROPPED = "dropped"


def read_html(source: str, url: str = "", fragment: str = "", *, names_hosts: bool = False) -> str:
    """A heading ends in ` {#anchor}` if it can be linked to.

    With a `url` it is a page of a site: only its main text is kept, with its links as full addresses.
    If it has the element that `fragment` names, the text holds TARGET_MARK there.
    With `names_hosts`, each link says where it leads, which in an e-mail may not be where it claims to.
    """
    import html_to_markdown

    root = _parse(source)
    if root is None:
        return ""
    title = " ".join(root.xpath("string(//title[not(ancestor::svg)])").split())
    base = root.find("head/base[@href]")
    if url and base is not None:
        url = _full_address(url, base.get("href"))
    from_target = _elements_from(root, fragment)
    _drop(root, open_panels(root, _is_hidden))
    _drop(root, root.xpath("//*[@role='navigation']") + list(root.iter(*NOT_CONTENT)))
    spell_out_formatting(root)
    if url and (body := root.find("body")) is not None:
        root, furniture = main_part(body)
        root.tag = "div"  # it may be a table's cell
        _drop(root, furniture)
    _mark_anchors(root)
    if names_hosts:
        _name_hosts(root)
    _simplify_links(root, url)
    _mark_target(root, from_target)
    options = html_to_markdown.ConversionOptions(
        compact_tables=True,
        extract_metadata=False,
        bullets="-",
        max_depth=MAX_DEPTH + 10,
        preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),  # it would drop forms, with their text
    )
    markup = etree.tostring(root, encoding="unicode", method="html", with_tail=False)
    text = html_to_markdown.convert(markup, options).content or ""
    if url and not text.strip():
        raise InputError(_("It has no text. It may need JavaScript, which I do not run."))
    if title and not (title_of(text) if url else root.findall(".//h1")):
        text = f"# {title}\n\n{text}"
    return text.strip()


def spell_out_formatting(root: Element) -> None:
    """Drops hidden elements, and puts into the text what styles alone would say. It takes XHTML too."""
    hidden = []
    for element in list(root.iter(etree.Element)):
        style = element.get("style", "")
        tag = element.tag.rpartition("}")[2]
        if shift := SHIFTED_STYLE.search(style):
            tag = shift[1].lower()
        if _is_hidden(element):
            hidden.append(element)
        elif tag == "sup":
            _replace_content(element, raised(_text_of(element)))
        elif tag == "sub":
            _replace_content(element, lowered(_text_of(element)))
        elif element.tag == "span" and STRUCK_STYLE.search(style):
            element.tag = "del"
    _drop(root, hidden)


def _is_hidden(element: Element) -> bool:
    return element.get("hidden") not in (None, "until-found") or bool(HIDDEN_STYLE.search(element.get("style", "")))


def _parse(source: str) -> Element | None:
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    source = END_TAGS.sub("", source)  # browsers show what follows them, and lxml does not
    root = etree.fromstring(NOT_IN_XML.sub(" ", source).encode(errors="replace"), parser)
    depth = 0
    if root is not None:
        for event, _element in etree.iterwalk(root, events=("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise InputError(_("Its elements are nested more than {limit} deep.", limit=MAX_DEPTH))
    return root


def _elements_from(root: Element, fragment: str) -> list[Element]:
    """The fragment's element and all that follow it, since it may be an empty anchor or be dropped."""
    if not fragment:
        return []
    name = unquote(fragment.partition(":~:")[0])
    prefixed = f"user-content-{name}"  # as GitHub names the ids in what its users write
    without_words = re.split(r"[^!-~]", name)[0]  # a language without spaces runs on after a link
    elements = list(root.iter(etree.Element))
    for wanted in filter(None, (fragment, name, prefixed, without_words)):
        for index, element in enumerate(elements):
            if element.get("id") == wanted or (element.tag == "a" and element.get("name") == wanted):
                return elements[index:]
    return []


def _mark_target(root: Element, from_target: list[Element]) -> None:
    """The mark follows the first word, where it changes nothing about the Markdown."""
    kept = set(root.iter()) if from_target else set()
    for element in filter(kept.__contains__, from_target):
        if (element.text or "").strip():
            element.text = _marked(element.text)
            return
        if not len(element) and (element.tail or "").strip():
            element.tail = _marked(element.tail)
            return


def _marked(text: str) -> str:
    return re.sub(r"\S+", lambda word: word[0] + TARGET_MARK, NOT_IN_XML.sub(" ", text), count=1)


def _mark_anchors(root: Element) -> None:
    _drop(root, [link for link in root.iter("a") if _is_permalink(link)])
    for heading in root.iter(*HEADINGS):
        # Sphinx gives the id to the section that the heading opens.
        anchors = heading.xpath("@id | .//@id | .//a/@name | parent::section/@id | parent::div[@class='section']/@id")
        anchor = heading.get("id") or next(iter(anchors), "")
        if re.fullmatch(r"[^\s{}]+", anchor) and anchor.isprintable() and _text_of(heading).strip():
            etree.SubElement(heading, "span").text = f" {{#{anchor}}}"


def _is_permalink(link: Element) -> bool:
    return link.get("href", "").startswith("#") and _text_of(link).strip() in PERMALINK_SIGNS


def _name_hosts(root: Element) -> None:
    for link in root.iter("a"):
        with suppress(ValueError):
            if host := urlsplit(link.get("href", "").strip()).hostname:
                etree.SubElement(link, "span").text = f" (leads to {host})"


def _simplify_links(root: Element, url: str) -> None:
    """Addresses cost many tokens, and are of use only where the model can open them."""
    for image in root.iter("img"):
        description = image.get("alt", "").strip()
        _replace_content(image, f"[Image: {description}]" if description else "")
    for link in root.iter("a"):
        target = link.get("href", "#").strip()
        address = _full_address(url, target)
        link.attrib.clear()
        is_web_address = address.startswith(("http://", "https://")) and address.isprintable()
        is_in_code = next(link.iterancestors("pre"), None) is not None
        if url and is_web_address and not (target.startswith("#") or is_in_code):
            link.set("href", address)
        else:
            link.tag = "span"


def _full_address(base: str, target: str) -> str:
    with suppress(ValueError):
        return urljoin(base, target)
    return ""


def _text_of(element: Element) -> str:
    return NOT_IN_XML.sub(" ", "".join(element.itertext()))


def _replace_content(element: Element, text: str) -> None:
    element.clear(keep_tail=True)
    element.tag = "span"
    element.text = NOT_IN_XML.sub(" ", text)


def _drop(root: Element, elements: list[Element]) -> None:
    for element in elements:
        if element.tag not in ("html", "body"):  # pages hide these only until their scripts have run
            element.tag = DROPPED
    etree.strip_elements(root, DROPPED, with_tail=False)
