"""Tells thanks, greetings and reactions from questions."""

import re

from parlour.conversations.question import Question
from parlour.retrieval.common_words import COURTESIES
from parlour.storage.search.words import words

MAX_CHARACTERS = 100
IGNORED = re.compile(r":\w+:|for (the|your) help", re.IGNORECASE)  # a server's emoji, and what thanks are for
REACTIONS = frozenset(
    words("""
        thankyou tysm cheers np welcome awesome perfect yes yep yeah sure haha lmao wow morning night solved
        super perfekt dank morgen genial perfecto vale buenos buenas
        ありがとうございます ありがとうございました どうも おはよう おはようございます こんばんは 了解 了解です
    """)
)
FILLERS = frozenset(
    words("""
        a all again everyone folks good got guys helped it lot many much now so that there very worked
        works you vielen schön sehr guten euch dir muchas muchísimas días tardes noches todos
    """)
)


def is_small_talk(question: Question) -> bool:
    """One word that is not listed makes it a question, since ignoring one is worse than answering thanks."""
    text = question.text
    if question.uploads or len(text) > MAX_CHARACTERS or "?" in text or "？" in text:
        return False
    if not all(extra.startswith("[Sticker: ") for extra in question.extras):
        return False
    said = {word for word in words(IGNORED.sub(" ", text)) if word[0].isalpha()}
    if not said:
        return not question.pictures and not re.search(r"\d\d", text)  # "+1" is a reaction, and "404" a question
    courteous = said & (COURTESIES | REACTIONS) - {"please", "bitte"}
    return bool(courteous) and said <= courteous | FILLERS
