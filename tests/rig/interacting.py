"""The commands, buttons, selects and forms that people use."""

from typing import Any

from .discord_server import DiscordServer
from .inputs import SELECTS, Inputs
from .message_routes import DEFER, MODAL_SUBMIT
from .messages import Interaction, Message, button_label
from .waiting import comes_true, until
from .world import DM_PERMISSIONS, Channel, Json, Role, User, snowflake

COMMAND, COMPONENT, AUTOCOMPLETE = 2, 3, 4
SUBCOMMAND = 1


class Interacting:
    """Each call returns once the bot has responded and a deferred reply has been filled, unless `wait` is false."""

    discord: DiscordServer

    async def slash(self, user: User, name: str, channel: Channel | None = None, /, *, typing_in: str = "",
                    wait: bool = True, **values: Any) -> Interaction:  # fmt: skip
        """Runs `/name` ("history export" names a subcommand), or asks for the autocomplete of `typing_in`."""
        root, *path = name.split()
        inputs = Inputs(user, channel or self.discord.dm(user))
        values = ({typing_in: ""} if typing_in else {}) | values
        options = [inputs.option(k, v) | ({"focused": True} if k == typing_in else {}) for k, v in values.items()]
        for depth, word in enumerate(reversed(path)):
            options = [{"name": word, "type": SUBCOMMAND + depth, "options": options}]
        data = {"id": str(snowflake()), "name": root, "type": 1, "options": options, "resolved": inputs.resolved}
        return await self.interact(
            Interaction(user, inputs.channel), AUTOCOMPLETE if typing_in else COMMAND, data, wait
        )

    async def message_command(self, user: User, name: str, target: Message, wait: bool = True) -> Interaction:
        whole = target.payload(nested=True)  # a command's target is readable without the intent
        data = {"id": str(snowflake()), "name": name, "type": 3, "target_id": str(target.id),
                "resolved": {"messages": {str(target.id): whole}}}  # fmt: skip
        return await self.interact(Interaction(user, target.channel), COMMAND, data, wait)

    async def press(self, user: User, message: Message, label: str, wait: bool = True) -> Interaction:
        """Presses the button with that label, or else the first whose label holds it."""
        buttons = [c for c in message.components if c["type"] == 2 and "custom_id" in c and not c.get("disabled")]
        found = [button for button in buttons if label.lower() in button_label(button).lower()]
        if not found:
            raise LookupError(f"no button {label!r} among {message.buttons}")
        button = min(found, key=lambda button: button_label(button).lower() != label.lower())
        data = {"custom_id": button["custom_id"], "component_type": button["type"]}
        return await self.interact(Interaction(user, message.channel, source=message), COMPONENT, data, wait)

    async def choose(self, user: User, message: Message, values: Any, placeholder: str = "",
                     wait: bool = True) -> Interaction:  # fmt: skip
        """Uses the first select that takes such values and whose placeholder holds `placeholder`."""
        values = list(values) if isinstance(values, list | tuple) else [values]
        kinds = {str: (3,), User: (5, 7), Role: (6, 7), Channel: (8,)}[type(values[0])] if values else SELECTS
        found = [c for c in message.components if c["type"] in kinds and not c.get("disabled")
                 and placeholder.lower() in (c.get("placeholder") or "").lower()]  # fmt: skip
        if not found:
            raise LookupError(f"no select {placeholder!r} for {values} among {message.components}")
        select, inputs = found[0], Inputs(user, message.channel)
        data = {"custom_id": select["custom_id"], "component_type": select["type"],
                "values": inputs.picks(select, values), "resolved": inputs.resolved}  # fmt: skip
        return await self.interact(Interaction(user, message.channel, source=message), COMPONENT, data, wait)

    async def submit(self, opened: Interaction, answers: Json | None = None, wait: bool = True) -> Interaction:
        """Fills in the form that `opened` showed, by label or custom_id. Other fields keep what they held."""
        if opened.modal is None:
            raise LookupError(f"no form was shown, but {opened.callback}")
        inputs = Inputs(opened.user, opened.channel)
        data = {"custom_id": opened.modal["custom_id"], "components": inputs.form(opened.modal, answers or {}),
                "resolved": inputs.resolved}  # fmt: skip
        return await self.interact(Interaction(opened.user, opened.channel, opened.source), MODAL_SUBMIT, data, wait)

    async def interact(self, interaction: Interaction, kind: int, data: Json, wait: bool = True) -> Interaction:
        interaction.kind, token = kind, f"token-{interaction.id}"
        self.discord.interactions[token] = interaction
        await self.discord.dispatch("INTERACTION_CREATE", self._payload(interaction) | {"token": token, "data": data})
        if not wait:
            return interaction
        if not await comes_true(lambda: interaction.acknowledged_at, 3.2):
            self.discord.violations.append(f"interaction {data} was never acknowledged")
        elif interaction.callback["type"] == DEFER:
            await until(lambda: interaction.text or interaction.files or interaction.message.components)
        return interaction

    def _payload(self, interaction: Interaction) -> Json:
        user, channel, bot = interaction.user, interaction.channel, self.discord.bot
        payload = {
            "id": str(interaction.id), "application_id": str(bot.id), "type": interaction.kind, "version": 1,
            "locale": user.locale, "attachment_size_limit": self.discord.upload_limit, "entitlements": [],
            "channel": channel.payload(), "channel_id": str(channel.id),
            "app_permissions": str(DM_PERMISSIONS if interaction.user_installed else channel.permissions(bot)),
            "authorizing_integration_owners": interaction.owners,
        }  # fmt: skip
        if interaction.source:
            payload["message"] = interaction.source.payload()
        if (guild := channel.guild) is None:
            return payload | {"context": 1 if channel.recipient else 2, "user": user.payload()}
        return payload | {
            "context": 0, "guild_id": str(guild.id), "guild_locale": guild.locale,
            "guild": {"id": str(guild.id), "locale": guild.locale, "features": []},
            "member": guild.member(user) | {"permissions": str(channel.permissions(user))},
        }  # fmt: skip
