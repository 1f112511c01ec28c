"""What a desk tells the chat about a message."""

from dataclasses import dataclass, replace

from parlour.conversations.question import Question
from parlour.discord.reading import is_blank
from parlour.i18n import _
from parlour.messages import paragraphs
from parlour.storage.helpdesk.help_posts import Post


@dataclass(frozen=True, slots=True)
class DeskMessage:
    """What a desk makes of a message."""

    is_for_bot: bool
    post: Post | None = None
    title: str = ""
    """Of a forum post, if this is its first message."""
    is_outside_thread: bool = False
    """Whether it is in a text channel, and is answered in its post's thread."""
    is_new: bool = False
    """Whether it joins its post only now. Even as an edit, it is then a new question."""

    def complete(self, question: Question, *, can_read: bool) -> Question:
        """A title is often the whole question, and Discord shows it even to a bot that cannot read messages."""
        if not self.title:
            return question
        if is_blank(question) and not can_read:
            reason = _("this post's text and files. Discord shows me only its title, unless a message mentions me.")
            question = replace(question, left_out=(reason,))
        return replace(question, text=paragraphs(self.title, question.text))


NOT_FOR_BOT = DeskMessage(is_for_bot=False)
