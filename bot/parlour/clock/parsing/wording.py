"""Rewrites everyday wording into the plain forms that the other modules read."""

import re
import unicodedata

KANJI_DIGITS = "〇一二三四五六七八九"
ENGLISH_HOURS = "one two three four five six seven eight nine ten eleven twelve"
GERMAN_NUMBERS = "eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf"
SPANISH_NUMBERS = "uno dos tres cuatro cinco seis siete ocho nueve diez once doce"

_NUMBERS = {
    word: number
    for words in (ENGLISH_HOURS, GERMAN_NUMBERS, SPANISH_NUMBERS)
    for number, word in enumerate(words.split(), 1)
} | {"fünfzehn": 15, "zwanzig": 20, "dreissig": 30, "vierzig": 40, "quince": 15, "veinte": 20, "treinta": 30}
# The library reads "twenty five" whole, so its second word must stay a word.
_NUMBER = re.compile(rf"(?<!ty[ -])\b({'|'.join(_NUMBERS)})\b(?! a )")

_REWRITES = {
    # English
    r"\b([ap])\.m\b\.?": r"\1m",
    r"\bonce a\b": "every",
    r"\b(?:a |an |1 )?(?:hour and a half|and a half hours)|\b1 1/2 hours": " 90 minutes",
    r"\b(\d+) +90 minutes": r"\1.5 hours",
    r"\b(?:a )?half (?:an )?hour": "30 minutes",
    r"\b(?:a )?quarter (?:of an )?hour": "15 minutes",
    r"^in (\d+)h([0-5]\d)$": r"in \1h \2m",
    r"^([0-6])h([0-5]\d)$": r"\1h \2m",
    r"\ba couple(?: of)?\b": "2",
    r"\ba fortnight": "2 weeks",
    r"\b(?:tmrw?|tmw|tomorow|tommorr?ow)\b": "tomorrow",
    r"\bthurs?\b": "thursday",
    r"\bweds\b": "wednesday",
    r"\btonight\b": "today night",
    r"\bthis (morning|afternoon|evening)": r"today \1",
    r"\bmon(?:day)? ?(?:-|–|to|through) ?fri(?:day)?\b": "weekdays",
    # German
    r"\b(?:von )?mo(?:ntags?)? ?(?:-|–|bis) ?fr(?:eitags?)?\b": "werktags",
    r"\b(\d+) uhr (\d\d)\b(?!\.)": r"\1:\2 uhr",
    r"\b(?:anderthalb|eineinhalb) stunden": "90 minuten",
    r"\b(?:einer? )?halben? stunde": "30 minuten",
    r"\b(?:einer? )?dreiviertel ?stunde": "45 minuten",
    r"\b(?:einer? )?viertel ?stunde": "15 minuten",
    r"\bein uhr": "1 uhr",
    r"\bsonnabend": "samstag",
    r"\b(heute|jeden|am|\w+tag|mittwoch) morgen\b": r"\1 morgens",
    r"(?<=tag|och)morgen\b": " morgens",
    r"(?<=tag|och)(früh|vormittag|mittag|nachmittag|abend|nacht)": r" \1",
    # Spanish
    r"\b(?:de )?lunes a viernes": "entre semana",
    r"\b(?:una |1 )?hora y media": "90 minutos",
    r"\b(\d+) horas y media": r"\1.5 horas",
    r"\bmedia hora": "30 minutos",
    r"\b(?:un )?cuarto de hora": "15 minutos",
    r"\ba la una\b": "a las 1",
    r"\bpasado ma[ñn]ana": "day after tomorrow",  # the library has no Spanish for it
    r"\besta (ma[ñn]ana|tarde|noche)": r"hoy por la \1",
    r"\b(?:cada|todas las) (ma[ñn]ana|tarde|noche)s?": r"cada día por la \1",
    r"\bla semana que viene": "la próxima semana",
    # Japanese
    r"あした|あす": "明日",
    r"あさって": "明後日",
    r"きょう|本日": "今日",
    r"今朝": "今日 朝",
    r"今夜|今晩": "今日 夜",
    r"毎(朝|晩)": r"毎日 \1",
    r"曜日?": "曜日 ",
    r"[ヶケカヵ]月": "か月",
    r"再来週": "2週間後",
    r"(分|時間)おき": r"\1毎",
    r"時間半": "時間30分",
    r"^あと(.+?)で?$": r"\1後",
    r"(\d{4})年(\d+)月(\d+)日": r" \3.\2.\1 ",
    r"(\d+)月(\d+)日": r" \2.\1. ",
    r"(?<!\d)(\d+)日(?![後間ご毎お])": r" \1. ",
    r"[のにはと、。・]": " ",
}


def plain_wording(typed: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", typed).casefold().split())
    text = _NUMBER.sub(lambda match: str(_NUMBERS[match[0]]), text)
    text = re.sub(f"[{KANJI_DIGITS}十]+", _kanji_number, text)
    text = text.replace("ごと", "毎")
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    return tidy(text.rstrip("!?"))


def tidy(text: str) -> str:
    return " ".join(text.split()).strip(", ")


def cut(text: str, match: re.Match[str]) -> str:
    """The text without what matched."""
    return tidy(f"{text[: match.start()]} {text[match.end() :]}")


def _kanji_number(match: re.Match[str]) -> str:
    digits = match[0].translate(str.maketrans(KANJI_DIGITS, "0123456789"))
    if digits.count("十") != 1:
        return digits
    tens, ones = digits.split("十")
    return str(int(tens or 1) * 10 + int(ones or 0))
