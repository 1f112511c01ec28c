import pytest

from parlour.discord.markdown import clip, close_spoiler, split
from tests.markdown.reading import seen, width

TABLE = "| Name | Age |\n|:--|--:|\n| Ada | 36 |\n| Alan | 41 |"


@pytest.mark.parametrize("final", [True, False])
def test_blank_text_gives_no_message(final):
    assert split("", final=final) == split(" \n\t\u3000", final=final) == []


@pytest.mark.parametrize(("length", "lengths"), [(2000, [2000]), (2001, [2000, 1]), (5000, [2000, 2000, 1000])])
def test_text_without_spaces_fills_each_message(length, lengths):
    assert [len(message) for message in split("x" * length)] == lengths


def test_an_emoji_counts_twice():
    assert split("😀" * 1001) == ["😀" * 1000, "😀"]


def test_one_long_line_keeps_streaming():
    assert split("word " * 900 + "END", final=False)[-1].endswith("word END")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a" * 55 + "\n\nbb\ncc dd " + "e" * 60, "a" * 55),
        ("a" * 55 + "\ncc dd " + "e" * 60, "a" * 55),
        ("a" * 55 + " cc dd " + "e" * 60, "a" * 55 + " cc dd"),
        ("字" * 70 + "。" + "字" * 70, "字" * 70 + "。"),
    ],
)
def test_a_message_ends_at_the_best_break(text, first):
    assert split(text, 100)[0] == first


@pytest.mark.parametrize(
    "whole",
    [
        *["👨‍👩‍👧‍👦", "🇫🇷", "👍🏽", "e\u0301", "1️⃣", "क्षि", "\\*"],
        *["<@123456789012345678>", "<:wave:123456>", "</new agent:1234>", "https://example.org/a_b", "`two words`"],
        "[the whole story](https://example.org/a)",
    ],
)
def test_what_belongs_together_is_not_broken(whole):
    for padding in range(55, 101):
        assert any(whole in message for message in split("." * padding + whole + " " + "." * 50, 100))


def test_a_row_of_flags_breaks_between_flags():
    assert all(set(message.split("🇫🇷")) == {""} for message in split("🇫🇷" * 100, 102))


def test_a_long_code_block_is_closed_and_reopened_in_every_edit():
    code = "".join(f"    value_{n} = compute({n}) ** 2\n" + "\n" * (n % 7 == 0) for n in range(1, 251))
    text = f"```python\n{code}```"
    for end in range(20, len(text), 37):
        for message in split(text[:end], final=False):
            assert message.startswith("```python\n") and message.endswith("\n```") and len(message) <= 2000
    assert "".join(message.removeprefix("```python\n").removesuffix("```") for message in split(text)) == code


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("```py\nx = 1", "```py\nx = 1\n```"),
        ("Try: ```py\nx = 1```\nDone", "Try: ```py\nx = 1\n```\nDone"),
        ("```\nx\n``` Done", "```\nx\n```\nDone"),
        ("~~~sh\nls\n~~~", "```sh\nls\n```"),
        ("````md\n```py\n```\n````", "```md\n`\u200b`\u200b`py\n`\u200b`\u200b`\n```"),
        ("```py\ndef f():\n    ```\n```", "```py\ndef f():\n    `\u200b`\u200b`\n```"),
        ("Type ``` to start.", "Type \\`\\`\\` to start."),
        ("Run ```ls``` now", "Run ```ls``` now"),
        ("Done\n```", "Done"),
        ("#### Deep\r\n###### Deeper\n## Kept", "### Deep\n### Deeper\n## Kept"),
    ],
)
def test_blocks_are_written_as_discord_draws_them(text, shown):
    assert split(text) == [shown]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("so **bol", "so **bol**"),
        ("so **bold*", "so **bold**"),
        ("so ***both", "so ***both***"),
        ("这是**重点", "这是**重点**"),
        ("run `ls -l", "run `ls -l`"),
        ("it was ||the butl", "it was ||the butl||"),
        ("it was || the butl", "it was || the butl||"),
        ("||one\n\ntwo", "||one\n\ntwo||"),
        ("~~a __b", "~~a __b__~~"),
        ("Look:\n```pyt", "Look:"),
        ("Look:\n| Name | Age |\n|--", "Look:"),
        ("| A | B |\n|-|-|\n| 1 | 2 |\n| 3 | ||secr", "- **A:** 1 · **B:** 2"),
    ],
)
def test_an_edit_shows_no_raw_markers(text, shown):
    assert split(text, final=False) == [shown]


@pytest.mark.parametrize("final", [True, False])
@pytest.mark.parametrize(
    "text",
    ["2 * 3", "2*3 and 2**10", "snake_case", "* item\n* other", "a \\*b", "https://a.example/_b", "f(**kw)\n\nNext"],
)
def test_characters_that_only_look_like_markers_are_left_alone(text, final):
    assert split(text, final=final) == [text]


