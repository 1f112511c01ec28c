from hypothesis import given, settings
from hypothesis import strategies as st

from parlour.documents import Page
from parlour.documents.excerpts import excerpt_of, fair_shares, skim


@settings(max_examples=50, derandomize=True)
@given(st.text("aé北😀\n", min_size=1), st.integers(1, 5))
def test_the_parts_of_a_file_add_up_to_its_text(text, size):
    pages = [Page(None, text)]
    starts = range(0, excerpt_of(pages, size).file_tokens, size)
    assert "".join(excerpt_of(pages, size, start).text for start in starts) == text


@settings(max_examples=50, derandomize=True)
@given(st.text("aé北😀\n", min_size=1), st.integers(0, 20))
def test_an_excerpt_is_called_whole_only_if_it_is(text, size):
    excerpt = excerpt_of([Page(None, text)], 10).shortened(size)
    assert excerpt.is_whole == (excerpt.text == text)


def test_short_files_go_whole_and_long_ones_share_the_rest():
    assert fair_shares([5000, 100, 9000], 1100) == [500, 100, 500]


def test_skimming_finds_rare_words_with_or_without_spaces_between_them():
    pages = [Page(1, "The code of conduct is long.\n" * 500), Page(2, "The VAULT code is 7291.")]
    assert skim(pages, "What is the vault code?", 3) == [pages[1]]
    [found] = skim([Page(None, "今天天气很好。" * 900 + "保险箱的密码是七二九一。")], "保险箱密码是什么", 3)
    assert "七二九一" in found.text


def test_a_link_to_a_page_shares_the_room_with_the_start_unless_the_two_meet():
    pages = [Page(number, "word " * 40) for number in range(1, 21)]
    far = excerpt_of(pages, 200, fragment="page=12").shortened(100)
    assert far.text.startswith("[Page 1]") and far.later.startswith("[Page 12]")
    assert len(far.text + far.later) == 400
    assert excerpt_of(pages, 500, fragment="page=2").shortened(500) == excerpt_of(pages, 500)
    assert excerpt_of(pages, 5000, fragment="page=20").shortened(5000).is_whole
