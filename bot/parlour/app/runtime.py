"""The parts that every interface runs on, built from one config."""

from parlour.app.features import Features
from parlour.config import Agent, Config
from parlour.conversations.turns.runner import TurnRunner
from parlour.engine import Engine
from parlour.providers import Providers
from parlour.retrieval import Libraries
from parlour.storage import Database
from parlour.storage.user_files.mirror import UserFiles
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
        self.features = Features(config, database, providers, self.libraries, stores=stores)
        self.summaries = self.features.summaries
        self.runner = TurnRunner(Engine(providers), self.toolbox, self.features.joining)

    def validate(self, agent: Agent) -> None:
        """Raises SetupError if the agent could never run."""
        self.providers.validate(agent)
        self.toolbox.validate(agent)
        self.features.validate(agent)

    async def close(self) -> None:
        await self.features.close()
        await self.libraries.close()
        await self.user_files.flush()
        await self.toolbox.close()
