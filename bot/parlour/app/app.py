"""Builds the bot's parts, and builds them again when the config changes."""

import asyncio
import logging
import time
from collections.abc import Callable

from parlour.admin import sites
from parlour.admin.model_warnings import ModelWarnings
from parlour.admin.session import AdminParts
from parlour.app import warming
from parlour.app.alerts import SetupAlerts
from parlour.app.features import DiscordFeatures
from parlour.app.runtime import Runtime
from parlour.background import Tasks, log_failure
from parlour.characters.pictures import Pictures
from parlour.clock.drafts import Drafts
from parlour.clock.reminder_tool import ReminderTool
from parlour.clock.reminders import Reminders
from parlour.clock.scheduled_posts import ScheduledPosts
from parlour.clock.schedules import Schedules
from parlour.clock.ticker import Ticker
from parlour.config import Config
from parlour.conversations.attachments.intake import Readers
from parlour.conversations.history import History
from parlour.conversations.languages import Languages
from parlour.conversations.manager import Manager
from parlour.conversations.turns.opening import Opener
from parlour.conversations.turns.queue import TurnQueue
from parlour.conversations.turns.record import PostLog
from parlour.conversations.turns.recovery import Recovery
from parlour.conversations.turns.revisions import Revisions
from parlour.conversations.turns.runner import TurnRunner
from parlour.conversations.turns.running import RunningTurns
from parlour.engine import Engine
from parlour.errors import StorageError
from parlour.helpdesk.answering import DeskAnswers
from parlour.helpdesk.desks import Desks
from parlour.helpdesk.solutions import Solutions
from parlour.policy.access import Access
from parlour.policy.billing import Billing
from parlour.policy.caller import Platform
from parlour.policy.joined_servers import JoinedServers
from parlour.policy.rates import MessageRates
from parlour.policy.servers import Servers
from parlour.privacy.deleter import Deleter
from parlour.privacy.overwriter import Overwriter
from parlour.privacy.privacy import Privacy
from parlour.privacy.retention import Retention
from parlour.providers import Providers
from parlour.storage import Database
from parlour.storage.clock import alarms
from parlour.surroundings.first_message import FirstMessageFiles
from parlour.surroundings.links import LinkedMessages
from parlour.surroundings.nearby import NearbyTalk
from parlour.surroundings.place import PlaceBriefing
from parlour.surroundings.said import MessageSource
from parlour.surroundings.talk import Talk

WARM_SECONDS = 5
KEEP_WARM_SECONDS = 180
RETENTION_SECONDS = 3600
SITE_CHECK_SECONDS = 600

log = logging.getLogger(__name__)


