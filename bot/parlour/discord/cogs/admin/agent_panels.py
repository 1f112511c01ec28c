"""How agents are shown to admins."""

from parlour.admin import documents, lists, settings
from parlour.admin.documents import Report
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.discord.cogs.admin import switches
from parlour.discord.cogs.admin.inputs import fingerprint
from parlour.discord.cogs.admin.panels import (
    DANGER,
    PRIMARY,
    Panel,
    abridged,
    agent_options,
    page_of,
    several,
    sorted_agents,
)
from parlour.discord.markdown import clip
from parlour.discord.ui.actions import button, menu, option
from parlour.discord.ui.responder import plain
from parlour.i18n import _
from parlour.policy.agent_definition import quoted
from parlour.retrieval.indexing import Indexed

LIST_SIZE = 10
EXCERPT_LENGTH = 280  # escaping may double it, and a field holds 1024


def agent_list(session: AdminSession, number: int) -> Panel:
    page, default = page_of(sorted_agents(session), number, LIST_SIZE), settings.default_agent(session)

    def line(agent: Agent) -> str:
        marks = {
            _("default"): agent is default,
            _("built in"): not agent.guild_id,
            _("hidden"): agent.id in session.settings.hidden_agents,
            _("for some roles"): agent.id in session.settings.agent_roles,
        }
        heading = " · ".join([f"**{plain(agent.id)}**", *(f"*{mark}*" for mark, applies in marks.items() if applies)])
        return f"{heading}\n{plain(clip(agent.description, 80))}".strip()

    panel = Panel(_("Agents"), *map(line, page.items))
    panel.row(menu(_("Open an agent"), agent_options(session, page.items), "a.open"))
    panel.row(button(_("Create"), "a.create", style=PRIMARY), *panel.paging(page, "a.list"))
    return panel


async def agent_panel(session: AdminSession, agent: Agent) -> Panel:
    own = session.own(agent) if agent.guild_id else None
    objections = dict.fromkeys(session.operator_limits.objections(own.definition).values()) if own else {}
    panel = Panel(
        plain(agent.id),
        plain(clip(agent.description, 200)),
        "" if own else "*" + _("Built in by the operator. Copy it to make changes.") + "*",
        *(f"⚠️ {objection}" for objection in objections),
    )
    panel.field(_("Prompt · {count:,} characters", count=len(agent.prompt)), _excerpt(agent.prompt))
    panel.field(_("Scenario"), _scenario(agent))
    panel.field(_("Model"), _model(agent), inline=True)
    panel.field(_("Limits"), _limits(agent), inline=True)
    panel.field(_("Tools"), _tools(agent))
    if own:
        panel.field(_("Documents"), abridged([quoted(each.name) for each in await documents.listing(session, agent)]))
        panel.field(_("userData"), abridged([quoted(key or " ") for key in agent.server_data]))
    panel.field(_("Who can use it"), _audience(session, agent))
    _add_controls(panel, session, agent)
    return panel


def _add_controls(panel: Panel, session: AdminSession, agent: Agent) -> None:
    reference, is_hidden = session.reference(agent), agent.id in session.settings.hidden_agents
    own = session.own(agent) if agent.guild_id else None
    if own:
        panel.row(
            button(_("Edit"), "a.form", "prompt", reference, style=PRIMARY),
            button(_("Model and tools"), "a.abilities", 0, reference),
            button(_("Limits"), "a.form", "limits", reference),
            button(_("Channel"), "a.form", "channel", reference),
        )
        panel.row(
            button(_("Scenario"), "a.form", "scenario", reference),
            button(_("userData"), "a.form", "data", reference),
            button(_("Documents"), "d.list", 0, reference),
        )
    panel.row(
        button(_("Try"), "a.try", reference),
        button(_("Roles"), "r.show", 0, reference),
        button(_("Show to members") if is_hidden else _("Hide"), "a.hide", int(not is_hidden), reference),
        button(_("Undo"), "a.undo", own.row_id, own.revision) if own and own.can_undo else None,
    )
    panel.row(
        button(_("Back"), "a.list", 0),
        button(_("Copy"), "a.copy", reference),
        button(_("Export"), "a.export", reference),
        button(_("Delete"), "a.delete", reference, style=DANGER) if own else None,
    )


