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


APT = "<pre>apt install foo</pre>"
WINGET = "<pre>winget install foo</pre>"
TABS = {
    "Docusaurus": f"""<div><ul role="tablist"><li role="tab">Linux</li><li role="tab">Windows</li></ul>
        <div><div role="tabpanel">{APT}</div><div role="tabpanel" hidden="">{WINGET}</div></div></div>""",
    "sphinx-tabs": f"""<div><div role="tablist"><button role="tab" id="w">Windows</button>
        <button role="tab" id="l">Linux</button></div><div role="tabpanel" aria-labelledby="l">{APT}</div>
        <div role="tabpanel" aria-labelledby="w" hidden="true">{WINGET}</div></div>""",
    "Bootstrap": f"""<nav><a data-toggle="tab" href="#l">Linux</a><a data-toggle="tab" href="#w">Windows</a></nav>
        <div><div id="l">{APT}</div><div id="w" style="display: none">{WINGET}</div></div>""",
    "MkDocs": f"""<div><div class="tabbed-labels"><label>Linux</label><label>Windows</label></div>
        <div class="tabbed-content"><div>{APT}</div><div>{WINGET}</div></div></div>""",
}


@pytest.mark.parametrize("story", ["", STORY, f"<div>{STORY * 9}</div>"], ids=["alone", "in a story", "beside one"])
@pytest.mark.parametrize("kind", TABS)
def test_each_tab_is_kept_under_its_label(kind, story):
    text = read(f"<main>{story}{TABS[kind]}</main>")
    places = [text.index(words) for words in ("Tab: Linux", "apt install", "Tab: Windows", "winget install")]
    assert places == sorted(places) and text.count("Windows") == 1


def test_tabs_inside_a_tab_keep_their_own_labels():
    tabs = '<ul role="tablist"><li role="tab">Stable</li><li role="tab">Nightly</li></ul>'
    text = read(f'{tabs}<div role="tabpanel">{TABS["Docusaurus"]}</div><div role="tabpanel" hidden>Build it.</div>')
    assert "**Tab: Nightly**\n\nBuild it." in text and "Tab: Windows" in text


@pytest.mark.parametrize(
    "question",
    [
        '<h2><button class="accordion-button">To Norway?</button></h2><div class="collapse">No, sorry.</div>',
        '<h3><button aria-controls="a"><span>To Norway?</span></button></h3><div id="a" hidden>No, sorry.</div>',
        '<button aria-controls="a"><h3>To Norway?</h3></button><div id="a" style="display:none">No, sorry.</div>',
        '<dl><dt><button aria-controls="a">To Norway?</button></dt><dd id="a" hidden>No, sorry.</dd></dl>',
    ],
)
def test_an_accordion_keeps_its_questions_and_answers(question):
    text = read(f"<main>{STORY}{question}</main>")
    assert text.index("To Norway?") < text.index("No, sorry.")


@pytest.mark.parametrize(
    "hidden",
    [
        "<div hidden>SECRET</div>",
        '<div role="tabpanel" hidden>SECRET</div>',
        '<b role="tab" aria-controls="a" hidden>A</b><div id="a" role="tabpanel" hidden>SECRET</div>',
        '<b role="tab" aria-controls="a">A<i hidden>SECRET</i></b><div id="a" hidden><p hidden>SECRET</p></div>',
        f"<div hidden>{TABS['Docusaurus'].replace('foo', 'SECRET')}</div>",
        "<h2>Fares <button>SECRET Copy link</button></h2>",
    ],
)
def test_what_no_click_would_show_is_left_out(hidden):
    assert "SECRET" not in read(f"<main>{STORY}{hidden}</main>")
