"""One line of the report of `parlour check`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """What was found about one part of a set-up. Only a fault makes the check fail."""

    part: str
    text: str
    verdict: Literal["ok", "warning", "fault"] = "ok"
