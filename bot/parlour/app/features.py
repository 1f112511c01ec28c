"""The features, and which turns each one joins. A turn that needs none goes straight to the model.

Their order is that of the tools and briefings in a request, so changing it loses the providers' caches once.
"""

from dataclasses import dataclass

from parlour.app.alerts import SetupAlerts
from parlour.clock.reminder_tool import ReminderTool
from parlour.config import Agent, Config
from parlour.conversations.attachments.documents import Attachments
from parlour.conversations.attachments.images import PICTURE_SUFFIX, AttachedImages
from parlour.conversations.document_search import Documents
from parlour.conversations.image_tool import ImageTool
from parlour.conversations.turns.failure_log import FailureLog
from parlour.conversations.turns.request import Feature, TurnRequest
from parlour.conversations.web.browsing import Browsing
from parlour.helpdesk.answering import DeskAnswers
from parlour.memory.feature import Memory
from parlour.providers import Providers
from parlour.retrieval import Libraries
from parlour.storage import Database
from parlour.summaries import Summaries
from parlour.surroundings.nearby import NearbyTalk
from parlour.surroundings.place import PlaceBriefing


class Features:
    """Those of every interface. Unless it `stores`, a turn leaves nothing in the database."""

    def __init__(
        self, config: Config, database: Database, providers: Providers, libraries: Libraries, *, stores: bool
    ) -> None:
        self._stores = stores
        self._documents = Documents(libraries)
        self._attachments = Attachments(database, libraries, providers)
        self._images = AttachedImages(database)
        self._browsing = Browsing(config, providers)
        self._image_tool = ImageTool(config, providers)
        self.summaries = Summaries(database, providers)
        self._memory = Memory(database, libraries.embedder)
        self._failure_log = FailureLog(database)

    def joining(self, request: TurnRequest) -> list[Feature]:
        agent = request.agent
        has_attachments = bool(request.conversation and request.conversation.has_documents)
        has_images = any(message.images for message in request.history)
        names_image = bool(request.history and PICTURE_SUFFIX.search(request.history[-1].text))
        joins = {
            self._documents: agent.retrieval or request.collections or has_attachments,
            self._attachments: has_attachments,
            self._images: has_images or names_image or agent.links,  # a linked document may bring images
            self._browsing: agent.links or agent.web_search,
            self._image_tool: agent.image_generation,
            self.summaries: agent.summarize,
            self._memory: self._stores and (agent.memory or request.replaces_answer),
            self._failure_log: self._stores,
        }
        return [feature for feature, is_needed in joins.items() if is_needed]

    def validate(self, agent: Agent) -> None:
        """Raises SetupError if the config lacks something that the agent's features need."""
        self._browsing.validate(agent)
        self._image_tool.validate(agent)

    async def close(self) -> None:
        await self._memory.close()
        await self.summaries.stop()


@dataclass(frozen=True)
class DiscordFeatures:
    """Those of every interface, and after them the bot's own."""

    common: Features
    place: PlaceBriefing
    talk: NearbyTalk
    desks: DeskAnswers
    reminders: ReminderTool
    alerts: SetupAlerts

    def joining(self, request: TurnRequest) -> list[Feature]:
        agent = request.agent
        is_in_thread = bool(request.caller and request.caller.first_message_in)
        follows_replies = bool(getattr(request.history[-1], "chain_id", None))
        joins = {
            self.place: True,
            self.talk: agent.channel_messages or is_in_thread or follows_replies,
            self.desks: request.is_shared,
            self.reminders: "set_reminder" in agent.tools or request.replaces_answer,
            self.alerts: True,
        }
        return self.common.joining(request) + [feature for feature, is_needed in joins.items() if is_needed]
