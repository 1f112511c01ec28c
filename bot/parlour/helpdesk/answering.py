"""What a help desk adds to each turn in its posts."""

from dataclasses import dataclass, replace
from functools import partial

from parlour.background import Tasks
from parlour.conversations.turns.events import Outcome
from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.engine import Briefing
from parlour.errors import RefusedError, ToolError
from parlour.helpdesk import solutions
from parlour.helpdesk.desks import Desks, is_staff
from parlour.i18n import _
from parlour.messages import Json, ToolSpec
from parlour.policy.access import Access
from parlour.policy.caller import Platform
from parlour.storage import Database
from parlour.storage.helpdesk import help_posts
from parlour.storage.helpdesk.help_posts import HandOver, Post
from parlour.tools import Tool, ToolContext

MEANWHILE_MESSAGES = 30
NOT_IN_DOCUMENTS = "not_in_documents"

INSTRUCTIONS = (
    "This is a post at a help desk. Answer from the documents, and cite them. Do not guess at facts about the "
    "project. If a detail that you need is missing from the question, ask for it. If the documents do not hold the "
    "answer, even after a search in other words, say so and call hand_over. Call it too if the poster wants a person, "
    "or wants you to stop. Under your answer are the buttons Solved and Ask a human. If the poster says that it "
    "works now, reply in one line and point to Solved."
)
NOTHING_FOUND = "(A search of the documents for this message found nothing.)"
HAND_OVER = ToolSpec(
    "hand_over",
    "Pass this post to the people who staff the help desk. After that you speak only when you are mentioned.",
    {
        "type": "object",
        "properties": {"reason": {"type": "string", "enum": [NOT_IN_DOCUMENTS, "person_wanted", "other"]}},
        "required": ["reason"],
        "additionalProperties": False,
    },
)


@dataclass(slots=True)
class _PostTurn:
    """A turn in a help post, while it runs."""

    post: Post
    is_first: bool
    may_hand_over: bool
    ctx: ToolContext | None = None


class DeskAnswers(Feature):
    """Searches before each answer, offers the tool `hand_over`, and hands over when a turn fails."""

    def __init__(self, database: Database, tasks: Tasks, desks: Desks, access: Access, platform: Platform) -> None:
        self._database = database
        self._tasks = tasks
        self._desks = desks
        self._access = access
        self._platform = platform
        self._turns: dict[int, _PostTurn] = {}  # by thread, where turns run one at a time

    async def adapt(self, request: TurnRequest) -> TurnRequest:
        caller = request.caller
        if not caller or caller.parent_id not in await self._desks.of_server(caller.guild_id or 0):
            return request
        post = await self._desks.post(caller.channel_id)
        if not post:
            return request
        if caller.id != post.poster_id:  # with a command, they wrote no message
            await self._desks.note_other_writer(post)
        self._turns[post.id] = _PostTurn(
            post,
            is_first=not request.tokens_before and all(message.role == "user" for message in request.history),
            may_hand_over=caller.id == post.poster_id or is_staff(caller, await self._desks.desk_of(post)),
        )
        changes: Json = {"retrieval": "always"}
        if post.is_quiet:
            changes["channel_messages"] = max(request.agent.channel_messages, MEANWHILE_MESSAGES)
        agent = request.agent.model_copy(update=changes)
        collections = (*request.collections, solutions.collection(post))
        return replace(request, agent=agent, collections=collections, fetches_talk=post.is_quiet)

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        turn = self._turn_of(request)
        if not turn:
            return None
        turn.ctx = ctx
        briefing = Briefing(place=INSTRUCTIONS, for_question="" if ctx.offered_sources else NOTHING_FOUND)
        notices = []
        if turn.is_first:
            notices.append(_("This post is one shared conversation. Everyone here can read it and join in."))
        if turn.post.has_others and ctx.channel and not ctx.channel.can_read_messages:
            notices.append(_("Discord shows me only the messages here that mention me."))
        # It acts once for a post, and carries no text. A desk that reads a docs site must hand over without Confirm.
        hand_over = Tool(HAND_OVER, partial(self._hand_over_by_agent, turn), repeatable=True)
        return Contribution(briefing, [hand_over], notices)

    async def failed(self, request: TurnRequest, error: Exception) -> None:
        turn = self._turn_of(request)
        if not (turn and request.user_id == str(turn.post.poster_id)):
            return
        if not isinstance(error, RefusedError):
            await self._hand_over(turn.post, HandOver.FAULT)
        elif await self._access.serves(turn.post.guild_id):  # the only other refusal that ends a turn
            await self._hand_over(turn.post, HandOver.BUDGET)

    def finished(self, request: TurnRequest, outcome: Outcome) -> None:
        turn = self._turn_of(request)
        if not turn:
            return
        del self._turns[turn.post.id]
        if outcome.error or not outcome.text.strip():
            return
        changes = {}
        if not turn.post.was_answered:
            changes["was_answered"] = True
        if turn.is_first and turn.ctx and not turn.ctx.offered_sources:
            changes["lacks_documents"] = True
        if changes:
            self._tasks.watch(self._database.write(help_posts.update, turn.post.id, **changes))

    def _turn_of(self, request: TurnRequest) -> _PostTurn | None:
        caller = request.caller
        return self._turns.get(caller.channel_id) if caller else None

    async def _hand_over_by_agent(self, turn: _PostTurn, arguments: Json, _ctx: ToolContext) -> str:
        if not turn.may_hand_over:
            raise ToolError("Only a question by the poster can be handed over. This member can start their own post.")
        if arguments.get("reason") == NOT_IN_DOCUMENTS:
            await self._database.write(help_posts.update, turn.post.id, lacks_documents=True)
        if await self._hand_over(turn.post, HandOver.AGENT):
            return "The post goes to people as soon as you have answered. Say so in one sentence, and mention nobody."
        return "Nobody was called: the post is already with people, or solved."

    async def _hand_over(self, post: Post, reason: HandOver) -> bool:
        is_news = await self._database.write(help_posts.hand_over, post.id, reason)
        self._platform.announce_hand_over(post.id)
        return is_news
