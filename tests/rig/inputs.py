"""Turns what a person picks or types into the data of an interaction."""

from typing import Any

from .world import Channel, Json, Role, User

ROW, STRING_SELECT, TEXT_INPUT, TEXT_DISPLAY, LABEL, RADIO_GROUP, CHECKBOX = 1, 3, 4, 10, 18, 21, 23
SELECTS = (STRING_SELECT, 5, 6, 7, 8)
OPTION_TYPES = {str: 3, int: 4, bool: 5, User: 6, Channel: 7, Role: 8, float: 10, dict: 11}


class Inputs:
    """Gathers in `resolved` the people, roles, channels and files that the values stand for."""

    def __init__(self, user: User, channel: Channel) -> None:
        self.user, self.channel = user, channel
        self.resolved: dict[str, Json] = {}

    def _resolve(self, kind: str, id_: int | str, payload: Json) -> str:
        self.resolved.setdefault(kind, {})[str(id_)] = payload
        return str(id_)

    def value(self, value: Any) -> Any:
        match value:
            case User():
                if (guild := self.channel.guild) and value not in guild.outsiders:
                    member = guild.member(value) | {"permissions": str(self.channel.permissions(value))}
                    self._resolve("members", value.id, {key: part for key, part in member.items() if key != "user"})
                return self._resolve("users", value.id, value.payload())
            case Role():
                return self._resolve("roles", value.id, value.payload())
            case Channel():
                permissions = {"permissions": str(value.permissions(self.user))}
                return self._resolve("channels", value.id, value.payload() | permissions)
            case dict():
                return self._resolve("attachments", value["id"], value)
        return value

    def option(self, name: str, value: Any) -> Json:
        return {"name": name, "type": OPTION_TYPES[type(value)], "value": self.value(value)}

    def picks(self, component: Json, given: Any) -> list[str]:
        """Options go by value or label; None keeps the defaults."""
        options = component.get("options")
        if given is None:
            defaults = [str(default["id"]) for default in component.get("default_values", [])]
            return defaults + [option["value"] for option in options or [] if option.get("default")]
        given = given if isinstance(given, list | tuple) else [given]
        if len(given) > (component.get("max_values") or (len(options) if component["type"] == 22 else 1)):
            raise ValueError(f"{component['custom_id']} does not take {len(given)} values")
        if options is None:
            return [self.value(value) for value in given]
        known = {o["label"]: o["value"] for o in options} | {o["value"]: o["value"] for o in options}
        if unknown := [value for value in given if value not in known]:
            raise LookupError(f"{unknown} is not among {list(known)}")
        return [known[value] for value in given]

    def form(self, modal: Json, answers: Json) -> list[Json]:
        unused = dict(answers)
        filled = [self._fill(component, unused) for component in modal["components"]]
        if unused:
            raise LookupError(f"no field {list(unused)} in {modal}")
        return filled

    def _fill(self, component: Json, answers: Json, label: str = "") -> Json:
        kind = component["type"]
        if kind == ROW:
            return {"type": ROW, "components": [self._fill(child, answers) for child in component["components"]]}
        if kind == LABEL:
            return {"type": LABEL, "component": self._fill(component["component"], answers, component["label"])}
        if kind == TEXT_DISPLAY:
            return {"type": TEXT_DISPLAY}
        given = answers.pop(label or component.get("label"), answers.pop(component["custom_id"], None))
        answer = self._answer(component, given)
        if kind != CHECKBOX and component.get("required", True) and not any(answer.values()):
            raise ValueError(f"the form requires {label or component['custom_id']}")
        return {"type": kind, "custom_id": component["custom_id"]} | answer

    def _answer(self, component: Json, given: Any) -> Json:
        if component["type"] == TEXT_INPUT:
            text = (component.get("value") or "") if given is None else given
            if len(text) > (component.get("max_length") or 4000):
                raise ValueError(f"{component['custom_id']} does not take {len(text)} characters")
            return {"value": text}
        if component["type"] == CHECKBOX:
            return {"value": bool(component.get("default") if given is None else given)}
        picks = self.picks(component, given)
        return {"value": next(iter(picks), None)} if component["type"] == RADIO_GROUP else {"values": picks}
