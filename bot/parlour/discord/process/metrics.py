"""The figures for Prometheus. They are read when asked for, so they cost a turn nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from parlour.discord.bot import Bot
from parlour.errors import StorageError
from parlour.policy.budgets import NANOS, TOTAL, today
from parlour.storage import ledger

HEADERS = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}


@dataclass
class _Page(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterator[Metric]:
        yield from self.metrics
        yield from PROCESS_COLLECTOR.collect()


async def page(bot: Bot, is_healthy: bool) -> bytes:
    metrics = [GaugeMetricFamily("parlour_healthy", "Whether /health passes", is_healthy), *_of_process(bot)]
    with suppress(StorageError):
        spent = (await bot.app.database.read(ledger.totals, today(), [TOTAL]))[TOTAL]
        whose = "spent or reserved since midnight UTC, by all processes"
        metrics.append(GaugeMetricFamily("parlour_tokens_today", f"Tokens {whose}", spent.tokens))
        metrics.append(GaugeMetricFamily("parlour_dollars_today", f"Dollars {whose}", spent.nanos / NANOS))
    return await asyncio.to_thread(generate_latest, _Page(metrics))


def _of_process(bot: Bot) -> Iterator[Metric]:
    running = bot.app.running
    turns = CounterMetricFamily("parlour_turns", "Turns that have ended", labels=["outcome"])
    for outcome, count in running.outcomes.items():
        turns.add_metric([outcome], count)
    shards = GaugeMetricFamily("parlour_shard_up", "Whether Discord answers the shard's heartbeats", labels=["shard"])
    for shard_id in bot.platform.shard_ids:
        shards.add_metric([str(shard_id)], bot.gateway.is_alive(shard_id))
    yield from (turns, shards)
    yield CounterMetricFamily("parlour_turn_seconds", "Time from turns' starts to their last edits", running.seconds)
    yield GaugeMetricFamily("parlour_questions_pending", "Questions taken and not yet answered", running.pending)
    yield GaugeMetricFamily("parlour_requests_waiting", "Requests queued for Discord", len(bot.pacer.waiting))
    yield GaugeMetricFamily("parlour_request_allowance", "This process's requests a second", bot.pacer.per_second)
    yield GaugeMetricFamily("parlour_servers", "Servers on this process's shards", len(bot.guilds))
