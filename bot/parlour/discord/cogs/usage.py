"""/usage."""

import math

import discord
from discord import app_commands

from parlour.discord.callers import caller_of_interaction
from parlour.discord.ui import chart
from parlour.discord.ui.actions import Cog, Interaction, action, button
from parlour.discord.ui.chart import Bar, compact
from parlour.discord.ui.responder import MAX_REQUEST_BYTES, Responder, plain
from parlour.documents.limits import in_process
from parlour.i18n import N_, _, ngettext
from parlour.messages import File
from parlour.policy.budget_notices import resets
from parlour.policy.budgets import WARNING_SHARE, dollars, today
from parlour.policy.usage_report import DAYS, OwnUse, ServerUse, UsageReport
from parlour.providers.pricing.prices import ASSUMED, line_to_add
from parlour.storage.reports import Use, date_of

RANKS = 5
LISTED_DAYS = 5
GAUGE_STEPS = 10
LISTED_MODELS = 5
CHART = "usage.png"


class Usage(Cog):
    """Shows members what they have used, and admins what their server has."""

    def _report(self, interaction: Interaction) -> UsageReport:
        caller = caller_of_interaction(interaction)
        return UsageReport(self.app.database, self.app.access, self.app.billing, caller)

    @app_commands.command(description=N_("What you have used today, and what is left"))
    async def usage(self, interaction: Interaction) -> None:
        report = self._report(interaction)
        responder = Responder.of(interaction)
        text = _own(await report.own(), shows_server=report.is_admin)
        if report.is_admin or interaction.user.id in self.app.platform.operator_ids:
            text += _assumed_prices(self.app.billing.prices.assumed)
        if not report.is_admin:
            await responder.say(text)
            return
        server = await report.server(RANKS, members_today=True)
        embed = _summary(server, _("Members today"))
        days = [f"{date_of(day)} · {compact(use.tokens)}" for day, use in reversed(server.days.items())]
        embed.insert_field_at(0, name=_("Days"), value="\n".join(days[:LISTED_DAYS]))
        await responder.say(text, button(_("Chart"), "usage-chart"), button("CSV", "usage-csv"), embed=embed)

    @action("usage-chart")
    async def send_chart(self, interaction: Interaction) -> None:
        server = await self._report(interaction).server(RANKS, members_today=False)
        picture = await in_process(
            chart.draw,
            [_bar(f"{date_of(day):%m-%d}", use) for day, use in server.days.items()],
            [_bar(agent, use) for agent, use in server.agents.items()][:RANKS],
            [_bar(member.name, member.use) for member in server.members],
        )
        embed = _summary(server, _("Members")).set_image(url=f"attachment://{CHART}")
        embed.set_footer(text=_("Tokens by UTC day, agent and member. 🟩 From cache 🟦 The rest"))
        await Responder.of(interaction).say(embed=embed, files=[File(CHART, "image/png", picture)])

    @action("usage-csv")
    async def send_csv(self, interaction: Interaction) -> None:
        data, days = await self._report(interaction).csv(min(interaction.filesize_limit, MAX_REQUEST_BYTES))
        text = ngettext(
            "The last day. It is there twice: by agent, and by member.",
            "The last {count} days. Each is there twice: by agent, and by member.",
            days,
        )
        if days < DAYS:
            text += " " + _("Earlier days do not fit in one upload.")
        name = f"usage-{date_of(today())}.csv"
        await Responder.of(interaction).say(text, files=[File(name, "text/csv", data)])


def _own(own: OwnUse, shows_server: bool) -> str:
    headings = {"user": _("You, today"), "member": _("You, today in this server"), "guild": _("This server, today")}
    lines = []
    for budget, used in own.today.items():
        is_shown = {"user": True, "member": budget.limit is not None, "guild": shows_server}.get(budget.scope)
        if is_shown:
            lines.append(_gauge(headings[budget.scope], used, budget.limit))
    if own.left is not None:
        left = ngettext(
            "You have **{count:,}** token left. Budgets reset at {time}.",
            "You have **{count:,}** tokens left. Budgets reset at {time}.",
            own.left,
            time=resets(),
        )
        lines.append(left)
    if own.money_share >= WARNING_SHARE:
        share = f"{min(own.money_share, 1):.0%}"
        lines.append(_("The bot has spent {share} of its money for today, so it may stop sooner.", share=share))
    recent = ngettext(
        "Your last {days} days, everywhere: {count:,} token.",
        "Your last {days} days, everywhere: {count:,} tokens.",
        own.recent.tokens,
        days=DAYS,
    )
    return "\n".join([*lines, f"-# {recent} " + _("A token is about three quarters of a word.")])


def _assumed_prices(models: list[str]) -> str:
    if not models:
        return ""
    text = _(
        "No price is known for these models. Unless their provider reports the cost, a million tokens count as "
        "${input:g} of input or ${output:g} of output. The operator can add the real prices to config.json:",
        input=ASSUMED.input,
        output=ASSUMED.output,
    )
    return f"\n\n⚠️ {text}\n```json\n{line_to_add(*models[:LISTED_MODELS])}\n```"


def _gauge(heading: str, used: int, limit: int | None) -> str:
    if limit is None:
        return f"**{heading}**\n" + ngettext("{count:,} token", "{count:,} tokens", used)
    filled = GAUGE_STEPS
    if used < limit:
        filled = math.ceil(used * GAUGE_STEPS / limit)
    amount = _("{count} of {limit} tokens", count=f"{used:,}", limit=f"{limit:,}")
    return f"**{heading}** {'▰' * filled}{'▱' * (GAUGE_STEPS - filled)}\n{amount}"


def _summary(server: ServerUse, members_heading: str) -> discord.Embed:
    total = server.total
    facts = [
        ngettext("**{count:,}** token", "**{count:,}** tokens", total.tokens),
        ngettext("**{count:,}** call", "**{count:,}** calls", total.calls),
    ]
    if total.input:
        facts.append(_("**{share}** of input from cache", share=f"{total.cached / total.input:.0%}"))
    if total.nanos:
        facts.append(f"**{dollars(total.nanos)}**")
    embed = discord.Embed(title=_("This server, last {days} days", days=DAYS), description=" · ".join(facts))
    agents = [(plain(agent) or "—", use) for agent, use in server.agents.items()][:RANKS]
    embed.add_field(name=_("Agents"), value=_ranking(agents))
    # In an embed, a mention of someone whom the admin's app has not loaded shows as a bare id.
    members = [(plain(member.name) or f"<@{member.user_id}>", member.use) for member in server.members]
    return embed.add_field(name=members_heading, value=_ranking(members))


def _ranking(uses: list[tuple[str, Use]]) -> str:
    return "\n".join(f"{rank}. {name} · {compact(use.tokens)}" for rank, (name, use) in enumerate(uses, 1)) or "—"


def _bar(label: str, use: Use) -> Bar:
    return Bar(label, use.tokens, use.cached)
