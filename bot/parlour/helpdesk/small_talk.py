"""Tells thanks, greetings, reactions and preambles from questions."""

import re

from parlour.conversations.question import Question
from parlour.retrieval.common_words import COURTESIES
from parlour.storage.search.words import fold, words

MAX_CHARACTERS = 100
QUESTION_MARK = re.compile("[?\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}]")
IGNORED = re.compile(r":\w+:|for (the|your) help|in advance", re.IGNORECASE)  # emoji, and what goes with thanks
# These patterns are matched against folded text, which has no accents.
PREAMBLES = re.compile(
    r"\b(?:(?:i )?(?:have |got )?(?:a |one )?(?:quick |small |short )?question"
    r"|(?:can|may) i ask (?:a question|something)"
    r"|(?:is )?(?:any|some) ?(?:one|body)(?: here| there| around| online)?"
    r"|(?:ich )?(?:habe? )?(?:mal )?(?:eine )?(?:kurze )?frage|(?:ist )?jemand (?:da|hier)"
    r"|(?:tengo )?una (?:pregunta|duda)(?: rapida)?|(?:hay )?alguien(?: aqui| ahi)?"
    r"|hi|hello|hey|hallo|hola)\b"
    r"|質問です|質問があります|誰かいますか|すみません"
)
RETRACTIONS = re.compile(
    r"\b(?:nvm|never ?mind|(?:i )?(?:fixed it|solved it|found it|figured it out|got it working)"
    r"|(?:hat sich )?erledigt|olvidalo|ya (?:esta|funciona|lo arregle))\b"
    r"|(?:自己)?解決しました"
)
REACTIONS = frozenset(
    words("""
        thankyou tysm cheers np welcome awesome perfect yes yep yeah sure haha lmao wow solved fixed works worked
        morning afternoon evening night appreciate appreciated
        super perfekt dank morgen abend genial perfecto vale buenos buenas
        ありがとうございます ありがとうございました どうも おはよう おはようございます こんばんは 了解 了解です
    """)
)
AUDIENCE = frozenset(words("all everyone folks guys there todos"))
FILLERS = AUDIENCE | frozenset(
    words("""
        a again bot good got helped it lot many much now s so that ton very working
        you vielen schön sehr guten euch dir muchas muchísimas días tardes noches
    """)
)


def is_small_talk(question: Question) -> bool:
    """One word that is not listed makes it a question, since ignoring one is worse than answering thanks."""
    text = question.text
    if question.uploads or len(text) > MAX_CHARACTERS:
        return False
    if not all(extra.startswith("[Sticker: ") for extra in question.extras):
        return False
    rest, preambles = PREAMBLES.subn(" ", fold(IGNORED.sub(" ", text)))
    if QUESTION_MARK.search(text) and _words_in(rest) - AUDIENCE:
        return False  # "it works" is a reaction, and "it works?" a question
    rest, retractions = RETRACTIONS.subn(" ", rest)
    said = _words_in(rest)
    if not said:
        return not question.pictures and not re.search(r"\d\d", text)  # "+1" is a reaction, and "404" a question
    courteous = said & (COURTESIES | REACTIONS) - {"please", "bitte"}
    return bool(courteous or preambles or retractions) and said <= courteous | FILLERS


def _words_in(text: str) -> set[str]:
    return {word for word in words(text) if word[0].isalpha()}