@pytest.mark.parametrize("marker", ["**", "*", "||", "`", "~~", "_"])
def test_a_marker_that_the_model_left_unmatched_stays_so(marker):
    text = f"see {marker}this" + " word" * 900
    assert " ".join(split(text)) == text


@pytest.mark.parametrize("marker", ["**", "*", "||", "`", "~~", "__"])
def test_a_span_longer_than_a_message_is_closed_and_reopened(marker):
    messages = split(marker + "word " * 900 + "end" + marker)
    assert len(messages) == 3
    assert seen(messages) == seen([marker + "word" * 900 + "end" + marker])


@pytest.mark.parametrize("final", [True, False])
@pytest.mark.parametrize(
    ("language", "inside"),
    [
        ("markdown", "# App\n\n```bash\npip install app\n```\n\n```python\nimport app\n```\n\n## Licence\nMIT"),
        ("md", "Run:\n```\nmake\n```\n\n```\nmake test\n```"),
        ("md", "A gap before the end\n"),
        ("", "# App\n```sh\nls\n```"),
        ("py", 'PROMPT = """\n```json\n{}\n```\n"""'),
    ],
)
def test_a_block_with_blocks_inside_stays_one_block(language, inside, final):
    disarmed = inside.replace("```", "`\u200b`\u200b`")
    shown = split(f"```{language}\n{inside}\n```\n\nDone.", final=final)
    assert shown == [f"```{language}\n{disarmed}\n```\n\nDone."]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("End: ||Ned dies and ", "End: ||Ned dies and||"),
        ("End: ||Ned dies|", "End: ||Ned dies||"),
        ("End: ||", "End:"),
        ("||Try\n```py\nx = 1", "||Try\n```py\nx = 1\n```\n||"),
        ("| A | B |\n|-|-|\n| 3 | ||secr", "- **A:** 3 · **B:** ||secr||"),
        ("||Done|| and `a || b` or", "||Done|| and `a || b` or"),
        ("```js\na || b", "```js\na || b\n```"),
    ],
)
def test_a_spoiler_that_is_cut_short_is_closed(text, shown):
    assert split(close_spoiler(text)) == [shown]


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_an_item_stays_in_one_message_with_its_children(gap):
    items = [gap.join([f"{number}. Topic", *["   - a detail"] * 4]) for number in range(1, 4)]
    assert split(gap.join(items), 100) == items


def test_a_message_that_begins_inside_an_item_keeps_the_levels():
    _first, *others = split("7. Topic\n   - part\n" + "     - a detail\n" * 30, 120)
    assert all(message.startswith("7. …\n   - …\n     - a detail") for message in others)
    assert split("  - a\n  - b\n- c") == ["…\n  - a\n  - b\n- c"]


def test_a_table_becomes_a_list_unless_it_is_in_a_fence():
    listed = "- **Name:** Ada · **Age:** 36\n- **Name:** Alan · **Age:** 41"
    assert split(f"{TABLE}\n\n```\n{TABLE}\n#### x\n```") == [f"{listed}\n\n```\n{TABLE}\n#### x\n```"]


@pytest.mark.parametrize(
    ("table", "shown"),
    [
        ("a | b | c | d\n-|-|-|-\n1 | 2 | | 4", "- **a:** 1\n  - **b:** 2\n  - **c:** –\n  - **d:** 4"),
        ("| | **b** |\n|-|-|\n| x | `p \\| q` | extra |", "- x · **b:** `p | q` · extra"),
        ("| a | b |\n|-|-|\n| ||hidden|| | one<br>two |", "- **a:** ||hidden|| · **b:** one two"),
        ("| a | b |\n|-|-|", "**a** · **b**"),
        (f"| {'n' * 70} |\n|-|\n| 1 |", f"**{'n' * 70}**\n- **{'n' * 60}…:** 1"),
        ("this | that\n---", "this | that\n---"),
    ],
)
def test_unusual_tables_lose_nothing(table, shown):
    assert split(table) == [shown]


@pytest.mark.parametrize(
    "unit", ["*a ", "`", "` `` ", "[", "<@", "|", "a|b\n-|-\n", "```\n", "\u0301", " ", "||~~", "🇫"]
)
def test_a_model_stuck_in_a_loop_still_fits(unit):
    messages = split("x" + unit * (50_000 // len(unit)) + "x")
    assert messages and all(message.strip() and width(message) <= 2000 for message in messages)


def test_a_limit_too_small_for_markers_is_refused():
    with pytest.raises(ValueError, match="at least 80"):
        split("text", 10)


@pytest.mark.parametrize(
    ("text", "length", "shown"),
    [("a\n b", 3, "a b"), ("one two three", 9, "one two…"), ("😀😀😀", 4, "😀…"), ("ab", 1, "…"), ("ab", 0, "")],
)
def test_clip_gives_one_line_within_the_length(text, length, shown):
    assert clip(text, length) == shown
