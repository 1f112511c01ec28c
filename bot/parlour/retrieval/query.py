"""What a search looks for, and whether a passage has enough of it."""

import operator
import re
import string
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

from parlour.retrieval.common_words import COMMON, COMMON_CHARACTERS, COURTESIES, REFERRING
from parlour.storage.db.sql import storable
from parlour.storage.search import fulltext
from parlour.storage.search.fulltext import SHORT_STEM
from parlour.storage.search.words import is_unspaced

MAX_CHARACTERS = 1000
PASTED_CHARACTERS = 200  # of each code block in a longer question
EARLIER_QUESTION_WEIGHT = 0.3
EARLIER_ANSWER_WEIGHT = 0.15
COMMON_WORD_WEIGHT = 0.5
MAX_ENDING = 2  # letters in which two forms of a word may differ

_PASTED = re.compile(r"```.*?```", re.DOTALL)
_SHORT_WORD = re.compile(r"(?P<base>[a-z]{1,2}?(?P<last>[a-z]))(?:s|(?P=last)(?:ing|ed))?")


class Query:
    """A question, with the exchange before it if there was one."""

    def __init__(self, question: str, earlier_question: str = "", earlier_answer: str = "") -> None:
        self.question = _gist(question)
        self.earlier_question = _shortened(earlier_question)
        self.earlier_answer = _shortened(earlier_answer)

    @cached_property
    def _words(self) -> list[str]:
        return fulltext.searchable_words(self.question)

    @property
    def is_empty(self) -> bool:
        """Whether it asks nothing, like "?" or "Thank you!"."""
        said = set(self._words)
        return not said or (bool(said & COURTESIES) and said <= COURTESIES | {"you", "so", "very", "much"})

    @cached_property
    def is_follow_up(self) -> bool:
        """Whether it may need the exchange before it. Otherwise it stands alone, and may have changed the subject."""
        if not (self.earlier_question or self.earlier_answer):
            return False
        points_back = not REFERRING.isdisjoint(self._words)
        # In scripts without spaces, neither of the other signs can be seen.
        return points_back or len(_telling(self._words)) < 2 or any(map(is_unspaced, self._words))

    @cached_property
    def weights(self) -> dict[str, float]:
        """How much each term counts. Those of the question come first."""
        weights: dict[str, float] = {}
        parts = (
            (self._words, 1.0),
            (_telling(fulltext.searchable_words(self.earlier_question)), EARLIER_QUESTION_WEIGHT),
            (_telling(fulltext.searchable_words(self.earlier_answer)), EARLIER_ANSWER_WEIGHT),
        )
        for found, weight in parts:
            part = {}
            for word in found:
                for term in (*fulltext.terms_of(word), *_short_forms(word)):
                    part[term] = weight * COMMON_WORD_WEIGHT if word in COMMON else weight
            for term, value in part.items():
                weights[term] = weights.get(term, 0) + value
        return weights

    @cached_property
    def topics(self) -> list[list[str]]:
        """Lists of keys that say what is asked about. A passage fits if it has enough keys of one list."""
        own = _keys(_telling(self._words))
        if not self.is_follow_up:
            return [own or _keys(self._words)]
        earlier = (self.earlier_question, self.earlier_answer)
        return [own, *(_keys(_telling(fulltext.searchable_words(text))) for text in earlier)]


def held_keys(keys: Sequence[str], passage_words: Sequence[str], passage_terms: Container[str]) -> Iterator[str]:
    """The keys that a passage has. Sharing four letters, as "company" and "computer" do, is not enough."""
    for key in keys:
        is_there = any(form in passage_terms for form in (key, *_short_forms(key)))
        if is_there or (key[:SHORT_STEM] in passage_terms and any(_are_forms(key, word) for word in passage_words)):
            yield key


def is_piece(key: str) -> bool:
    return fulltext.is_syllabic(key) or fulltext.is_cut_in_threes(key)


def _are_forms(one: str, other: str) -> bool:
    stem = max(SHORT_STEM, min(len(one), len(other)) - MAX_ENDING)
    return one[:stem] == other[:stem]


def _shortened(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS].rstrip(string.ascii_letters)  # half a word would be another word
    return storable(text).strip()


def _gist(question: str) -> str:
    """A pasted log has its error at one end, and what is asked about it often comes after."""
    if len(question) > MAX_CHARACTERS:
        question = _PASTED.sub(lambda block: _ends_of(block[0], PASTED_CHARACTERS), question)
    return _shortened(_ends_of(question, MAX_CHARACTERS))


def _ends_of(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    start = text[: characters // 2].rstrip(string.ascii_letters)
    end = text[1 - characters // 2 :].lstrip(string.ascii_letters)
    return f"{start}\n{end}"


def _short_forms(word: str) -> list[str]:
    """The terms of a short English word's other forms. "Log", "logs" and "logging" share no four letters."""
    short = _SHORT_WORD.fullmatch(word)
    if word in COMMON or not short:
        return []
    base = short["base"]
    forms = [base, f"{base}s"]
    if len(base) == SHORT_STEM - 1 and base[1] in "aeiou" and base[2] in "bdgmnpt":
        forms.append(base + base[-1])
    return [form for form in forms if form != word[:SHORT_STEM] and form not in COMMON]


def _telling(found: Sequence[str]) -> list[str]:
    """Without the common words."""
    telling = []
    for word in found:
        if fulltext.is_syllabic(word):
            telling += COMMON_CHARACTERS.sub(" ", word).split()
        elif word not in COMMON:
            telling.append(word)
    return telling


def _keys(found: Sequence[str]) -> list[str]:
    """The words, or their pieces in a script where the index holds only pieces."""
    keys: list[str] = []
    for word in found:
        if fulltext.is_syllabic(word):
            keys += list(map(operator.add, word, word[1:])) or [word]
        elif fulltext.is_cut_in_threes(word):
            keys += fulltext.terms_of(word)
        else:
            keys.append(word)
    return list(dict.fromkeys(keys))
