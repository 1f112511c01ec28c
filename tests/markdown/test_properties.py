from hypothesis import example, given
from hypothesis import strategies as st

from parlour.discord.markdown import split
from tests.markdown.reading import seen, width

FRAGMENTS = [
    *["*", "**", "***", "_", "__", "~~", "||", "`", "``", "```", "````", "~~~", "\\", "|", " | ", "[", "](", ")", "<@"],
    *[
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        " ",
        "> ",
        "- ",
        "#### ",
        "\n```py\n",
        "\n```md\n",
        "\n  - ",
        "\n```\n",
        "\n| a | b |\n|-|-|\n",
        "\n-|-\n",
    ],
    *["word", "some more words ", "x" * 45, "https://a.example/", "字。", "😀", "🇫🇷", "\u200d", "\ud83d", "7"],
]
noise = st.lists(st.sampled_from(FRAGMENTS), min_size=20, max_size=70).map("".join)
limits = st.integers(80, 140)

word = st.sampled_from(["a", "word", "longer", "snake_case", "字字", "😀", "z" * 30])
words = st.lists(word, min_size=1, max_size=25).map(" ".join)


def wrapped(markers, inner):
    return st.builds(lambda marker, text: marker + text + marker, st.sampled_from(markers), inner)


def sentences(phrase):
    return st.lists(phrase, min_size=1, max_size=3).map(" and ".join)


phrase = words | wrapped(["**", "*", "__", "~~", "`", "``"], words)
line = sentences(phrase | wrapped(["||"], sentences(phrase)))
code_line = st.builds(str.__add__, st.sampled_from(["", "    ", "# ", "** ", "| "]), words)
fence = st.lists(code_line, min_size=1, max_size=5).map(lambda lines: "\n".join(["```py", *lines, "```"]))
block = line | fence | line.map("- ".__add__) | wrapped(["||"], st.builds("{}\n\n{}".format, words, words))
documents = st.builds(str.join, st.sampled_from(["\n", "\n\n"]), st.lists(block, min_size=1, max_size=4))


@given(noise | st.text(), limits, st.booleans())
def test_every_message_fits_and_is_not_blank(text, limit, final):
    assert all(message.strip() and width(message) <= limit for message in split(text, limit, final=final))


@given(noise, limits)
def test_no_text_is_lost(text, limit):
    assert "".join(split(text, limit)).count("😀") == text.count("😀")


@given(noise | documents, limits)
@example("x" * 200 + "```py\ncode", 80)
def test_finished_messages_never_change(text, limit):
    finished = []
    for end in range(len(text) + 1):
        messages = split(text[:end], limit, final=False)
        assert messages[: len(finished)] == finished
        finished = max(finished, messages[:-1], key=len)
    assert split(text, limit)[: len(finished)] == finished


@given(documents, limits)
def test_the_messages_read_as_the_whole_text_would(text, limit):
    assert seen(split(text, limit)) == seen([text])


@given(documents, limits, st.integers(0, 10))
def test_every_edit_shows_a_beginning_of_the_answer_in_its_final_styles(text, limit, offset):
    whole = seen([text])
    for end in range(offset, len(text), 11):
        shown = seen(split(text[:end], limit, final=False))
        assert shown == whole[: len(shown)]
