"""The reference says what the code does, and the manual's links lead somewhere."""

import json
import re
from pathlib import Path

import click
import pytest

from parlour.cli import main
from parlour.config import agents, prices, providers, schema
from tests.bot.conftest import bot_database_url, club, stage  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "storage/README.md"]
SECTIONS = {
    "Top level": schema.ConfigFile,
    "Agent settings": agents.AgentSettings,
    "Only in `defaults`": agents.Defaults,
    "Only in an entry of `models`": agents.AgentEntry,
    "An entry of `providers`": providers.ProviderSettings,
    "`embeddings`": schema.Embeddings,
    "An entry of `prices`": prices.Price,
    "An entry of `mcpServers`": schema.McpServer,
    "`access`": schema.Access,
    "`limits`": schema.Limits,
    "`admins`": schema.Admins,
    "`privacy`": schema.Privacy,
    "`monitoring`": schema.Monitoring,
}


def rows(heading):
    section = (ROOT / "docs/reference.md").read_text().split(f"### {heading}\n")[1].split("\n#")[0]
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in section.splitlines() if line[:3] == "| `"]


def test_every_part_of_the_config_has_a_section():
    parts = {
        kind
        for module in (agents, prices, providers, schema)
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, schema.Strict)
    }
    assert parts - {schema.Strict, agents.Agent, providers.KeyedProvider} == set(SECTIONS.values())


@pytest.mark.parametrize(("heading", "part"), SECTIONS.items())
def test_the_reference_has_every_key_with_its_default(heading, part):
    actual = {}
    for name, field in part.model_fields.items():
        if name not in part.__base__.model_fields:
            keys = "`, `".join(getattr(field.validation_alias, "choices", [field.validation_alias]))
            is_blank = field.is_required() or field.default_factory or field.default in (None, "", (), {})
            actual[keys] = "" if is_blank else json.dumps(field.default)
    assert {keys: default for keys, default, _meaning in rows(heading)} == actual


def test_the_reference_has_every_terminal_command_and_option():
    def usages(command, name):
        if isinstance(command, click.Group):
            return [usage for sub in command.commands.values() for usage in usages(sub, f"{name} {sub.name}")]
        arguments = [p.human_readable_name for p in command.params if isinstance(p, click.Argument)]
        options = [max(p.opts, key=len) for p in command.params if isinstance(p, click.Option)]
        return [" ".join([name, *arguments, *options])]

    assert sorted(re.sub(r"[][]", "", row[0]) for row in rows("In the terminal")) == sorted(usages(main, "parlour"))


async def test_the_reference_has_every_discord_command_and_option(club):  # noqa: F811
    def usages(command, name):
        options = command.get("options", [])
        if options and options[0]["type"] == 1:
            return [usage for sub in options for usage in usages(sub, f"{name} {sub['name']}")]
        return [" ".join([name, *(o["name"] if o.get("required") else f"[{o['name']}]" for o in options)])]

    registered = [usages(command, "/" * (command["type"] == 1) + command["name"]) for command in club.discord.commands]
    assert sorted(row[0] for row in rows("In Discord")) == sorted(usage for group in registered for usage in group)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