class App:
    """Holds every part of the bot. Only the Discord layer is given it; a part is given just the parts that it uses."""

    def __init__(self, config: Config, database: Database, platform: Platform, messages: MessageSource) -> None:
        """Raises SetupError if an agent could not run. What is built here outlasts a reload."""
        self.database = database
        self.platform = platform
        self.tasks = Tasks()
        self._started_at = time.time()
        self.running = RunningTurns()
        self.languages = Languages(database)
        self.post_log = PostLog(database, self.tasks, self.running.is_crowded)
        self.recovery = Recovery(database)
        self.joined_servers = JoinedServers(database)
        self.overwriter = Overwriter(database)
        self.talk = Talk(database, messages)
        self._linked_messages = LinkedMessages(messages)
        self._first_files = FirstMessageFiles(database, self.talk, messages)
        self.drafts = Drafts(database)
        self.reminder_ticker = Ticker(database, self.tasks, platform, alarms.reminders)
        self.schedule_ticker = Ticker(database, self.tasks, platform, alarms.schedules)
        self._rates = MessageRates()
        self._alerts = SetupAlerts(database, platform, self.tasks)
        self._wire(self._new_runtime(config, Providers(config, warn=self._tell_operator)))

    def _new_runtime(self, config: Config, providers: Providers) -> Runtime:
        runtime = Runtime(config, self.database, providers)
        for agent in config.agents_that_must_run:
            runtime.validate(agent)
        return runtime

    def _wire(self, runtime: Runtime) -> None:
        """Builds the parts that follow the config."""
        config = runtime.config
        database = self.database
        tasks = self.tasks
        running = self.running
        user_files = runtime.user_files
        self.config = config
        self.runtime = runtime

        self.servers = Servers(config, database, on_load=ModelWarnings(database, self.platform, tasks).check)
        self.pictures = Pictures(config, database)
        self.access = Access(config, database, self.servers, self._rates, self.platform, tasks)
        self.billing = Billing(config, database, self.platform, tasks)

        self.reminders = Reminders(database, self.reminder_ticker, self.access, self.servers)
        self.schedules = Schedules(database, self.schedule_ticker, self.access)
        reminder_tool = ReminderTool(self.reminders, self.drafts)

        self.desks = Desks(database, self.servers, self.access)
        self.solutions = Solutions(database, runtime.libraries, self.billing, self.overwriter.run)
        desk_answers = DeskAnswers(database, tasks, self.desks, self.access, self.platform)

        features = DiscordFeatures(
            runtime.features,
            PlaceBriefing(database, runtime.providers),
            NearbyTalk(self.talk, runtime.providers),
            desk_answers,
            reminder_tool,
            self._alerts,
        )
        runner = TurnRunner(Engine(runtime.providers), runtime.toolbox, features.joining, desk_answers.adapt)
        readers = Readers(config, database, runtime.providers)
        opener = Opener(database, readers, self._linked_messages.add_to, self._first_files.add_to)
        self.queue = TurnQueue(
            database,
            tasks,
            running,
            self.access,
            self.billing,
            opener,
            runner,
            self.post_log,
            self.languages,
            user_files,
        )
        self.revisions = Revisions(database, running, self.queue, self.access, runtime.toolbox)
        self.scheduled_posts = ScheduledPosts(
            self.schedule_ticker, self.schedules, runner, running, self.billing, self.platform
        )
        self.manager = Manager(database, self.access, running, user_files)

        self.admin = AdminParts(
            config,
            database,
            tasks,
            self.platform,
            self.servers,
            self.access,
            self.billing,
            runtime.libraries,
            runtime.providers,
            self.pictures,
        )
        deleter = Deleter(database, user_files)
        self.privacy = Privacy(
            config, tasks, running, runtime.summaries, deleter, self.overwriter, self.servers, self.platform
        )
        self.retention = Retention(config, database, deleter, self.overwriter, self.servers)

    def _tell_operator(self, text: str) -> None:
        self.tasks.start(self.platform.tell_operator(text))

    def history(self, user_id: int) -> History:
        return History(self.database, self.running, self.runtime.user_files, user_id)

    async def reload(self, config: Config) -> None:
        """Raises SetupError, with nothing changed, if an agent could not run. Pending questions end as they began."""
        earlier = self.runtime
        keeps_models = _models(config) == _models(earlier.config)
        providers = earlier.providers if keeps_models else Providers(config, warn=self._tell_operator)
        runtime = await asyncio.to_thread(self._new_runtime, config, providers)  # tool modules run as they load
        providers.forget_lessons()
        self._wire(runtime)
        self.tasks.start(warming.load_prices(runtime, self.billing.prices))
        self.tasks.start(self._take_over(earlier, keeps_models))

    async def _take_over(self, earlier: Runtime, keeps_models: bool) -> None:
        try:
            await self.running.until_answered()
        finally:
            await earlier.close()
            if not keeps_models:
                await earlier.providers.close()
        await warming.start_models_and_tools(self.runtime)  # only now, so that a local model is never loaded twice

    async def start(self) -> None:
        """Gets ready for the first question. What is slow carries on in the background."""
        self.tasks.start(warming.load_prices(self.runtime, self.billing.prices))
        self.tasks.start(self._keep_warm())
        starting = asyncio.create_task(warming.start_models_and_tools(self.runtime))
        try:
            await asyncio.wait_for(asyncio.shield(starting), WARM_SECONDS)
        except TimeoutError:
            log.info("The models are still getting ready. Their first answers may take longer.")
        finally:
            if not starting.done():
                self.tasks.watch(starting)

    async def _keep_warm(self) -> None:
        while True:
            await asyncio.sleep(KEEP_WARM_SECONDS)
            await warming.keep_connections_open(self.runtime)

    async def apply_retention_hourly(self) -> None:
        """One process is enough to run it."""
        while True:
            await self.retention.run()
            await asyncio.sleep(RETENTION_SECONDS)

    async def refresh_sites(self, is_held: Callable[[int], bool]) -> None:
        while True:
            try:
                await sites.release_interrupted(self.admin, is_held, self._started_at)
                await sites.refresh_due(self.admin, is_held)
            except StorageError as error:
                log_failure("Looking for sites to read", error)
            await asyncio.sleep(SITE_CHECK_SECONDS)

    async def close(self) -> None:
        await self.runtime.summaries.stop()  # first, while what a stopped call has cost can still be written
        await self.tasks.cancel()
        await self.runtime.close()
        await self.runtime.providers.close()


def _models(config: Config) -> object:
    """What open connections and running local models depend on."""
    return config.file.providers, {agent.model for agent in config.agents_that_must_run if agent.provider == "local"}
