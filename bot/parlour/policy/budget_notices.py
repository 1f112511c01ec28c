"""What people are told when a budget is spent, or nearly so."""

from collections.abc import Sequence
from functools import partial

from parlour import i18n
from parlour.errors import RefusedError
from parlour.i18n import _
from parlour.policy.budgets import DAY_SECONDS, TOTAL, Budget, Shortfall, nearly_spent, today
from parlour.policy.caller import Platform
from parlour.storage import Connection, Database, ledger, markers

ROOM_FOR_A_NEW_CONVERSATION = 0.1  # with this share of its need left, a shorter question may fit
WARNED = "warned:"  # begins the name of a marker that holds the day of a budget's last warning


def resets() -> str:
    """The next UTC midnight, which Discord shows in each reader's own time."""
    midnight = (today() + 1) * DAY_SECONDS
    return f"<t:{midnight}:t> (<t:{midnight}:R>)"


def refusal(shortfall: Shortfall) -> RefusedError:
    """The texts hold no amount that changes between questions, so that a repeated refusal is shown only once."""
    text = _("That would go over {budget}. It resets at {time}.", budget=shortfall.budget.name, time=resets())
    return RefusedError(f"{text} {_advice(shortfall)}".strip())


def _advice(shortfall: Shortfall) -> str:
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


async def warn(database: Database, platform: Platform, guild_id: int, budgets: Sequence[Budget], day: int) -> None:
    """Tells of the budgets that are nearly spent. The operator hears of a server's if its admins cannot."""
    i18n.locale.set("en")  # the operator's language; this task began in the member's
    for budget in await database.write(_newly_low, budgets, day):
        if budget.account == TOTAL:
            await platform.tell_operator(_warning(budget))
        elif not await platform.tell_admins(guild_id, partial(_warning, budget)):
            await platform.tell_operator(f"The server {guild_id} has no log channel for this: {_warning(budget)}")


def _newly_low(connection: Connection, budgets: Sequence[Budget], day: int) -> list[Budget]:
    """Each budget once a day, whichever process sees it first."""
    totals = ledger.settled_totals(connection, day, list({budget.account for budget in budgets}))
    return [
        budget
        for budget in nearly_spent(budgets, totals)
        if markers.put(connection, f"{WARNED}{budget.account}:{budget.measure}", str(day))
    ]


def _warning(budget: Budget) -> str:
    return _("80% of {budget} has been used. It resets at {time}.", budget=budget.name, time=resets())
