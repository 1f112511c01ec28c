"""Finds the LaTeX formulas in prose, and leaves code, links and prices as they are."""

import re
from collections.abc import Iterable
from itertools import islice

from parlour.fences import FENCE, INDENT, INLINE_CODE

MAX_LENGTH = 1500  # a longer formula is left as the model wrote it
MAX_DOLLAR_LENGTH = 300  # between single dollar signs
MAX_LINES = 40

_ENVIRONMENT = r"(?:align|aligned|equation|gather|cases|[pbv]?matrix)\*?"
_TOKEN = re.compile(
    rf"(?P<opener>\\[(\[]|\$\$*|\\begin\{{{_ENVIRONMENT}\}})|\\.|://[^\s<>]*|{INLINE_CODE}|(?P<loose>`+)"
)
_HALF_OPENER = re.compile(r"\\(?:be?|begi?|begin(?:\{[a-z*]*)?)\Z")
_BACKSLASH_OPENER = re.compile(r"\\[(\[b]")
_DOLLAR_CLOSER = re.compile(r"\$(?!\d)")
_CLOSERS = {"\\(": "\\)", "\\[": "\\]", "$": "$", "$$": "$$"}
_ESCAPE_OR_DELIMITER = re.compile(r"\\end\{\w+\*?\}|\\.|\$+|`", re.DOTALL)
_LATEX = re.compile(r"\\[A-Za-z]{2}|\^|_[{\d]")
_ESCAPED_SIGN = re.compile(r"\\[%$,;{]|\d\{,\}\d")
_SIGN = re.compile(r"[_=<>+]")
_COMMAND_OR_GROUP = re.compile(r"\\[A-Za-z]+|\{[^{}]*\}")
_WORD = re.compile(r"[^\W\d_]{4}|[^\W\d_]{2} [^\W\d_]{2}|\*\*")
_TERM = re.compile(r"-?[\d.]+[a-z!%]?|[-(\[|\d]*[A-Za-z](?:[\w'()\[\]|/!*-]|, ?| [-*/] )*|[(\[][-\d., ]+[)\]]")
_OPEN_END = re.compile(r"[-=/+,(:_]\s*\Z")
_AFTER_AMOUNT = re.compile(r"(?:[A-Za-z\d]|\d )\Z")
_NAME = re.compile(r"[A-Za-z\d_{]")
_QUOTE_MARKS = re.compile(r"\n[ >]*")


def may_occur(text: str) -> bool:
    """A quick test that spares ordinary answers, and those with prices, from being scanned."""
    if "\\" in text and _BACKSLASH_OPENER.search(text):
        return True
    return "$" in text and ("\\" in text or "^" in text or bool(_DOLLAR_CLOSER.search(text)))


def rewrite(line: str) -> str:
    """The line with its formulas in readable form."""
    return _Scan(line, final=True).shown if may_occur(line) else line


def rewrite_unfinished(line: str) -> tuple[str, str]:
    """What to show of a line that is still being written, and the start of it that no further text can change."""
    if "$" not in line and "\\" not in line:  # not `may_occur`: what looks like a price may still become a formula
        return line, line
    scan = _Scan(_HALF_OPENER.sub("", line), final=False)
    return scan.shown, scan.shown[: scan.settled]


def lines_to_join(line: str, following: Iterable[str], final: bool) -> int:
    """How many of the following lines belong to a formula that opens in this line."""
    if not may_occur(line):
        return 0
    start = _Scan(line, final=True).unclosed_block
    if start is None:
        return 0
    count = 0
    for count, next_line in enumerate(islice(following, MAX_LINES), 1):
        if not next_line.strip() or FENCE in next_line or "~~~" in next_line:
            return 0
        line += "\n" + next_line
        scan = _Scan(line, final=True)
        if start in scan.formula_starts:
            return count
        if scan.unclosed_block != start:
            return 0
    return 0 if final or count == MAX_LINES else count


