"""Writes a LaTeX formula as a line of Unicode text. latex2mathml parses it, and knows the symbols."""

import functools
import html
import re
import unicodedata
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

from parlour.discord.markdown import chemistry
from parlour.discord.markdown.scripts import LOWERED, RAISED

_ACCENTS = {"^": "\u0302", "~": "\u0303", "¯": "\u0304", "―": "\u0305", "˙": "\u0307", "¨": "\u0308", "→": "\u20d7"}
_BRACES = ("⏟", "⏞", "―")
_OPERATORS = frozenset("=≠≈≡≢≅∼∝<>≤≥≪≫+−±∓×÷·⋅∈∉⊂⊄⊆⊃⊇∤∪∩∧∨→←↔⇒⇐⇔⟶⟹⟺↦")
_SIGNS = frozenset("+−±∓")
_LARGE_OPERATORS = frozenset("∑∏∫∬∭∮⋃⋂")
_ROOTS = {"2": "√", "3": "∛", "4": "∜"}
_ROOT_TAGS = ("msqrt", "mroot")
_POWERS = tuple(raised for raised in RAISED.values() if raised.isalnum())
_DIVISIONS = ("/", "÷", ":")
_BINDS_TO_FRACTION = frozenset("([|‖!%÷") | _LARGE_OPERATORS
_STRIKE = "\u0336"
_SLASH = "\u0338"

# Macros can expand to any size, so a formula that defines one is not parsed.
_DEFINITION = re.compile(r"\\(?:def|(?:re)?new(?:command|environment)|DeclareMathOperator)(?![a-z])")
_BARE_PERCENT = re.compile(r"(?<!\\)%")  # LaTeX would drop the rest as a comment, but a model means per cent
_TEXT_ESCAPE = re.compile(r"\\([_$%&#{} ])")
_ONE_TERM = re.compile(r"[√∂d]?(?:[\d.,]+|[^\W\d_])[⁰¹²³⁴-⁹ⁿ₀-₉′!]*|[^\W\d_]{4,}|∞|√?\([^()]*\)[⁰¹²³⁴-⁹ⁿ!]*")
_COMMA_IN_NUMBER = re.compile(r"(?<=\d),(?=\d)")
_WHOLE_NUMBER = re.compile(r"(?<![\d.,])\d++\Z")
_NEGATED = re.compile(r"⧸ *+(\S) *")
_COMMAS_AT_RELATION = re.compile(r", ([=≈<>≤≥]),? ")
_PRODUCT = re.compile(r"−?[\w.√∂′!]+(?:\([^()]*\))?")
# Stars and pipes become their mathematical twins, which Discord does not take for formatting.
_NO_MARKDOWN = str.maketrans({"*": "∗", "|": "∣", "~": "∼", "_": "\\_", "\\": "\\\\", "#": "\\#"})


@functools.lru_cache(maxsize=512)  # each edit of a streaming answer holds all of its earlier formulas
def as_text(latex: str) -> str:
    """The formula as Discord Markdown. One that cannot be read is shown as code, so that nothing is lost."""
    source = " ".join(latex.split())
    if _DEFINITION.search(source):
        return f"`{source}`"
    try:
        text = _write(convert_to_element(_prepared(source)))
    except Exception:  # the library's errors have no common base
        return f"`{source}`"
    text = _NEGATED.sub(lambda sign: unicodedata.normalize("NFC", f" {sign[1]}{_SLASH} "), text)
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return "\n".join(filter(None, lines)).translate(_NO_MARKDOWN) or f"`{source}`"


def _prepared(source: str) -> str:
    """Says in LaTeX's terms what the model meant, where the parser would lose it."""
    source = _BARE_PERCENT.sub(r"\\%", source)
    source = _COMMA_IN_NUMBER.sub("{,}", chemistry.as_latex_text(source))
    source = source.replace(r"\end{cases}", r"\end{cases}\}")
    return source.replace(r"\tag{", r"\quad\tag{")


def _write(node: Element) -> str:
    match node.tag:
        case "mi" | "mn" | "mo" | "mtext":
            return _symbol(node)
        case "mspace":
            return "\n" if node.get("linebreak") else " "
        case "mrow" if len(node) == 1:
            return _write(node[0])
        case "mphantom":
            return ""
        case "mfrac":
            return _fraction(node)
        case "msqrt":
            return "√" + _operand(_row(node))
        case "mroot":
            index = _part(node[1])
            return (_ROOTS.get(index) or _script(index, RAISED, "^") + "√") + _operand(_part(node[0]))
        case "msub" | "msup" | "msubsup" | "munder" | "mover" | "munderover":
            return _with_scripts(node)
        case "mtable":
            return _table(node)
        case "menclose" if "strike" in node.get("notation", ""):
            return "".join(character + _STRIKE for character in _row(node))
    return _row(node)


def _part(node: Element) -> str:
    return _write(node).strip()


def _symbol(node: Element) -> str:
    text = html.unescape(node.text or "")
    if node.tag == "mtext":
        return _TEXT_ESCAPE.sub(r"\1", text).replace("{,}", ",")
    if text == "&":
        return " "  # it only aligns columns
    if _is_unknown(node):
        return f" {text[1:]} "
    return text


def _row(node: Element) -> str:
    parts = [_write(child) for child in node]
    text = ""
    for index, child in enumerate(node):
        following = "".join(parts[index + 1 : index + 4]).strip()
        if _is_unknown(child) and index + 1 < len(node) and node[index + 1].tag == "mrow":
            raise ValueError("Nothing says what this command does to its argument.")
        text += _spaced(child, parts[index], text.rstrip(), following[:1])
    return text


