import pytest

from parlour.documents.html import read_html

STORY = "".join(f"<p>Sentence {number} tells how the ferry crossed the sound in winter.</p>" for number in range(12))
LINKS = "".join(f'<li><a href="/{number}">MENU {number}</a></li>' for number in range(5))


def read(body):
    return read_html(f"<html><head><title>Ferry</title></head><body>{body}</body></html>", "https://a.example/")


@pytest.mark.parametrize(
    "body",
    [
        f"<div><ul>{LINKS}</ul></div><div><div>{STORY}</div></div><div>MENU Copyright</div>",
        f"<table><tr><td><ul>{LINKS}</ul></td><td>{STORY}</td></tr></table>",
        f"<header>MENU</header><main>{STORY}<ul>{LINKS}</ul></main><aside>MENU</aside>",
    ],
    ids=["unmarked", "laid out as a table", "marked"],
)
def test_only_the_main_text_is_kept_under_its_title(body):
    text = read(body)
    assert text.startswith("# Ferry\n\nSentence 0") and text.endswith("in winter.")
    assert "MENU" not in text


def test_code_and_tables_keep_their_layout():
    text = read(f"<main>{STORY}<pre>if late:\n    wait()</pre><table><tr><th>Day<tr><td>Monday</table></main>")
    assert "if late:\n    wait()" in text and "| Day |" in text


def test_a_page_that_is_only_links_keeps_them():
    assert "[MENU 4](https://a.example/4)" in read(f"<ul>{LINKS}</ul>")