def _excerpt(text: str) -> str:
    return text and f"> {plain(clip(text, EXCERPT_LENGTH))}"


def _scenario(agent: Agent) -> str:
    lines = [
        _excerpt(agent.chat_description),
        agent.agentname and _("The agent plays {name}.", name=quoted(agent.agentname)),
        agent.username and _("The member plays {name}.", name=quoted(agent.username)),
    ]
    return "\n".join(filter(None, lines))


def _model(agent: Agent) -> str:
    temperature = "" if agent.temperature is None else _("Temperature {value:g}", value=agent.temperature)
    return f"{quoted(agent.model)}\n{temperature}".strip()


def _limits(agent: Agent) -> str:
    lines = [
        _("{count:,} tokens a conversation", count=agent.conversation_max_tokens),
        _("{count:,} tokens an answer", count=agent.response_tokens),
        "" if agent.context_count is None else _("Remembers {count:,} messages", count=agent.context_count),
    ]
    return "\n".join(filter(None, lines))


def _tools(agent: Agent) -> str:
    return abridged([*switches.titles_of_those_on(agent), *map(quoted, agent.tools)]) or _("None")


def _audience(session: AdminSession, agent: Agent) -> str:
    if agent.id in session.settings.hidden_agents:
        return _("Nobody: it is hidden. Admins can still try it.")
    roles = lists.kept_for(session, agent).read(session)
    return abridged([role.mention(session.guild_id) for role in roles]) or _("Everyone who may use the bot")


def abilities_panel(session: AdminSession, agent: Agent, number: int) -> Panel:
    """Its two long menus turn their pages together."""
    operator_limits, reference = session.operator_limits, str(session.own(agent).row_id)
    models, tools = page_of(operator_limits.models, number), page_of(operator_limits.tools, number)
    page = max(models, tools, key=lambda each: each.count)
    panel = Panel(plain(agent.id), _("The operator decides which models and tools are on offer."))
    panel.field(_("Model"), quoted(agent.model))
    panel.field(_("Tools"), _tools(agent))
    if len(operator_limits.models) > 1:
        choices = [option(name, fingerprint(name), default=name == agent.model) for name in models.items]
        panel.row(menu(_("Choose a model"), choices, "a.model", page.number, reference))
    choices = [option(name, fingerprint(name), default=name in agent.tools) for name in tools.items]
    panel.row(several(menu(_("Choose tools"), choices, "a.tools", page.number, reference), at_least=0))
    offered = [switch for switch in switches.IN_MENU if operator_limits.offers(switch.setting)]
    choices = [option(_(each.title), each.key, _(each.hint), default=each.is_on(agent)) for each in offered]
    panel.row(several(menu(_("Switch more on or off"), choices, "a.switch", page.number, reference), at_least=0))
    code = _("Switch code off") if agent.code else _("Switch code on")
    search = _("Switch search off") if agent.retrieval else _("Switch search on")
    panel.row(
        button(code, "a.code", int(not agent.code), reference, disabled=not operator_limits.offers("code")),
        button(search, "a.retrieval", int(not agent.retrieval), reference),
    )
    panel.row(button(_("Back"), "a.show", reference), *panel.paging(page, "a.abilities", reference))
    return panel


def document_line(document: Indexed) -> str:
    counts = _("pages: {pages:,}, passages: {passages:,}", pages=document.pages, passages=document.passages)
    return f"{quoted(document.name)} ({counts})"


def report_lines(report: Report) -> list[str]:
    """What failed comes first, in case not all of it fits."""
    failed = [
        _("Not indexed: {file}. {cause}", file=quoted(name), cause=cause) for name, cause in report.failures.items()
    ]
    indexed = [_("Indexed {document}", document=document_line(document)) for document in report.indexed]
    return [abridged(failed, "\n", 1000), abridged(indexed, "\n", 600)]
