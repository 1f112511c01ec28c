"""How agents are shown to admins."""

from parlour.admin import documents, lists, model_warnings, settings, undo
from parlour.admin.documents import Additions
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.discord.cogs.admin import switches
from parlour.discord.cogs.admin.character_panel import describe_character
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
from parlour.discord.ui.actions import Interaction, button, menu, option
from parlour.discord.ui.responder import Item, plain
from parlour.i18n import _, ngettext
from parlour.policy.agent_definition import quoted
from parlour.policy.servers import OwnAgent
from parlour.retrieval.indexing import Indexed

LIST_SIZE = 10
EXCERPT_LENGTH = 280  # escaping may double it, and a field holds 1024


def agent_list(session: AdminSession, number: int) -> Panel:
    page = page_of(sorted_agents(session), number, LIST_SIZE)
    default = settings.default_agent(session)

    def line(agent: Agent) -> str:
        own = session.server.own.get(agent.library)
        marks = {
            _("default"): agent is default,
            _("built in"): not agent.guild_id,
            _("hidden"): agent.id in session.settings.hidden_agents,
            _("for some roles"): agent.id in session.settings.agent_roles,
            _("its model is no longer offered"): own and own.has_lost_model,
        }
        heading = " · ".join([f"**{plain(agent.id)}**", *(f"*{mark}*" for mark, applies in marks.items() if applies)])
        return f"{heading}\n{plain(clip(agent.description, 80))}".strip()

    panel = Panel(_("Agents"), *map(line, page.items))
    panel.row(menu(_("Open an agent"), agent_options(session, page.items), "a.open"))
    panel.row(button(_("Create"), "a.create", style=PRIMARY), *panel.paging(page, "a.list"))
    return panel


async def show_agent(interaction: Interaction, session: AdminSession, agent: Agent, *news: str) -> None:
    own = None
    notes = ["*" + _("Built in by the operator. Copy it to make changes.") + "*"]
    if agent.guild_id:
        own = session.own(agent)
        notes = _warnings(session, own)
    panel = Panel(plain(agent.id), plain(clip(agent.description, 200)), *notes)
    prompt_title = ngettext("Prompt · {count:,} character", "Prompt · {count:,} characters", len(agent.prompt))
    panel.field(prompt_title, _excerpt(agent.prompt))
    panel.field(_("Scenario"), _scenario(agent))
    panel.field(_("Greeting"), _excerpt(agent.greeting))
    await describe_character(panel, interaction, session, agent)
    panel.field(_("Model"), _model(session, agent), inline=True)
    panel.field(_("Limits"), _limits(agent), inline=True)
    panel.field(_("Tools"), _tools(agent))
    if own:
        panel.field(_("Documents"), abridged([quoted(each.name) for each in await documents.listing(session, agent)]))
        panel.field(_("userData"), abridged([quoted(key or " ") for key in agent.server_data]))
    panel.field(_("Who can use it"), _audience(session, agent))
    await _add_controls(panel, session, agent, own)
    await panel.show(interaction, *news)


def _warnings(session: AdminSession, own: OwnAgent) -> list[str]:
    """Where the agent runs otherwise than its admins set it."""
    reasons = session.operator_limits.objections(own.definition)
    if own.has_lost_model:
        reasons["model"] = model_warnings.warning(own)
    return [f"⚠️ {reason}" for reason in dict.fromkeys(reasons.values())]


async def _add_controls(panel: Panel, session: AdminSession, agent: Agent, own: OwnAgent | None) -> None:
    reference = session.reference(agent)
    hide = button(_("Hide"), "a.hide", 1, reference)
    if agent.id in session.settings.hidden_agents:
        hide = button(_("Show to members"), "a.hide", 0, reference)
    if own:
        panel.row(
            button(_("Edit"), "a.form", "prompt", reference, style=PRIMARY),
            button(_("Model and tools"), "a.abilities", 0, reference),
            button(_("Limits"), "a.form", "limits", reference),
            button(_("Channel"), "a.form", "channel", reference),
        )
        panel.row(
            button(_("Character"), "a.character", reference),
            button(_("Scenario"), "a.form", "scenario", reference),
            button(_("userData"), "a.form", "data", reference),
            button(_("Documents"), "d.list", 0, reference),
        )
    panel.row(
        button(_("Try"), "a.try", reference),
        button(_("Roles"), "r.show", 0, reference),
        hide,
        await _undo_button(session, own),
    )
    panel.row(
        button(_("Back"), "a.list", 0),
        button(_("Copy"), "a.copy", reference),
        button(_("Export"), "a.export", reference),
        button(_("Delete"), "a.delete", reference, style=DANGER) if own else None,
    )


async def _undo_button(session: AdminSession, own: OwnAgent | None) -> Item | None:
    if not own:
        return None
    version = await undo.restorable(session, own.row_id, own.revision)
    if not version:
        return None
    label = _("Redo") if version.was_undone else _("Undo")
    return button(label, "a.undo", own.row_id, own.revision)