def _spaced(node: Element, text: str, earlier: str, after: str) -> str:
    """A part of a row, with the spaces and brackets that keep its meaning on one line."""
    before = earlier[-1:]
    if text in _OPERATORS:
        is_sign = text in _SIGNS and (not before or before in _OPERATORS or before in "([{,")
        return text if is_sign else f" {text} "
    if text == ",":
        return text if node.tag == "mrow" else ", "  # in braces, it is part of a number
    if _is_fraction(node):
        return _spaced_fraction(text, earlier, after)
    if _is_function(node):
        if _ends_term(before):
            text = " " + text
        return text if after == "(" and text[-1].isalpha() else text + " "
    if _needs_brackets(node, text, before, after):
        return f"({text})"
    if _starts_term(after) and (node.tag in _ROOT_TAGS or "^" in text or "_" in text):
        return text + " "
    if after == "(" and "^" in text:
        return text + " "
    return text


def _spaced_fraction(text: str, earlier: str, after: str) -> str:
    binds_next = _starts_term(after) or after in _BINDS_TO_FRACTION
    if _WHOLE_NUMBER.search(earlier) and text.replace("/", "").isdecimal():  # a mixed number
        return f" {text} " if binds_next else f" {text}"
    if binds_next or _ends_term(earlier[-1:]) or earlier.rstrip("+−").rstrip().endswith(_DIVISIONS):
        return f"({text})"
    return text


def _needs_brackets(node: Element, text: str, before: str, after: str) -> bool:
    """Whether only its drawn shape kept it apart from its neighbours."""
    if node.tag in _ROOT_TAGS:
        index_reads_as_power = _ends_term(before) and text[0] not in _ROOTS.values()
        return index_reads_as_power or after in ("(", "!")
    is_boxed_sum = node.tag == "menclose" and not _SIGNS.isdisjoint(text)
    if is_boxed_sum or node.tag == "mtable":
        return _ends_term(before) and "\n" not in text
    return False


def _starts_term(character: str) -> bool:
    return character.isalnum() or character in _ROOTS.values()


def _ends_term(character: str) -> bool:
    return character.isalnum() or character in (")", "]", "!")


def _is_unknown(node: Element) -> bool:
    """The library passes on a command that it does not know."""
    text = node.text or ""
    return node.tag != "mtext" and text.startswith("\\") and len(text) > 1


def _is_fraction(node: Element) -> bool:
    while node.tag in ("mstyle", "mrow") and len(node) == 1:
        node = node[0]
    return node.tag == "mfrac" and node.get("linethickness") != "0"


def _is_function(node: Element) -> bool:
    """Whether it is a name such as sin, or a sign such as ∑, with or without limits."""
    if node.tag.startswith(("msu", "munder")):
        node = node[0]
    name = html.unescape(node.text or "")
    return node.tag in ("mi", "mo") and (name in _LARGE_OPERATORS or (len(name) > 1 and name.isalpha()))


def _fraction(node: Element) -> str:
    top, bottom = map(_part, node)
    if node.get("linethickness") == "0":
        return f"{_term(top)} choose {_term(bottom)}"
    if not _PRODUCT.fullmatch(top):
        top = _term(top)
    if bottom.isalpha() and len(bottom) > 2 and not list(node[1].iter("mtext")):
        return f"{top}/({bottom})"  # a product of letters, and no word
    return f"{top}/{_term(bottom)}"


def _term(text: str) -> str:
    """The text in brackets, unless it is one number, one name or already in brackets."""
    text = text.strip()
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


def _operand(text: str) -> str:
    """For after a root or a caret, where a power or a factorial could be read as standing outside."""
    text = text.strip()
    return f"({text})" if text.endswith((*_POWERS, "!")) else _term(text)


def _with_scripts(node: Element) -> str:
    base, *scripts = map(_part, node)
    if node.tag == "mover" and scripts[0] in _ACCENTS:
        return "".join(character + _ACCENTS[scripts[0]] for character in base)
    if node.tag in ("munder", "mover") and scripts[0] in _BRACES:
        return _term(base)
    if _is_braced(node[0]):
        return f"{base} [{scripts[0]}] "  # a label, and no power
    if _is_fraction(node[0]) or node[0].tag in _ROOT_TAGS or base.endswith(_POWERS):
        base = f"({base})"
    if node.tag not in ("msup", "mover"):
        base += _script(scripts.pop(0), LOWERED, "_")
    if scripts:
        base += _script(scripts[0], RAISED, "^")
    return base


def _is_braced(node: Element) -> bool:
    return node.tag in ("munder", "mover") and html.unescape(node[1].text or "") in ("⏟", "⏞")


def _script(text: str, letters: dict[str, str], mark: str) -> str:
    """Unicode has only some raised and lowered letters. For the others, the mark stays."""
    compact = text.replace(" ", "")
    if all(character in letters for character in compact):
        return "".join(letters[character] for character in compact)
    return mark + _operand(text)


def _table(node: Element) -> str:
    """Aligned equations get a line each. A matrix or a list of cases stays on one line."""
    rows = [[_part(cell) for cell in row] for row in node]
    if node.get("displaystyle"):
        return "\n".join(" ".join(row) for row in rows)
    return "; ".join(map(_cells, rows))


def _cells(row: list[str]) -> str:
    """An empty cell keeps its place. The model's own punctuation gives way to the commas."""
    text = ", ".join(cell.rstrip(",; ") for cell in row)
    return _COMMAS_AT_RELATION.sub(r" \1 ", text).rstrip(", ")
