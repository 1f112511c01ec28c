"""The text that a browser would show of a web page."""

import re
from html.parser import HTMLParser

UNSEEN = {"script", "style", "template", "svg"}
BREAKS = {
    **dict.fromkeys(("p", "h1", "h2", "h3", "h4", "h5", "h6", "title", "pre", "blockquote", "table", "hr"), "\n\n"),
    **dict.fromkeys(("div", "section", "article", "main", "aside", "nav", "header", "footer", "address"), "\n"),
    **dict.fromkeys(("br", "tr", "li", "ul", "ol", "dt", "dd", "caption", "figcaption", "summary", "option"), "\n"),
}
STRENGTH = ("", " ", "\n", "\n\n")


def read_html(source: str) -> str:
    reader = _Reader()
    reader.feed(source.replace("<![", "<! ["))  # a comment to a browser, but html.parser can fail on it
    reader.close()
    return "".join(reader.pieces)


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._gap = ""  # the strongest break since the last text
        self._cells = 0  # in this row so far
        self._bars = 0  # owed before the next text: an empty cell keeps its column
        self._depth = dict.fromkeys((*UNSEEN, "pre"), 0)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("td", "th"):
            self._bars += bool(self._cells)
            self._cells += 1
        self._cross(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self._cross(tag, -1)

    def handle_data(self, data: str) -> None:
        if any(self._depth[tag] for tag in UNSEEN):
            return
        if self._depth["pre"]:
            self._write(data)
            return
        for piece in filter(None, re.split(r"(\s+)", data)):
            if piece.isspace():
                self._widen(" ")
            else:
                self._write(piece)

    def _cross(self, tag: str, step: int) -> None:
        if tag in self._depth:
            self._depth[tag] = max(0, self._depth[tag] + step)
        if tag in ("tr", "table"):
            self._cells = self._bars = 0
        self._widen(BREAKS.get(tag, ""))

    def _widen(self, gap: str) -> None:
        self._gap = max(self._gap, gap, key=STRENGTH.index)

    def _write(self, text: str) -> None:
        gap = self._gap if "\n" in self._gap or not self._bars else " "
        self.pieces.append((gap if self.pieces else "") + "| " * self._bars + text)
        self._gap, self._bars = "", 0
