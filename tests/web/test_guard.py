"""Pure functions: none of these addresses is looked up or opened."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from parlour.config.web import Web
from parlour.links import fragments_in, links_in
from parlour.web import guard

NOT_PUBLIC = """
    127.0.0.1 127.8.9.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192 198.18.0.1
    168.63.129.16 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff0e::1
    ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_special_addresses_are_not_public(address):
    assert not guard.is_public(address)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:4700::1111", "64:ff9b::808:808", "::ffff:8.8.8.8"])
def test_ordinary_addresses_are_public(address):
    assert guard.is_public(address)


@pytest.mark.parametrize(
    ("entry", "address", "is_listed"),
    [
        (" Wiki.Internal ", "https://WIKI.internal.:8443/a", True),
        ("wiki.internal:80", "http://wiki.internal/", True),
        ("wiki.internal:80", "http://wiki.internal:81/", False),
        ("wiki.internal", "http://wiki.internal.example/", False),
        ("wiki.internal", "http://a.wiki.internal/", False),
        ("wiki.internal", "http://wiki.internal@other.example/", False),
        ("::1", "http://[::1]:8080/", True),
        ("bücher.internal", "http://BÜCHER.internal/", True),
    ],
)
def test_an_entry_allows_exactly_its_host_and_port(entry, address, is_listed):
    assert guard.is_listed(guard.parse(address), Web(allowHosts=[entry]).allow_hosts) is is_listed


@pytest.mark.parametrize("entry", ["http://wiki.internal", "*.internal", "wiki:99999", ""])
def test_an_entry_that_could_never_match_is_refused(entry):
    with pytest.raises(ValidationError):
        Web(allowHosts=[entry])


@pytest.mark.parametrize("address", ["file:///etc/hosts", "ftp://a.example/", "http://", "http://a:0/", "//a.example"])
def test_only_web_addresses_parse(address):
    with pytest.raises(ValueError):
        guard.parse(address)


def test_an_address_keeps_its_escapes_and_loses_its_credentials():
    assert str(guard.parse("https://u:p@a.example/é x?s=a%2Fb#top")) == "https://a.example/%C3%A9%20x?s=a%2Fb"


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://a.example/x.", ["https://a.example/x"]),
        ("(https://a.example/Mercury_(planet)), no?", ["https://a.example/Mercury_(planet)"]),
        ("[https://a.example/1](https://a.example/2)'s", ["https://a.example/1", "https://a.example/2"]),
        ("<https://a.example/?a=1&b=2> ||https://b.example||", ["https://a.example/?a=1&b=2", "https://b.example"]),
        ("**https://a.example/x#one** https://a.example/x#two", ["https://a.example/x"]),
        ("これ https://a.example/x。どう", ["https://a.example/x"]),
        ("Why does `curl http://localhost:80` fail?\n```\nhttps://a.example\n```", []),
        ("https://discord.com/channels/1/2/3 https://ptb.discordapp.com/channels/@me/2/3", []),
    ],
)
def test_links_are_found_as_people_write_them(text, links):
    assert list(fragments_in(text)) == links


@given(st.lists(st.sampled_from(["http://", "a", ".", "(", ")", "]", " ", "|", "#", "/"])).map("".join))
def test_every_link_stands_in_the_text_word_for_word(text):
    assert all(link in text for link in links_in(text))


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("{}/news/123を要約して", "/news/123"),
        ("{}/news/123을 요약해줘", "/news/123"),
        ("{}/a.html总结一下", "/a.html"),
        ("{}/item?id=42总结一下", "/item?id=42"),
        ("{}/wiki/%E6%9D%B1%E4%BA%ACとは", "/wiki/%E6%9D%B1%E4%BA%AC"),
        ("{}/docs/を読んで", "/docs/"),
        ("{}这是什么", ""),
        ("{}/x👍🏽", "/x"),
        ("__{}/x__", "/x"),
        ("__see {}/a_b__, please", "/a_b"),
        ("これ**{}/x**です", "/x"),
        ("<{}/wiki/Apple_Inc.>", "/wiki/Apple_Inc."),
        ("[Apple]({}/wiki/Apple_Inc.).", "/wiki/Apple_Inc."),
        ('[Y]({}/wiki/Yahoo!_(site)! "Yahoo")', "/wiki/Yahoo!_(site)!"),
        ("<{}/wiki/モーニング娘。>", "/wiki/モーニング娘。"),
        ("(see {}/x.)", "/x"),
    ],
)
def test_a_link_ends_where_its_writer_meant(text, path):
    assert links_in(text.format("https://a.example")) == [f"https://a.example{path}"]


@pytest.mark.parametrize(
    "link",
    [
        "https://a.example/wiki/東京",
        "https://a.example/wiki/JR東日本",
        "https://a.example/wiki/007は二度死ぬ",
        "https://a.example/w/2020년",
        "https://a.example/blog/pythonを学ぶ/",
        "https://a.example/search?q=2020年",
        "https://a.example/blog/2024の抱負",
        "https://a.example/%E6%9D%B1?id=5&q=東京",
        "https://a.example/😀",
        "https://a.example/I❤️NY",
        "https://a.example/data.html#object.__init__",
        "https://日本語.example/",
        "https://www.abc日本.example/",
    ],
)
def test_a_link_keeps_characters_that_are_its_own(link):
    assert links_in(f"__Look__ at {link} now") == [link]


def test_two_links_need_no_space_between_them_in_japanese():
    assert links_in("https://a.example/1とhttps://a.example/2を比べて") == [
        "https://a.example/1",
        "https://a.example/2",
    ]
