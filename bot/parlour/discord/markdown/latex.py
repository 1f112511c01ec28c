"""Writes a LaTeX formula as a line of Unicode text. latex2mathml parses it, and knows the symbols."""

import functools
import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

_RAISED = dict(
    zip(
        "0123456789+−=()abcdefghijklmnoprstuvwxyzT⊤∘′″*†",
        "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀᵀ°′″*†",
        strict=True,
    )
)
_LOWERED = dict(zip("0123456789+−=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True))
_ACCENTS = {"^": "\u0302", "~": "\u0303", "¯": "\u0304", "―": "\u0305", "˙": "\u0307", "¨": "\u0308", "→": "\u20d7"}
_BRACES = ("⏟", "⏞", "―")
_OPERATORS = frozenset("=≠≈≡≅∼∝<>≤≥≪≫+−±∓×÷·⋅∈∉⊂⊆⊃⊇∪∩∧∨→←↔⇒⇐⇔⟶⟹⟺↦")
_SIGNS = frozenset("+−±∓")
_LARGE_OPERATORS = frozenset("∑∏∫∬∭∮⋃⋂")
_ROOTS = {"2": "√", "3": "∛", "4": "∜"}
_STRIKE = "\u0336"

# Macros can expand to any size, so a formula that defines one is not parsed.
_DEFINITION = re.compile(r"\\(?:def|(?:re)?new(?:command|environment)|DeclareMathOperator)(?![a-z])")
_BARE_PERCENT = re.compile(r"(?<!\\)%")  # LaTeX would drop the rest as a comment, but a model means per cent
_TEXT_ESCAPE = re.compile(r"\\([_$%&#{} ])")
_ONE_TERM = re.compile(r"[√∂d]?(?:[\d.,]+|[^\W\d_])[⁰¹²³⁴-⁹ⁿ₀-₉′!]*|[^\W\d_]{4,}|∞|√?\([^()]*\)[⁰¹²³⁴-⁹ⁿ!]*")
_THOUSANDS = re.compile(r"\d{3}(?!\d)")
_PRODUCT = re.compile(r"−?[\w.√∂′!]+(?:\([^()]*\))?")
# Stars and pipes become their mathematical twins, which Discord does not take for formatting.
_NO_MARKDOWN = str.maketrans({"*": "∗", "|": "∣", "~": "∼", "_": "\\_", "\\": "\\\\", "#": "\\#"})


@functools.lru_cache(maxsize=512)  # each edit of a streaming answer holds all of its earlier formulas
def as_text(latex: str) -> str:
    """The formula as Discord Markdown. One that cannot be parsed is shown as code, so that nothing is lost."""
    source = " ".join(latex.split())
    if _DEFINITION.search(source):
        return f"`{source}`"
    try:
        text = _write(convert_to_element(_BARE_PERCENT.sub(r"\\%", source)))
    except Exception:  # the library's errors have no common base
        return f"`{source}`"
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return "\n".join(filter(None, lines)).translate(_NO_MARKDOWN) or f"`{source}`"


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
            return "√" + _term(_row(node))
        case "mroot":
            index = _part(node[1])
            return (_ROOTS.get(index) or _script(index, _RAISED, "^") + "√") + _term(_part(node[0]))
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
        return _TEXT_ESCAPE.sub(r"\1", text)
    if text == "&":
        return " "  # it only aligns columns
    if text.startswith("\\") and len(text) > 1:
        return f" {text[1:]} "  # a command that the library does not know
    return text


def _row(node: Element) -> str:
    parts = [_write(child) for child in node]
    text = ""
    for index, child in enumerate(node):
        following = "".join(parts[index + 1 : index + 4]).strip()
        text += _spaced(child, parts[index], text.rstrip()[-1:], following)
    return text


def _spaced(node: Element, text: str, before: str, following: str) -> str:
    """A part of a row, with the spaces and brackets that keep its meaning on one line."""
    after = following[:1]
    if text in _OPERATORS:
        is_sign = text in _SIGNS and (not before or before in _OPERATORS or before in "([{,")
        return text if is_sign else f" {text} "
    if text == ",":
        return text if before.isdigit() and _THOUSANDS.match(following) else ", "
    if _is_fraction(node):
        if before.isdigit() and text.replace("/", "").isdigit():
            return " " + text  # a mixed number
        has_neighbour = _ends_term(before) or _starts_term(after) or before == "/" or after == "("
        return f"({text})" if has_neighbour else text
    if _is_function(node):
        if _ends_term(before):
            text = " " + text
        return text if after == "(" and text[-1].isalpha() else text + " "
    if _starts_term(after) and (node.tag in ("msqrt", "mroot") or "^" in text or "_" in text):
        return text + " "
    return text


def _starts_term(character: str) -> bool:
    return character.isalnum() or character == "√"


def _ends_term(character: str) -> bool:
    return character.isalnum() or character == ")"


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
    return f"{top}/{_term(bottom)}"


def _term(text: str) -> str:
    """The text in brackets, unless it is one number, one name or already in brackets."""
    text = text.strip()
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


def _with_scripts(node: Element) -> str:
    base, *scripts = map(_part, node)
    if node.tag == "mover" and scripts[0] in _ACCENTS:
        return "".join(character + _ACCENTS[scripts[0]] for character in base)
    if node.tag in ("munder", "mover") and scripts[0] in _BRACES:
        return _term(base)
    if _is_fraction(node[0]) or node[0].tag == "msqrt":
        base = f"({base})"
    if node.tag not in ("msup", "mover"):
        base += _script(scripts.pop(0), _LOWERED, "_")
    if scripts:
        base += _script(scripts[0], _RAISED, "^")
    return base


def _script(text: str, letters: dict[str, str], mark: str) -> str:
    """Unicode has only some raised and lowered letters. For the others, the mark stays."""
    compact = text.replace(" ", "")
    if all(character in letters for character in compact):
        return "".join(letters[character] for character in compact)
    return mark + _term(text)


def _table(node: Element) -> str:
    """Aligned equations get a line each. A matrix or a list of cases stays on one line."""
    rows = [[_part(cell) for cell in row] for row in node]
    if node.get("displaystyle"):
        return "\n".join(" ".join(row) for row in rows)
    return "; ".join(", ".join(filter(None, row)) for row in rows)
