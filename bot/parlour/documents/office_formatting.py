"""Puts into an office file's text what its formatting alone says, before the converter drops that formatting.

The converter keeps hidden text, writes 10⁶ as 106, and skips Word's headers and footers.
"""

import re
from collections.abc import Callable, Mapping
from html.entities import name2codepoint

from lxml import etree

from parlour.documents.element import Element
from parlour.documents.html import spell_out_formatting
from parlour.documents.office_xml import OFF, attribute, parse, saved
from parlour.documents.text_effects import lowered, raised

Effect = Callable[[str], str]

WORD_MARGIN = re.compile(r"word/(?:header|footer)\d*\.xml")
RTF_RUN = re.compile(rb"\\(super|sub|v)(?![a-z0-9])((?:\s?\\[a-z]+-?\d*)*) ?([^\\{}]+)")
RTF_EFFECT_END = re.compile(rb"\\(?:nosupersub|v0|plain|par)(?![a-z])")


def rewrite_package(parts: Mapping[str, bytes]) -> dict[str, bytes]:
    """The parts of a ZIP-based document that had to change, by name."""
    changed = {}
    for name in parts:
        root = _rewrite_part(name, parts)
        if root is not None:
            changed[name] = saved(root)
    return changed


def rewrite_rtf(data: bytes) -> bytes:
    def rewrite(run: re.Match[bytes]) -> bytes:
        if RTF_EFFECT_END.search(run[2]):
            return run[0]
        effect = {b"super": raised, b"sub": lowered, b"v": _hidden}[run[1]]
        text = effect(run[3].decode("latin-1").replace("\r", "").replace("\n", ""))
        # A byte stays a byte, since the document's code page says what it means.
        spelled = "".join(c if ord(c) < 256 and c not in "¹²³" else f"{{\\uc0\\u{ord(c)} }}" for c in text)
        return b"\\%s%s %s" % (run[1], run[2], spelled.encode("latin-1"))

    return RTF_RUN.sub(rewrite, data)


def _rewrite_part(name: str, parts: Mapping[str, bytes]) -> Element | None:
    part = parts[name]
    if re.fullmatch(r"word/(?:document\d*|footnotes|endnotes)\.xml", name):
        root = parse(part)
        _add_margins(root, [parse(parts[each]) for each in sorted(parts) if WORD_MARGIN.fullmatch(each)])
        _rewrite_runs(root, _word_styles(parse(parts.get("word/styles.xml", b""))))
    elif name.startswith(("xl/", "ppt/slides/", "ppt/notesSlides/")) and re.search(rb"vertAlign |baseline=", part):
        root = parse(part)
        _rewrite_runs(root, {})
    elif name == "content.xml" and re.search(rb"text-position|text:display", part + parts.get("styles.xml", b"")):
        root = parse(part)
        _rewrite_spans(root, parse(parts.get("styles.xml", b"")))
    elif name.endswith(("html", ".htm")) and re.search(rb"<su[bp]|hidden|display\s*:|vertical-align", part):
        root = parse(re.sub(rb"&(\w+);", _numbered_entity, part))
        spell_out_formatting(root)
    else:
        return None
    return root if len(root) else None


def _numbered_entity(entity: re.Match[bytes]) -> bytes:
    """E-books use HTML's named entities, which XML does not know."""
    number = name2codepoint.get(entity[1].decode())
    return b"&#%d;" % number if number else entity[0]


def _hidden(_text: str) -> str:
    return ""


def _effect_of(properties: Element | None, inherited: Effect | None = None) -> Effect | None:
    """What a run's properties do to its text, in Word, Excel or PowerPoint."""
    if properties is None:
        return inherited
    vanish = properties.find("{*}vanish")
    if vanish is not None:
        if attribute(vanish, "val") not in OFF:
            return _hidden
        inherited = None
    if inherited is _hidden:
        return inherited
    if alignment := attribute(properties.find("{*}vertAlign"), "val"):
        return {"superscript": raised, "subscript": lowered}.get(alignment)
    return _shift(properties.get("baseline", "")) or inherited


def _shift(position: str) -> Effect | None:
    """PowerPoint and OpenDocument give a height above the line, such as "30000", "-25%" or "super 58%"."""
    if position.startswith(("sub", "-")):
        return lowered
    if re.match(r"super|[1-9]", position):
        return raised
    return None


def _word_styles(styles: Element) -> dict[str, Effect | None]:
    return {attribute(style, "styleId"): _effect_of(style.find("{*}rPr")) for style in styles.iter("{*}style")}


def _rewrite_runs(root: Element, styles: Mapping[str, Effect | None]) -> None:
    styles = {name: effect for name, effect in styles.items() if name and effect}
    for run in root.iter("{*}r"):
        inherited = None
        if styles:
            inherited = styles.get(attribute(run.find("{*}rPr/{*}rStyle"), "val"))
            inherited = inherited or styles.get(attribute(run.find("../{*}pPr/{*}pStyle"), "val"))
        if effect := _effect_of(run.find("{*}rPr"), inherited):
            for text in run.iter("{*}t"):
                text.text = effect(text.text or "")


def _add_margins(document: Element, margins: list[Element]) -> None:
    """Adds the text of headers and footers at the end, each paragraph once."""
    body = document.find("{*}body")
    if body is None:
        return
    namespace = body.tag.removesuffix("body")
    texts = []
    for margin in margins:
        _rewrite_runs(margin, {})
        for paragraph in margin.iter("{*}p"):
            pieces = paragraph.xpath("*/*[local-name()='t' or local-name()='tab'] | */*/*[local-name()='t']")
            texts.append("".join(piece.text or " " for piece in pieces).strip())
    for text in dict.fromkeys(filter(None, texts)):
        run = etree.SubElement(etree.SubElement(body, f"{namespace}p"), f"{namespace}r")
        etree.SubElement(run, f"{namespace}t").text = text


def _rewrite_spans(content: Element, shared_styles: Element) -> None:
    effects: dict[str, Effect | None] = {}
    for style in [*shared_styles.iter("{*}style"), *content.iter("{*}style")]:
        properties = style.find("{*}text-properties")
        is_hidden = attribute(properties, "display") == "none"
        effects[attribute(style, "name")] = _hidden if is_hidden else _shift(attribute(properties, "text-position"))
    effects.pop("", None)
    for element in list(content.iter("{*}span", "{*}p")):
        effect = effects.get(attribute(element, "style-name"))
        if effect is _hidden:
            element.clear(keep_tail=True)
        elif effect and element.text:
            element.text = effect(element.text)
