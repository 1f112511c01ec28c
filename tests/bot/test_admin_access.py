"""Who may use each admin command, autocomplete, button, menu and form."""

import discord
import pytest
import sqlalchemy

from parlour.discord.cogs.admin import ADMIN_COGS
from parlour.discord.cogs.admin.inputs import fingerprint
from tests.bot.admin_steps import create, run
from tests.rig.inputs import Inputs
from tests.rig.interacting import COMPONENT
from tests.rig.message_routes import MODAL_SUBMIT
from tests.rig.messages import Interaction
from tests.web.site import Site
from tests.web.test_sites import publish

SECRET = "buccaneer"  # the name of the club's agent, whose row is 1, and part of its prompt and its document's name
DOCUMENT = f"{SECRET}.txt"
HERE, FILE = object(), object()  # the channel that the request comes from, and an attachment
ADDRESS = "the address of a docs site"

COMMANDS = {
    "settings": {},
    "agents list": {},
    "agents create": {},
    "agents show": {"agent": SECRET},
    "agents edit": {"agent": SECRET},
    "agents copy": {"agent": SECRET},
    "agents export": {"agent": SECRET},
    "agents import": {"file": FILE},
    "agents documents": {"agent": SECRET, "file": FILE},
    "agents try": {"agent": SECRET, "message": "hi"},
    "agents delete": {"agent": SECRET},
}
# By id: None presses a button, a list is chosen in a menu and a dict fills in a form. An admin can run them in order.
ACTIONS = {
    "a.list:0": None,
    "a.open": ["1"],
    "a.show:1": None,
    "a.create": None,
    "a.created": {"name": "fresh", "prompt": "New."},
    "a.form:prompt:1": None,
    "a.edited:limits:0.0.0.0.0:1": {"temperature": "1"},
    "a.undo:1:2": None,
    "a.character:1": None,
    "a.characterized:0.0:1": {"display_name": "Jack"},
    "a.abilities:0:1": None,
    "a.model:0:1": [fingerprint("rig-model")],
    "a.tools:0:1": [fingerprint("server_info")],
    "a.switch:0:1": ["memory"],
    "a.again:1": None,
    "a.code:1:1": None,
    "a.retrieval:0:1": None,
    "a.hide:1:1": None,
    "a.copy:1": None,
    "a.export:1": None,
    "a.try:1": None,
    "a.tried:1": {"message": "hi"},
    "d.list:0:1": None,
    "d.add:1": None,
    "d.added:1": {"files": [FILE]},
    "d.search:1": None,
    "d.searched:1": {"query": "gold"},
    "d.remove:1": [fingerprint(DOCUMENT)],
    f"d.removed:{fingerprint(DOCUMENT)}:1": None,
    "site.add:1": None,
    "site.added:1": {"address": ADDRESS},
    "site.remove:1": ["1"],
    "site.removed:1:1": None,
    "s.show": None,
    "s.open": ["log"],
    "s.section:0:kept": None,
    "s.default": ["1"],
    "s.days": None,
    "s.retain": {"days": "30"},
    "s.retained:30": None,
    "s.log": [HERE],
    "r.show:0:1": None,
    "r.open": ["1"],
    "r.add:open": [HERE],
    "r.remove:0:1": ["@&5"],
    "r.channel": [HERE],
    "r.agents:0:5": None,
    "r.agent:5": ["1"],
    "r.budget": None,
    "r.budgeted": {"tokens": "9000"},
    "a.delete:1": None,
    "a.deleted:1": None,
}
REFUSALS = {
    "a member": "That needs the permission Manage Server.",
    "a moderator": "That needs the permission Manage Server.",
    "an admin in a DM": "That works only in a server that I have been invited to.",
    "an admin of a server without the bot": "That works only in a server that I have been invited to.",
    "an admin of a server that is not served": "This bot is private.",
}


@pytest.fixture
async def docs_site(stage):
    async with Site() as site:
        stage.docs_address = site.url
        publish(site, gold="<p>The gold is under the palm.</p>")
        yield site


@pytest.fixture
async def people(stage, docs_site):
    """Each kind of person, and where they act."""
    moderator, manager = stage.user("moderator"), stage.user("manager")
    stage.role(stage.server, "mods", moderator, manage_messages=True, manage_channels=True, manage_roles=True)
    stage.role(stage.server, "managers", manager, manage_guild=True)
    unserved = stage.guild("unserved", stage.bob)
    unserved.outsiders.add(stage.discord.owner)
    people = {
        "a member": (stage.ann, stage.general),
        "a moderator": (moderator, stage.general),
        "an admin in a DM": (stage.admin, stage.discord.dm(stage.admin)),
        "an admin of a server without the bot": (stage.admin, stage.channel(stage.guild("far", joined=False), "a")),
        "an admin of a server that is not served": (stage.bob, stage.channel(unserved, "b")),
        "an admin of another server": (stage.bob, stage.channel(stage.guild("other", stage.bob), "c")),
        "a member with Manage Server": (manager, stage.general),
    }
    await stage.open(web={"allowHosts": [docs_site.host]})
    await create(stage, SECRET, f"You are a {SECRET}.")
    await run(stage, "agents documents", agent=SECRET, file=stage.file(DOCUMENT, b"Gold."))
    return people


