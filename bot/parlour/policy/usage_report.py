"""What has been used: a member's own, and for an admin the server's. It holds counts, never anyone's words."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass

from parlour.errors import RefusedError
from parlour.i18n import _
from parlour.policy.access import Access, Admission
from parlour.policy.billing import Billing
from parlour.policy.budgets import NANOS, Budget, Payer, today
from parlour.policy.caller import Caller
from parlour.storage import Connection, Database, ledger, members, reports
from parlour.storage.reports import Row, Use

DAYS = 30
CSV_COLUMNS = ("date", "kind", "name", "member", "calls", "input_tokens", "cached_tokens", "output_tokens", "dollars")


@dataclass(frozen=True, slots=True)
class OwnUse:
    """What one member has used."""

    today: dict[Budget, int]
    """How much has gone of each budget of tokens that the member draws on here."""
    recent: Use
    money_share: float
    """The share of the bot's daily budget of dollars that has been spent. 0 if there is no such budget."""

    @property
    def left(self) -> int | None:
        """Under the tightest of them."""
        room = [max(budget.limit - used, 0) for budget, used in self.today.items() if budget.limit is not None]
        return min(room, default=None)


@dataclass(frozen=True, slots=True)
class ServerUse:
    """What one server has used in the recent days."""

    days: dict[int, Use]
    agents: dict[str, Use]
    members: list[Row]

    @property
    def total(self) -> Use:
        return Use(*map(sum, zip(*self.days.values(), strict=True)))


def recent_days() -> range:
    return range(today() - DAYS + 1, today() + 1)


class UsageReport:
    """What one caller may see of the usage."""

    def __init__(self, database: Database, access: Access, billing: Billing, caller: Caller) -> None:
        self._database = database
        self._access = access
        self._billing = billing
        self._caller = caller
        self.is_admin = caller.is_admin and caller.with_bot

    async def own(self) -> OwnUse:
        payer = Payer.of(self._caller.id, await self._admission())
        days = recent_days()
        budgets = self._billing.budgets_of(payer)
        money = next(budget for budget in budgets if budget.measure == "nanos")

        def read(connection: Connection) -> OwnUse:
            totals = ledger.settled_totals(connection, days[-1], [budget.account for budget in budgets])
            used = {budget: budget.used(totals) for budget in budgets if budget.measure == "tokens"}
            money_share = money.used(totals) / money.limit if money.limit else 0
            return OwnUse(used, reports.of_member(connection, payer.user_id, days), money_share)

        return await self._database.read(read)

    async def server(self, ranks: int, *, members_today: bool) -> ServerUse:
        """With the `ranks` busiest members: today's, which are quick to find, or those of all the recent days."""
        guild_id = self._own_server()
        days = recent_days()

        def read(connection: Connection) -> ServerUse:
            if members_today:
                busiest = reports.busiest_of_day(connection, guild_id, days[-1], ranks)
            else:
                busiest = reports.busiest(connection, guild_id, days, ranks)
            by_day = reports.by_day(connection, guild_id, days)
            by_agent = reports.by_agent(connection, guild_id, days)
            return ServerUse(by_day, by_agent, busiest)

        return await self._database.read(read)

    async def csv(self, size: int) -> tuple[bytes, int]:
        """The newest days that fit in `size` bytes, and how many those are."""
        guild_id = self._own_server()
        parts = [_lines([CSV_COLUMNS], "utf-8-sig")]  # Excel needs the byte order mark

        def read(connection: Connection, day: int) -> bytes:
            return _lines(map(_cells, reports.rows_of_day(connection, guild_id, day)))

        for day in reversed(recent_days()):
            lines = await self._database.read(read, day)
            if sum(map(len, parts)) + len(lines) > size:
                break
            parts.append(lines)
        return b"".join(parts), len(parts) - 1

    async def _admission(self) -> Admission:
        member = await self._database.read(members.get, self._caller.id)
        admission = await self._access.admit(self._caller, member, as_admin=self.is_admin)
        await admission.confirm()
        return admission

    def _own_server(self) -> int:
        if not (self.is_admin and self._caller.guild_id):
            raise RefusedError(_("Only admins, with the permission Manage Server, can see the server's usage."))
        return self._caller.guild_id


def _cells(row: Row) -> list[object]:
    who = ["agent", _text(row.agent), ""]
    if row.user_id:
        who = ["member", _text(row.name), f"<@{row.user_id}>"]  # a spreadsheet would round a bare id
    return [reports.date_of(row.day), *who, *row.use[:-1], f"{row.use.nanos / NANOS:.6f}"]


def _text(name: str) -> str:
    """A spreadsheet would run a name such as "=1+1" or "@SUM(A1)", and turn "1e5" into a number."""
    if name and not name[0].isalpha():
        return f"'{name}"
    return name


def _lines(rows: Iterable[Iterable[object]], encoding: str = "utf-8") -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode(encoding)
