"""The words in which `agents.py` declares a setting."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal

from pydantic import Field

Control = Literal["prompt", "limits", "channel", "scenario", "data", "switch", "own"]


class OperatorOnly(Enum):
    """A setting that admins cannot set. The value says whether their agents take it from `defaults`."""

    INHERITED = auto()
    INHERITED_ON_SAME_PROVIDER = auto()
    INHERITED_ON_SAME_MODEL = auto()
    NOT_INHERITED = auto()


@dataclass(frozen=True)
class ForAdmins:
    """How a server's admins may set a setting in their own agents."""

    title: str
    control: Control
    """The form that holds it, or "switch" for the menu of switches, or "own" for a control written by hand."""
    hint: str = ""
    """Shown under the title. `{default}` stands for the value in `defaults`."""
    inherited: bool = False
    """Until an admin sets it, it has the value in `defaults`. Otherwise it has the declared default."""
    too_high: str = ""
    """If given, the value in `defaults` is also the highest allowed, and this says so. It may use `{limit}`."""
    offered: bool | None = None
    """If given, the operator's `admins` gets a key of the same name, with this default, that allows the switch."""
    levels: Mapping[str, str] = field(default_factory=dict)
    """The titles of a switch's values beyond on and off."""
    type: Any = None
    """A narrower type than the operator's."""
    bounds: Mapping[str, int] = field(default_factory=dict)
    """Narrower bounds than the operator's, as arguments of pydantic's `Field`."""
    copied: bool = True
    """Whether a copy of one of the operator's agents keeps it."""


def setting(default: Any, meaning: str, admins: ForAdmins | OperatorOnly, **options: Any) -> Any:
    """A field of `AgentSettings`. `meaning` is its line in the reference, and `options` go to pydantic's `Field`."""
    declared = Field(default, description=meaning, **options)
    declared.metadata.append(admins)
    return declared
