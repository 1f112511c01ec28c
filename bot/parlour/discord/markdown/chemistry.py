r"""Writes the chemical formulas of `\ce{...}`, which latex2mathml does not know, as text that it passes on."""

import re

from parlour.discord.markdown.scripts import LOWERED, RAISED

_COMMAND = re.compile(r"\\ce ?\{((?:[^{}]|\{[^{}]*+\})*+)\}")
_ARROWS = {"<=>": "⇌", "<->": "↔", "->": "→", "<-": "←"}
_ARROW = re.compile("|".join(_ARROWS))
_CHARGE_OR_MASS = re.compile(r"\^\{(\d*+[+-]?)\}|\^(\d*+[+-]?)|(?<=[A-Za-z\d)\]])([+-])(?=[\s),]|\([a-z]|\Z)")
_COUNT = re.compile(r"_\{([0-9]++)\}|_([0-9]++)|(?<=[A-Za-z)\]])([0-9]++)")
_UNREAD = re.compile(r"[\\{}^_$]")


def as_latex_text(source: str) -> str:
    """A formula with notation that is not known here keeps its command."""
    return _COMMAND.sub(_formula, source)


def _formula(command: re.Match[str]) -> str:
    text = _ARROW.sub(lambda arrow: _ARROWS[arrow[0]], command[1])
    text = _CHARGE_OR_MASS.sub(lambda found: _moved(found, RAISED), text)
    text = _COUNT.sub(lambda found: _moved(found, LOWERED), text)
    if _UNREAD.search(text):
        return command[0]
    return r"\text{" + text + "}"


def _moved(found: re.Match[str], characters: dict[str, str]) -> str:
    script = "".join(found.groups("")).replace("-", "−")
    return script.translate(str.maketrans(characters)) or found[0]
