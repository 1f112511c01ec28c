"""The daily budgets, who draws on which, and what people are told about them."""

import time
from dataclasses import dataclass
from functools import partial

from parlour import i18n
from parlour.background import Tasks
from parlour.config import Config
from parlour.errors import RefusedError
from parlour.i18n import N_, _
from parlour.policy.access import Admission
from parlour.policy.billing import Billing, Spender
from parlour.policy.caller import Platform
from parlour.policy.reserving import Limit, Shortfall
from parlour.providers import Prices
from parlour.storage import Connection, Database, ledger, markers
from parlour.storage.ledger import Totals
from parlour.usage import Meter

DAY_SECONDS = 86_400
NANOS = 10**9
WARNING_SHARE = 0.8
ROOM_FOR_A_NEW_CONVERSATION = 0.1  # with this share of its need left, a shorter question may fit
TOTAL = "total"
WARNED = "warned:"  # begins the name of a marker that holds the day of a budget's last warning


def today() -> int:
    return int(time.time() // DAY_SECONDS)


def resets() -> str:
    """The next UTC midnight, which Discord shows in each reader's own time."""
    midnight = (today() + 1) * DAY_SECONDS
    return f"<t:{midnight}:t> (<t:{midnight}:R>)"


def dollars(nanos: int) -> str:
    """To the cent, or to a hundredth of one for an amount below a cent."""
    if 0 < nanos < NANOS // 100:
        return f"${nanos / NANOS:.4f}"
    return f"${nanos / NANOS:,.2f}"


@dataclass(frozen=True, slots=True)
class Payer:
    """Whose budgets a call counts against. Work that no member asked for has a server only, or neither."""

    user_id: int = 0
    guild_id: int = 0
    agent: str = ""
    member_tokens: int | None = None
    """What the server's admins allow this member."""
    name: str = ""

    @classmethod
    def of(cls, user_id: int, admission: Admission, agent: str = "", name: str = "") -> "Payer":
        server = admission.server
        return cls(user_id, server.id or 0, agent, server.settings.daily_tokens(user_id, admission.role_ids), name)


@dataclass(frozen=True, slots=True)
class Budget(Limit):
    """A daily limit, and its name for people."""

    label: str

    @property
    def scope(self) -> str:
        """One of "user", "member", "guild" and "total"."""
        return self.account.partition(":")[0]

    @property
    def name(self) -> str:
        return _(self.label, limit=self.amount(self.limit or 0))

    def amount(self, value: int) -> str:
        if self.measure == "nanos":
            return dollars(value)
        return f"{value:,}"


class Budgets:
    """Gives each payer a meter that keeps their calls within the budgets."""

    def __init__(self, config: Config, database: Database, platform: Platform, tasks: Tasks) -> None:
        self._limits = config.file.limits
        self._database = database
        self._platform = platform
        self._tasks = tasks
        self.prices = Prices(config)

    def of(self, payer: Payer) -> list[Budget]:
        """Every budget that a call by this payer counts against, limited or not."""
        limits = self._limits
        budgets = []
        if payer.user_id:
            label = N_("your daily budget of {limit} tokens")
            budgets.append(Budget(f"user:{payer.user_id}", "tokens", limits.user_tokens_per_day, label))
        if payer.user_id and payer.guild_id:
            label = N_("your daily budget of {limit} tokens in this server")
            budgets.append(Budget(f"member:{payer.guild_id}:{payer.user_id}", "tokens", payer.member_tokens, label))
        if payer.guild_id:
            label = N_("the server's daily budget of {limit} tokens")
            budgets.append(Budget(f"guild:{payer.guild_id}", "tokens", limits.guild_tokens_per_day, label))
        money = None if limits.total_dollars_per_day is None else round(limits.total_dollars_per_day * NANOS)
        extras = N_("the bot's daily budget of {limit} hosted tool calls and transcriptions")
        return [
            *budgets,
            Budget(TOTAL, "tokens", limits.total_tokens_per_day, N_("the bot's total daily budget of {limit} tokens")),
            Budget(TOTAL, "nanos", money, N_("the bot's total daily budget of {limit}")),
            Budget(TOTAL, "extra_calls", limits.extra_calls_per_day, extras),
        ]

    def meter(self, payer: Payer) -> Meter:
        spender = Spender(payer.user_id, payer.guild_id, payer.agent, payer.name)
        shard = min(self._platform.shard_ids)
        rules = _Rules(self.of(payer), payer.guild_id, self._database, self._platform)
        return Billing(self._database, self._tasks, self.prices, shard, spender, rules).call


@dataclass(frozen=True, slots=True)
class _Rules:
    """One payer's budgets, as billing sees them."""

    budgets: list[Budget]
    guild_id: int
    database: Database
    platform: Platform

    def day(self) -> int:
        return today()

    def refusal(self, shortfall: Shortfall[Budget]) -> RefusedError:
        """The texts hold no amount that changes between questions, so that a repeated refusal is shown only once."""
        budget = shortfall.budget
        text = _("That would go over {budget}. It resets at {time}.", budget=budget.name, time=resets())
        return RefusedError(f"{text} {_advice(shortfall)}".strip())

    def nearly_spent(self, totals: Totals) -> list[Budget]:
        """The shared budgets that are past the warning mark."""
        shared = [budget for budget in self.budgets if budget.scope in (TOTAL, "guild")]
        return [budget for budget in shared if budget.limit and budget.used(totals) >= WARNING_SHARE * budget.limit]

    async def warn(self, day: int) -> None:
        i18n.locale.set("en")  # the operator's language; this task began in the member's
        for budget in await self.database.write(self._newly_low, day):
            if budget.account == TOTAL:
                await self.platform.tell_operator(_warning(budget))
            else:
                await self.platform.tell_admins(self.guild_id, partial(_warning, budget))

    def _newly_low(self, connection: Connection, day: int) -> list[Budget]:
        """Each budget once a day, whichever process sees it first."""
        totals = ledger.settled_totals(connection, day, list({budget.account for budget in self.budgets}))
        return [
            budget
            for budget in self.nearly_spent(totals)
            if markers.put(connection, f"{WARNED}{budget.account}:{budget.measure}", str(day))
        ]


def _advice(shortfall: Shortfall[Budget]) -> str:
    """Explains a refusal that comes while some of the budget is left."""
    budget = shortfall.budget
    if shortfall.needed <= shortfall.unspent:
        return _("Answers that are being written now may use the rest, so try again in a moment.")
    if budget.measure == "extra_calls" or not budget.limit:
        return ""
    if shortfall.needed > budget.limit:
        return _(
            "But the whole budget is too small for this question, with the agent's prompt, the conversation and "
            "an answer. Try a shorter question after /new, or ask for a larger budget."
        )
    if shortfall.unspent >= shortfall.needed * ROOM_FOR_A_NEW_CONVERSATION:
        return _("Some is left, but not enough for this. A shorter question after /new may fit.")
    return ""


def _warning(budget: Budget) -> str:
    return _("80% of {budget} has been used. It resets at {time}.", budget=budget.name, time=resets())
