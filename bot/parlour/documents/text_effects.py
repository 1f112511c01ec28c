"""Writes raised, lowered and struck-out text in plain characters. Without that, 10⁶ would read as 106."""

import re

PLAIN = "0123456789+-−=()"
RAISED = str.maketrans(PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
LOWERED = str.maketrans(PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
CLEAR_AS_IT_IS = re.compile(r"st|nd|rd|th|er|re|ème|\[.*\]|\W*")  # 1st, a note such as [2], and signs such as ®


def raised(text: str) -> str:
    if CLEAR_AS_IT_IS.fullmatch(text.strip()) and text.strip() not in PLAIN:
        return text
    return _shifted(text, RAISED, "^")


def lowered(text: str) -> str:
    return _shifted(text, LOWERED, "_")


def struck(text: str, mark: str = "~~") -> str:
    core = text.strip()
    return text.replace(core, mark + core + mark) if core else text


def _shifted(text: str, characters: dict[int, int], mark: str) -> str:
    core = text.strip()
    if set(core) <= set(PLAIN):
        return text.translate(characters)
    if len(core) == 1:
        return text.replace(core, mark + core)
    return text.replace(core, f"{mark}({core})")
