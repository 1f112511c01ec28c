"""Cuts text in any script into words. Done here, so that both databases find the same things."""

import re
import unicodedata

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Chinese and emoji put no space between words, and Korean puts none
# before a particle.
_UNSPACED = (
    "\u0e01-\u0edf\u0f40-\u0fbc\u1000-\u1049\u1780-\u17d3\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\U00020000-\U000323af\u2600-\u27bf\U0001f300-\U0001faff"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` leaves out their vowel signs
_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(f"[{_UNSPACED}]+|(?:[^\\W{_UNSPACED}]|[{_INDIC}])+")
_ASCII_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte > 127 else 32 for byte in range(256))
# Accents, Hebrew and Arabic vowel marks, and characters that take no room.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670\xad\u200c-\u200f\u2060\ufe0f]")


def fold(text: str) -> str:
    """Without the differences of case, accent and width."""
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).replace("ı", "i")


def words(text: str) -> list[str]:
    """Folded, and in order. A run of unspaced script counts as one word."""
    found: list[str] = []
    # Most words need only this split of the bytes. The pattern costs ten times as much.
    for piece in fold(text).encode(errors="replace").translate(_ASCII_SEPARATORS).decode().split():
        if piece.isascii():
            found.append(piece)
        else:
            found += _WORD.findall(piece)
    return found


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _RUN.match(word) is not None
