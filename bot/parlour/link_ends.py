"""Tells where a bare address ends, when no space follows it.

Japanese, Korean and Chinese run on after a link, but addresses hold those scripts too: compare /news/123を要約して with
/wiki/JR東日本. So only what is surely text is cut off. The rest is settled by the site, which knows which page it has.
"""

import re

END_OF_SENTENCE = ".,;:!?'’*~…"
OPENING = "([{"
CLOSING = ")]}"
MAX_PARTICLES = 2  # each costs a request

SCRIPTS = "\u0e00-\u0eff\u3001-\u9fff\uac00-\ud7a3\uff01-\uffef"  # Thai, Lao, kana, Chinese, Korean and wide forms
EMOJI = "\u203c\u2049\u2190-\u2bff\ufe0f\U0001f000-\U0001faff"
UNSPACED = f"[{SCRIPTS}{EMOJI}]"
KOREAN_PARTICLE = "(?:에서|으로|[을를은는이가에의도로와과랑좀])"
LAST = r"(?![^/]*/|.*\.[a-z]{2,5}$)"  # no more of an address follows

OPEN_EMPHASIS = re.compile(r"(?<![A-Za-z0-9_*~/.])(_{1,3}|\*{1,3}|~~)(?:[^\s_*~][^_*~\n]*)?\Z")
PAGE_SUFFIXES = ("htm", "html", "php", "pdf", "png", "jpg", "jpeg", "gif", "webp")
# Each of these matches up to the end of an address.
SURE_ENDS = (
    re.compile(rf"^\w+://[^/?#]*\.[a-z0-9]+(?::\d+)?(?={UNSPACED}[^.]*\.*$)", re.IGNORECASE),  # a host alone
    re.compile(rf"^(?=[!-~]*%[89A-Fa-f])[!-~]*[\w).](?={UNSPACED})", re.ASCII),  # a browser would escape it too
    re.compile(rf"\.(?:{'|'.join(PAGE_SUFFIXES)})(?={UNSPACED})"),
    re.compile(rf"[?&](?:[a-z_]*id|v|p)=[\w-]+(?={UNSPACED})", re.ASCII),
    re.compile(r"/(?=を)"),  # no word begins with it
    re.compile(rf"[A-Za-z0-9)](?=[{EMOJI}]+(?![!-~{EMOJI}]))"),
)
NUMBER_AS_OBJECT = re.compile(rf"[/=#-]\d+(?=を|について|って|と$|[을를]){LAST}")
TITLE_PATH = re.compile(r"/(?:wiki|w|item)/")
SCRIPT_START = re.compile(rf"(?<=[!-~]){UNSPACED}")
PARTICLE = re.compile(rf"(?<={UNSPACED})(?:について|って|[をはがのでと]|{KOREAN_PARTICLE}$|(?<![{EMOJI}])[{EMOJI}])")


def within_brackets(written: str) -> str:
    """A bracket belongs to the address only as one of a pair, as in Wikipedia's /wiki/Mercury_(planet)."""
    depth = 0
    for index, character in enumerate(written):
        if character in OPENING:
            depth += 1
        elif character in CLOSING:
            depth -= 1
        if depth < 0:
            return written[:index]
    return written


def without_what_follows(written: str, lead: str) -> str:
    """`lead` is the text before the link."""
    link = _without_emphasis(written, lead)
    if not link.isascii():
        link = link[: min(_sure_ends(link), default=len(link))]
    return link.rstrip(END_OF_SENTENCE)


def shorter_links(link: str) -> list[str]:
    """What else its writer may have meant, the longest first."""
    page = link.partition("#")[0]
    shorter = [page.rstrip("_")]
    if not page.isascii():
        last_part = page.rfind("/")
        ends = [found.start() for found in PARTICLE.finditer(page, last_part)][-MAX_PARTICLES:]
        if script := SCRIPT_START.search(page, last_part):
            ends.append(script.start())
        shorter += [page[:end].rstrip(END_OF_SENTENCE) for end in sorted(ends, reverse=True)]
    return [each for each in dict.fromkeys(shorter) if each != page and _may_be_meant(each)]


def _may_be_meant(shorter: str) -> bool:
    """An article that is missing must not become the wiki's front page."""
    return not (shorter.endswith("//") or (shorter.endswith("/") and TITLE_PATH.search(shorter)))


def _without_emphasis(link: str, lead: str) -> str:
    """Marks close emphasis only if the text has opened it, so that #object.__init__ stays whole."""
    opened = OPEN_EMPHASIS.search(lead)
    if not opened:
        return link
    before, mark, after = link.rpartition(opened[1])
    goes_on = re.match(r"[A-Za-z0-9/]|\.\w", after, re.ASCII)
    return before if mark and not goes_on else link


def _sure_ends(link: str) -> list[int]:
    patterns = list(SURE_ENDS)
    if not TITLE_PATH.search(link):
        patterns.append(NUMBER_AS_OBJECT)
    return [found.end() for pattern in patterns if (found := pattern.search(link))]
