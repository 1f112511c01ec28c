"""Joins an answer that was cut short to what Continue added."""

from collections.abc import Iterable

from parlour.fences import find_opener, open_fence


def join_parts(texts: Iterable[str]) -> str:
    whole = ""
    for text in texts:
        if open_fence(whole) and _reopens_block(text):
            text = "\n" + text.lstrip().partition("\n")[2]
        whole += text
    return whole


def standing_alone(earlier: str, text: str) -> str:
    """The continuation as a text of its own. If the answer stopped inside a code block, it starts inside one."""
    fence = open_fence(earlier)
    if not fence or not text.strip() or _reopens_block(text):
        return text
    return fence + "\n" + text.removeprefix("\n")


def _reopens_block(text: str) -> bool:
    """Models often repeat the fence. One without a language more likely closes the block."""
    opener = find_opener(text.lstrip().partition("\n")[0])
    return bool(opener and not opener.before and opener.info.strip())
