"""The settings of an agent that are on or off, as the options of one menu."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from parlour.config import Agent
from parlour.config.agents import FOR_ADMINS
from parlour.i18n import _

WITH_BUTTONS = ("code", "retrieval")


@dataclass(frozen=True, slots=True)
class Switch:
    """One option of the menu. With a `level`, it is a step beyond "on", such as searching always."""

    setting: str
    title: str
    hint: str = ""
    level: str | None = None

    @property
    def key(self) -> str:
        if self.level:
            return f"{self.setting}.{self.level}"
        return self.setting

    def is_on(self, agent: Agent) -> bool:
        value = getattr(agent, self.setting)
        if self.level:
            return bool(value == self.level)
        return bool(value)


def _declared() -> list[Switch]:
    switches = []
    for name, rule in FOR_ADMINS.items():
        if rule.control == "switch":
            switches.append(Switch(name, rule.title, rule.hint))
            switches += [Switch(name, title, level=level) for level, title in rule.levels.items()]
    return switches


SWITCHES = _declared()
IN_MENU = [switch for switch in SWITCHES if switch.key not in WITH_BUTTONS]


def titles_of_those_on(agent: Agent) -> list[str]:
    return [_(switch.title) for switch in SWITCHES if switch.is_on(agent)]


def changes(agent: Agent, ticked: Collection[str], unticked: Collection[str]) -> dict[str, Any]:
    """The settings that change when the options with these keys are ticked and unticked."""
    found: dict[str, Any] = {}
    for switch in IN_MENU:
        if switch.key in ticked:
            found[switch.setting] = switch.level or True
        elif switch.key in unticked and switch.is_on(agent):
            found.setdefault(switch.setting, bool(switch.level))  # leaving a level keeps the setting on
    return found
