"""Opens what a reader of a web page would open with a click: tabs, and the questions of an accordion."""

from collections.abc import Callable, Iterator

from lxml import etree

from parlour.documents.element import Element

OPENED = "data-opened"
"""The attribute that marks an open panel, or an accordion's question."""
MAX_LABEL_CHARACTERS = 100
HEADING = "*[self::h1 or self::h2 or self::h3 or self::h4 or self::h5 or self::h6 or self::dt or @role='heading']"
TABS = "//*[@role='tab' or @data-toggle='tab' or @data-bs-toggle='tab' or @data-toggle='pill']"
POINTERS = ("aria-controls", "data-bs-target", "data-target", "href")
# MkDocs Material and VitePress have no roles. By the class of a row of labels, the class of its row of panels.
PANEL_ROWS = {"tabbed-labels": "tabbed-content", "tabs": "blocks"}


def open_panels(root: Element, is_hidden: Callable[[Element], bool]) -> list[Element]:
    """Shows each panel that a visible control opens. Returns the tabs whose labels now head their panels."""
    by_id = {element.get("id"): element for element in root.xpath("//*[@id]")}
    tabs = {panel: tab for tab, panel in (*_by_order(root), *_by_class(root), *_by_id(root, by_id))}
    spent = []
    for panel, tab in tabs.items():
        if is_hidden(tab) or panel in tab.iterancestors() or tab in (panel, *panel.iterancestors()):
            continue
        _show(panel)
        if not tab.xpath(f".//{HEADING}"):  # some accordions call their questions tabs
            _label(panel, _visible_text(tab, is_hidden))
            spent.append(tab)
    for button in root.xpath("//button"):
        if _is_question(button) and not is_hidden(button):
            button.tag = "div" if button.xpath(f".//{HEADING}") else "span"
            button.set(OPENED, "")
            if (answer := _target(button, by_id)) is not None:
                _show(answer)
    return spent


def _by_id(root: Element, by_id: dict[str, Element]) -> Iterator[tuple[Element, Element]]:
    """A tab names its panel, or a panel its tab."""
    for panel in root.xpath("//*[@role='tabpanel'][@aria-labelledby]"):
        tab = by_id.get(panel.get("aria-labelledby"))
        if tab is not None and tab.get("role") == "tab":
            yield tab, panel
    for tab in root.xpath(TABS):
        if (panel := _target(tab, by_id)) is not None:
            yield tab, panel


def _by_order(root: Element) -> Iterator[tuple[Element, Element]]:
    """As in Docusaurus, the first panel belongs to the first tab. A panel may hold tabs of its own."""
    waiting: dict[Element, Iterator[Element]] = {}
    for element in root.xpath("//*[@role='tablist' or @role='tabpanel']"):
        outer = next((each for each in element.iterancestors() if each.get("role") == "tabpanel"), root)
        if element.get("role") == "tablist":
            waiting[outer] = element.iterfind(".//*[@role='tab']")
        elif outer in waiting and (tab := next(waiting[outer], None)) is not None:
            yield tab, element


def _by_class(root: Element) -> Iterator[tuple[Element, Element]]:
    for labels in root.xpath("//div[@class][label]"):
        panels = labels.getnext()
        wanted = {PANEL_ROWS.get(name) for name in labels.get("class").split()}
        if panels is not None and wanted.intersection(panels.get("class", "").split()):
            yield from zip(labels.iterchildren("label"), panels, strict=False)


def _target(control: Element, by_id: dict[str, Element]) -> Element | None:
    names = (control.get(pointer, "").removeprefix("#") for pointer in POINTERS)
    return next((by_id[name] for name in names if name and name in by_id), None)


def _is_question(button: Element) -> bool:
    """A button beside a heading's own words, such as "Copy link", is none."""
    if "accordion" in button.get("class", "") or button.xpath(f".//{HEADING}"):
        return True
    headings = button.xpath(f"ancestor::{HEADING}[1]")
    if not headings:
        return False
    return "aria-expanded" in button.attrib or not headings[0].xpath("text()[normalize-space()] | a | span[text()]")


def _show(panel: Element) -> None:
    for name in ("hidden", "aria-hidden", "style"):
        panel.attrib.pop(name, None)
    panel.set(OPENED, "")


def _label(panel: Element, label: str) -> None:
    if not label:
        return
    line = etree.Element("p")
    etree.SubElement(line, "strong").text = f"Tab: {label}"
    panel.insert(0, line)
    line.tail = _printable(panel.text or "")
    panel.text = None


def _visible_text(tab: Element, is_hidden: Callable[[Element], bool]) -> str:
    def pieces(element: Element) -> Iterator[str]:
        yield element.text or ""
        for child in element:
            if not (is_hidden(child) or child.tag in ("svg", "script", "style")):
                yield from pieces(child)
            yield child.tail or ""

    label = " ".join("".join(pieces(tab)).split()) or tab.get("aria-label", "")
    return _printable(label[:MAX_LABEL_CHARACTERS])


def _printable(text: str) -> str:
    """lxml reads control characters, but refuses to write them."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)