def admin_commands(bot):
    commands = [each for each in bot.tree.walk_commands() if isinstance(each, discord.app_commands.Command)]
    return {command.qualified_name: command for command in commands if type(command.binding) in ADMIN_COGS}


def snapshot(club):
    queries = [f"guilds WHERE id = {club.server.id}", f"guild_agents WHERE guild_id = {club.server.id}"]
    queries.append(f"documents WHERE library LIKE 'guild:{club.server.id}%'".replace(":", r"\:"))
    with club.bot.app.database.engine.connect() as connection:
        return [connection.execute(sqlalchemy.text(f"SELECT * FROM {query}")).all() for query in queries]


async def try_everything(club, user, channel):
    """The replies by command and id, and all that autocomplete suggested."""

    def real(value):
        if value is ADDRESS:
            return club.docs_address
        if value is FILE:
            return club.file("agent.json", b'{"name": "imported", "prompt": "Hi."}')
        return channel if value is HERE else value

    replies, suggested = {}, set()
    for name, options in COMMANDS.items():
        if "agent" in options:
            suggested |= (await club.slash(user, name, channel, typing_in="agent")).choices.keys()
        replies[name] = await club.slash(user, name, channel, **{key: real(value) for key, value in options.items()})
        await club.idle()
    for custom_id, given in ACTIONS.items():
        inputs, source = Inputs(user, channel), (await club.slash(user, "help", channel)).message
        data = {"custom_id": custom_id, "resolved": inputs.resolved}
        if isinstance(given, dict):
            data["components"] = [
                {"type": 18, "component": {"type": 4, "custom_id": key, "value": real(answer)}
                 if isinstance(answer, str)
                 else {"type": 19, "custom_id": key, "values": [inputs.value(real(each)) for each in answer]}}
                for key, answer in given.items()
            ]  # fmt: skip
        else:
            data |= {"component_type": 3 if given else 2, "values": [inputs.value(real(each)) for each in given or []]}
        kind = MODAL_SUBMIT if isinstance(given, dict) else COMPONENT
        replies[custom_id] = await club.interact(Interaction(user, channel, source=source), kind, data)
        await club.idle()
    return replies, suggested


async def test_the_tables_cover_everything_that_is_registered(club):
    commands = admin_commands(club.bot)
    assert commands.keys() == COMMANDS.keys()
    completed = {(name, each.name) for name in commands for each in commands[name].parameters if each.autocomplete}
    assert completed == {(name, "agent") for name in COMMANDS if "agent" in COMMANDS[name]}
    registered = {member.action for cog in ADMIN_COGS for member in vars(cog).values() if hasattr(member, "action")}
    assert registered == {custom_id.partition(":")[0] for custom_id in ACTIONS}


async def test_discord_offers_the_commands_only_in_servers_and_to_those_who_manage_them(club):
    restricted = {
        command["name"]: command for command in club.discord.commands if command.get("default_member_permissions")
    }
    assert restricted.keys() == {name.split()[0] for name in COMMANDS} | {"schedule"}
    for command in restricted.values():
        assert int(command["default_member_permissions"]) == discord.Permissions(manage_guild=True).value
        assert (command["contexts"], command["integration_types"]) == ([0], [0])


@pytest.mark.parametrize("who", REFUSALS)
async def test_anyone_else_is_refused_everything(stage, people, who):
    before = snapshot(stage)
    replies, suggested = await try_everything(stage, *people[who])
    assert [name for name, reply in replies.items() if not reply.text.startswith(REFUSALS[who])] == []
    assert (snapshot(stage), suggested, stage.model.calls) == (before, set(), [])


async def test_an_admin_of_another_server_cannot_reach_this_ones_agent(stage, people):
    before = snapshot(stage)
    replies, suggested = await try_everything(stage, *people["an admin of another server"])
    seen = {name: f"{reply.text}{reply.files}{reply.modal}" for name, reply in replies.items()}
    assert [name for name, text in seen.items() if SECRET in text and "There is no agent" not in text] == []
    assert SECRET not in suggested
    assert (snapshot(stage), stage.model.calls) == (before, [])


async def test_manage_server_is_enough_for_everything(stage, people, monkeypatch):
    failures = []

    async def fail(responder, error):
        failures.append((responder.interaction.data, error))
        await responder.say("failed")

    monkeypatch.setattr("parlour.discord.ui.responder.Responder.fail", fail)
    replies, suggested = await try_everything(stage, *people["a member with Manage Server"])
    assert failures == []
    assert [
        name for name, reply in replies.items() if reply.messages and "Back to the form" in reply.message.buttons
    ] == []
    assert SECRET in suggested
    assert all(reply.modal or reply.message.ephemeral for reply in replies.values())