class _Scan:
    """One pass over a line, or over the lines of one formula."""

    def __init__(self, text: str, final: bool) -> None:
        self._text = text
        self._final = final
        self._copied = 0
        self.shown = ""
        self.settled: int | None = None
        """How much of `shown` no further text can change. None means all of it."""
        self.formula_starts: list[int] = []
        self.unclosed_block: int | None = None
        """Where a formula opens that may close on a later line."""
        position = 0
        in_code = False
        while token := _TOKEN.search(text, position):
            position = token.end()
            if token["loose"] and not final:
                in_code = True  # the closing backtick may still come
            elif token["opener"] and in_code:
                self._doubt(token.start())
            elif token["opener"]:
                position = self._read(token[0], token.start())
        self.shown += text[self._copied :]

    def _read(self, opener: str, start: int) -> int:
        """Rewrites the formula that opens here, if it is one. Returns where to read on."""
        text = self._text
        first = start + len(opener)
        if first == len(text):
            self._doubt(start)
        if opener.startswith("$$$") or (opener == "$" and _AFTER_AMOUNT.search(text, max(start - 2, 0), start)):
            return first
        limit = first + (MAX_DOLLAR_LENGTH if opener == "$" else MAX_LENGTH)
        closer = _CLOSERS.get(opener) or opener.replace("begin", "end")
        mark = _next_delimiter(text, first, limit, closer)
        is_half_closer = mark and mark.end() == len(text) and (mark[0], closer) == ("$", "$$")
        if (mark is None or is_half_closer) and len(text) <= limit:
            return self._unclosed(opener, start)
        if mark and mark.end() == len(text):
            self._doubt(start)
        if mark is None or mark[0] != closer:
            return first
        latex = text[first : mark.start()]
        if opener not in _CLOSERS:
            latex = opener + latex + closer
        if not _is_formula(opener, latex, text[mark.end() : mark.end() + 1]):
            return first
        self.shown += text[self._copied : start] + self._readable(opener, latex)
        self.formula_starts.append(start)
        self._copied = mark.end()
        return mark.end()

    def _unclosed(self, opener: str, start: int) -> int:
        first = start + len(opener)
        if opener != "$" and self.unclosed_block is None:
            self.unclosed_block = start
        if self._final:
            return first
        self._doubt(start)
        rest = self._text[first:]
        if opener != "\\(" and rest.strip() and not _LATEX.search(rest):
            return first  # so far it reads like a price or an escaped bracket
        self.shown += self._text[self._copied : start] + "…"  # stands for the formula until it is whole
        self._copied = len(self._text)
        return len(self._text)

    def _doubt(self, position: int) -> None:
        if self.settled is None:
            self.settled = len(self.shown) + position - self._copied

    def _readable(self, opener: str, latex: str) -> str:
        from parlour.discord.markdown.latex import as_text  # the library loads with the first formula

        indent = next(INDENT.finditer(self._text))[0]
        if ">" in indent:
            latex = _QUOTE_MARKS.sub(" ", latex)
        line_break = "; " if opener in ("$", "\\(") else "\n" + indent
        return as_text(latex).replace("\n", line_break)


def _next_delimiter(text: str, start: int, end: int, closer: str) -> re.Match[str] | None:
    """The closer, or an earlier mark that no formula contains."""
    marks = _ESCAPE_OR_DELIMITER.finditer(text, start, end)
    return next((mark for mark in marks if mark[0] in (closer, "\\(", "\\[", "`") or mark[0][0] == "$"), None)


def _is_formula(opener: str, latex: str, next_character: str) -> bool:
    """The same marks also write prices, shell variables and escaped brackets, so the text between them decides."""
    has_latex = bool(_LATEX.search(latex))
    has_words = bool(_WORD.search(_COMMAND_OR_GROUP.sub("1", latex)))
    if opener == "$":
        is_lopsided = latex[0].isspace() != latex[-1].isspace()
        if is_lopsided or _NAME.match(next_character) or (has_words and "\\" not in latex):
            return False
    if has_latex or (_ESCAPED_SIGN.search(latex) and not has_words):
        return True
    if opener == "\\(" or (opener == "\\[" and "\n" in latex):
        return bool(latex.strip()) and (not has_words or "=" in latex)
    if opener == "$" and _OPEN_END.search(latex):
        return False
    if _SIGN.search(latex):
        return not has_words or (opener != "$" and "=" in latex)
    return opener != "\\[" and not has_words and bool(_TERM.fullmatch(latex.strip("\n")))