def _excerpt(text: str) -> str:
    return text and f"> {plain(clip(text, EXCERPT_LENGTH))}"


def _scenario(agent: Agent) -> str:
    lines = [
        _excerpt(agent.chat_description),
        agent.agentname and _("The agent plays {name}.", name=quoted(agent.agentname)),
        agent.username and _("The member plays {name}.", name=quoted(agent.username)),
    ]
    return "\n".join(filter(None, lines))


def _model(session: AdminSession, agent: Agent) -> str:
    lines = [quoted(session.operator_limits.model_label(agent))]
    if agent.temperature is not None:
        lines.append(_("Temperature {value:g}", value=agent.temperature))
    if agent.top_p is not None:
        lines.append(_("Top P {value:g}", value=agent.top_p))
    return "\n".join(lines)


def _limits(agent: Agent) -> str:
    lines = [
        ngettext("{count:,} token a conversation", "{count:,} tokens a conversation", agent.conversation_max_tokens),
        ngettext("{count:,} token an answer", "{count:,} tokens an answer", agent.response_tokens),
    ]
    if agent.context_count is not None:
        lines.append(ngettext("Remembers {count:,} message", "Remembers {count:,} messages", agent.context_count))
    if agent.channel_messages:
        lines.append(
            ngettext(
                "Reads {count} message of the channel", "Reads {count} messages of the channel", agent.channel_messages
            )
        )
    return "\n".join(lines)


def _tools(agent: Agent) -> str:
    return abridged([*switches.titles_of_those_on(agent), *map(quoted, agent.tools)]) or _("None")


def _audience(session: AdminSession, agent: Agent) -> str:
    roles = [role.mention(session.guild_id) for role in lists.kept_for(session, agent).read(session)]
    if agent.id in session.settings.hidden_agents:
        here = _("Nobody: it is hidden. Admins can still try it.")
    elif roles:
        here = abridged(roles)
    else:
        return _("Everyone who may use the bot")
    if agent.guild_id:
        return here
    if session.parts.config.file.access.public:
        return f"{here}\n" + _(
            "That holds in this server only. The bot is public, so anyone can use this agent in DMs."
        )
    return f"{here}\n" + _("That holds in this server, and in the DMs that it admits.")


def abilities_panel(session: AdminSession, agent: Agent, number: int) -> Panel:
    """Its two long menus turn their pages together."""
    limits = session.operator_limits
    own = session.own(agent)
    reference = str(own.row_id)
    models = page_of(list(limits.models), number)
    tools = page_of(limits.tools, number)
    page = max(models, tools, key=lambda each: each.count)
    panel = Panel(
        plain(agent.id), _("The operator decides which models and tools are on offer."), *_warnings(session, own)
    )
    panel.field(_("Model"), quoted(limits.model_label(agent)))
    panel.field(_("Tools"), _tools(agent))

    if len(limits.models) > 1 or own.has_lost_model:
        chosen = None if own.has_lost_model else limits.model_label(agent)  # Discord ignores a pick of the ticked one
        choices = [option(label, fingerprint(label), default=label == chosen) for label in models.items]
        panel.row(menu(_("Choose a model"), choices, "a.model", page.number, reference))
    choices = [option(name, fingerprint(name), default=name in agent.tools) for name in tools.items]
    panel.row(several(menu(_("Choose tools"), choices, "a.tools", page.number, reference), at_least=0))
    offered = [switch for switch in switches.IN_MENU if limits.offers(switch.setting)]
    choices = [option(_(each.title), each.key, _(each.hint), default=each.is_on(agent)) for each in offered]
    panel.row(several(menu(_("Switch more on or off"), choices, "a.switch", page.number, reference), at_least=0))

    code = _("Switch code off") if agent.code else _("Switch code on")
    search = _("Switch search off") if agent.retrieval else _("Switch search on")
    panel.row(
        button(code, "a.code", int(not agent.code), reference, disabled=not limits.offers("code")),
        button(search, "a.retrieval", int(not agent.retrieval), reference),
    )
    panel.row(button(_("Back"), "a.show", reference), *panel.paging(page, "a.abilities", reference))
    return panel


def document_line(document: Indexed) -> str:
    counts = _("pages: {pages:,}, passages: {passages:,}", pages=document.pages, passages=document.passages)
    return f"{quoted(document.name)} ({counts})"


def addition_lines(additions: Additions) -> list[str]:
    """What failed comes first, in case not all of it fits."""
    failed = [
        _("Not indexed: {file}. {cause}", file=quoted(name), cause=cause) for name, cause in additions.failures.items()
    ]
    indexed = [_("Indexed {document}", document=document_line(document)) for document in additions.indexed]
    partly_read = [
        _("Only part of {file} was read. {cause}", file=quoted(document.name), cause=plain(clip(cause, 300)))
        for document in additions.indexed
        for cause in document.left_out
    ]
    return [abridged([*failed, *partly_read], "\n", 1000), abridged(indexed, "\n", 600)]
