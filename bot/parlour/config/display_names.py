"""The names that Discord lets a webhook post under."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator

from parlour.i18n import _

MAX_DISPLAY_NAME = 80
RESERVED_PARTS = ("clyde", "discord", "```")
RESERVED_NAMES = ("everyone", "here")
JOINERS = "\u200c\u200d"  # invisible, but part of Persian words and of emoji


def refusal(name: str) -> str:
    """Why Discord would refuse this name. Empty if it would not."""
    visible = "".join(character for character in name if character not in JOINERS)
    if not (visible.strip() and visible.isprintable() and len(name) <= MAX_DISPLAY_NAME):
        return _("It takes 1 to {limit} visible characters.", limit=MAX_DISPLAY_NAME)
    folded = unicodedata.normalize("NFKC", visible).casefold()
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
