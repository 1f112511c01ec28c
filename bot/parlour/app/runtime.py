"""The parts that every interface runs on, built from one config."""

from collections.abc import Sequence

from parlour.config import Agent, Config
from parlour.conversations.attachments.documents import Attachments
from parlour.conversations.attachments.images import AttachedImages
from parlour.conversations.document_search import Documents
from parlour.conversations.turns.failure_log import FailureLog
from parlour.conversations.turns.request import Feature
from parlour.conversations.turns.runner import TurnRunner
from parlour.conversations.web.browsing import Browsing
from parlour.conversations.web.drawing import Drawing
from parlour.engine import Engine
from parlour.memory.feature import Memory
from parlour.providers import Providers
from parlour.retrieval import Libraries
from parlour.storage import Database
from parlour.storage.user_files.mirror import UserFiles
from parlour.summaries import Summaries
from parlour.tools import Toolbox


class Runtime:
    """Models, tools and documents. Whoever passes in the database and the providers also closes them."""

    def __init__(self, config: Config, database: Database, providers: Providers, *, stores: bool = True) -> None:
        self.config = config
        self.database = database
        self.providers = providers
        self.toolbox = Toolbox(config)
        self.libraries = Libraries(config, database, providers)
        self.user_files = UserFiles(config, database)
        self.summaries = Summaries(database, providers)
        self._features: list[Feature] = [Documents(self.libraries)]
        self._features += [Attachments(database, self.libraries, providers), AttachedImages(database)]
        self._features += [Browsing(config, providers), Drawing(config, providers), self.summaries]
        self._memory = Memory(database, self.libraries.embedder)
        if stores:
            self._features.append(self._memory)
            self._features.append(FailureLog(database))
        self.runner = self.runner_with([])

    def runner_with(self, features: Sequence[Feature]) -> TurnRunner:
        """The turn runner, with features that only one interface has."""
        return TurnRunner(Engine(self.providers), self.toolbox, [*self._features, *features])

    def validate(self, agent: Agent) -> None:
        """Raises SetupError if the agent could never run."""
        self.providers.validate(agent)
        self.toolbox.validate(agent)
        for feature in self._features:
            feature.validate(agent)

    async def close(self) -> None:
        await self._memory.close()
        await self.summaries.stop()
        await self.libraries.close()
        await self.user_files.flush()
        await self.toolbox.close()
