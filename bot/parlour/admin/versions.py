"""The state of a server's agent before or after a change, and the difference in words."""

from dataclasses import dataclass
from typing import Self

from parlour.i18n import _
from parlour.messages import Json
from parlour.policy.agent_definition import TITLES, Definition, quoted
from parlour.policy.servers import Audience


@dataclass(frozen=True, slots=True)
class Version:
    """All of an agent that Undo can restore. Its documents are not part of it."""

    definition: Definition
    audience: Audience | None
    """None if it was not recorded. The audience then stays as it is."""
    was_undone: bool = False
    """Whether Undo replaced this version, so that restoring it is a Redo."""

    def as_json(self) -> Json:
        audience = self.audience.model_dump(mode="json") if self.audience else None
        return self.definition.as_json() | {"audience": audience, "wasUndone": self.was_undone}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        values = dict(stored)
        was_undone = values.pop("wasUndone", False)
        audience = values.pop("audience", None)
        if audience is not None:
            audience = Audience.model_validate(audience)
        return cls(Definition.model_validate(values), audience, was_undone)


def describe_changes(old: Version, new: Version) -> str:
    """It leaves out the text of prompts and userData, since members may be able to read the log channel."""
    changes = [
        _describe(TITLES[name], getattr(new.definition, name), shows_text=name in ("name", "model"))
        for name in old.definition.differences(new.definition)
    ]
    if old.audience and new.audience:
        if new.audience.hidden and not old.audience.hidden:
            changes.append(_("Hidden from members"))
        if old.audience.hidden and not new.audience.hidden:
            changes.append(_("Shown to members"))
        if new.audience.roles != old.audience.roles:
            changes.append(_("Roles"))
    return ", ".join(changes)


def _describe(title: str, value: object, *, shows_text: bool) -> str:
    if isinstance(value, bool):
        state = _("on") if value else _("off")
        return f"{_(title)} → {state}"
    if isinstance(value, int | float) or (value and shows_text):
        return f"{_(title)} → {quoted(str(value))}"
    return _(title)
