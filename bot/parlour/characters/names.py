"""Finds the agent that a message calls by name."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from parlour.config import Agent

# A name inside code, a quotation, a link, a custom emoji or a mention calls nobody.
NOT_SPOKEN = re.compile(r"```.*?```|`[^`\n]*`|^> [^\n]*|https?://\S+|<[^\s<>]+>", re.DOTALL | re.MULTILINE)
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no space after a name, and Korean joins a particle to it.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
LETTER = rf"[^\W_{UNSPACED}]"


def called_by_name(text: str, agents: Sequence[Agent]) -> Agent | None:
    """The agent that is named first. A longer name wins over its own start."""
    spoken = folded(NOT_SPOKEN.sub(" ", text))
    found: dict[tuple[int, int], Agent] = {}
    for agent in agents:
        if match := _pattern(agent.shown_name).search(spoken):
            found.setdefault((match.start(), -match.end()), agent)
    return found[min(found)] if found else None


def folded(text: str) -> str:
    """The same for all ways of typing a name: in any case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=1024)
def _pattern(name: str) -> re.Pattern[str]:
    """Nobody types the emoji or the stars around a name."""
    name = folded(name)
    typed = "".join(character for character in name if unicodedata.category(character)[0] in "LMNPZ")
    typed = typed.replace("\ufe0f", "").strip(" *_") or name
    return re.compile(rf"(?<!{LETTER}){re.escape(typed)}(?!{LETTER})")
