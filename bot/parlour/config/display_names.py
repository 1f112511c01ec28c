"""The names that Discord lets a webhook post under."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator

from parlour.i18n import _

MAX_DISPLAY_NAME = 80
RESERVED_PARTS = ("clyde", "discord", "```")
RESERVED_NAMES = ("everyone", "here")
JOINERS = "\u200c\u200d"  # invisible, but part of Persian words and of emoji
EMOJI_BLOCKS = range(0x1F300, 0x1FB00)


def is_visible(character: str) -> bool:
    """An emoji may be newer than Python's tables."""
    return character.isprintable() or ord(character) in EMOJI_BLOCKS


def without_joiners(name: str) -> str:
    return "".join(character for character in name if character not in JOINERS)


def is_readable(name: str) -> bool:
    """Whether it shows something, and hides nothing."""
    visible = without_joiners(name)
    return bool(visible.strip()) and all(map(is_visible, visible))


def refusal(name: str) -> str:
    """Why Discord would refuse this name. Empty if it would not."""
    if not (is_readable(name) and len(name) <= MAX_DISPLAY_NAME):
        return _("It takes 1 to {limit} visible characters.", limit=MAX_DISPLAY_NAME)
    folded = unicodedata.normalize("NFKC", without_joiners(name)).casefold()
    for part in RESERVED_PARTS:
        if part in folded:
            return _("Discord allows no name that contains “{part}”.", part=part)
    if folded in RESERVED_NAMES:
        return _("Discord does not allow the name “{name}”.", name=folded)
    return ""


def _checked(name: str) -> str:
    name = " ".join(name.split())
    if reason := refusal(name):
        raise ValueError(reason)
    return name


DisplayName = Annotated[str, AfterValidator(_checked)]
