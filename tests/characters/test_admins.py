"""Admins give an agent its look in the panel, or import a character card."""

import base64
import json
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from PIL.PngImagePlugin import PngInfo

from parlour.characters.cards import read_character
from parlour.errors import InputError
from parlour.storage.characters.pictures import pictures
from tests.characters.conftest import colour_of, png, words
from tests.rig.waiting import until

RED = (255, 0, 0)
LORE = [
    {"keys": ["lighthouse"], "content": "@@depth 4\nThe lighthouse of {{char}} burns green.", "enabled": True},
    {"keys": [], "content": "The sea is always cold.", "constant": True},
    {"keys": ["wreck"], "content": "An unfinished entry.", "enabled": False},
]
FIELDS = {
    "name": "Nessa",
    "description": "<BOT> keeps a light for <USER>.{{// a note for editors}}",
    "personality": "dry",
    "scenario": "A storm.",
    "first_mes": "Come in, {{user}}. I am {{char}}.",
    "mes_example": "<START>\r\n{{user}}: Tea?\r\n{{char}}: Always.",
    "post_history_instructions": "Keep it short. {{roll:6}}",
    "creator_notes": "A keeper",
    "alternate_greetings": ["Hm."],
    "character_book": {"entries": LORE},
    "extensions": {"regex_scripts": [{}], "fav": True},
}


def card(spec="chara_card_v2", **changes):
    return json.dumps({"spec": spec, "data": FIELDS | changes}).encode()


def card_png(**chunks):
    info = PngInfo()
    for keyword, data in chunks.items():
        info.add_text(keyword, base64.b64encode(data).decode())
    return png(pnginfo=info)


async def imported(club, name, data, channel=None):
    return await club.slash(club.admin, "agents import", channel or club.general, file=club.file(name, data))


async def fill_in(club, panel, answers):
    done = await club.submit(await club.press(club.admin, panel, "Character"), answers)
    await club.idle()
    return done


async def post_of(club, agent, channel=None):
    await club.slash(club.ann, "agent", channel or club.general, name=agent)
    return await club.ask(club.ann, "What colour is the lighthouse?", channel or club.general)


@pytest.fixture
async def panel(inn):
    return (await inn.slash(inn.admin, "agents copy", inn.general, agent="helper", name="keeper")).message


async def test_an_uploaded_picture_outlasts_its_link_and_can_be_deleted(inn, panel):
    await fill_in(inn, panel, {"Display name": " Old   Tom ", "Avatar": [inn.file("tom.png", png())]})
    assert "It posts as `Old Tom`" in panel.text
    assert colour_of(panel.files["avatar.png"]) == RED
    inn.discord.expire_attachments()
    post = await post_of(inn, "keeper")
    assert (post.author.name, colour_of(post.webhook.avatar)) == ("Old Tom", RED)
    await fill_in(inn, panel, {"Display name": "Tom", "Delete its picture": True})
    assert (await post_of(inn, "keeper")).webhook is post.webhook
    assert (post.webhook.name, post.webhook.avatar) == ("Tom", None)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"Display name": "Discord Mod"}, "contains “discord”"),
        ({"Display name": "Everyone"}, "does not allow the name"),
        ({"Display name": "\u200b"}, "visible characters"),
        ({"Or a picture's address": "/etc/passwd"}, "starts with https://"),
    ],
)
async def test_what_would_not_work_is_refused_in_the_panel(inn, panel, answers, cause):
    refused = await fill_in(inn, panel, answers)
    assert cause in refused.text
    assert refused.buttons == ["Back to the form"]


@pytest.mark.parametrize("is_allowed", [True, False])
async def test_an_admins_address_is_fetched_only_if_it_is_public_or_listed(tavern, is_allowed):
    requests = []

    async def picture(request):
        requests.append(request)
        return web.Response(body=png())

    site = web.Application()
    site.router.add_get("/tom.png", picture)
    async with TestServer(site) as server:
        await tavern.open(web={"allowHosts": [f"127.0.0.1:{server.port}"] if is_allowed else []})
        panel = (await tavern.slash(tavern.admin, "agents copy", tavern.general, agent="helper")).message
        await fill_in(tavern, panel, {"Or a picture's address": str(server.make_url("/tom.png"))})
    assert (bool(requests), bool(panel.files)) == (is_allowed, is_allowed)


async def test_the_panel_names_what_would_help(tavern):
    tavern.discord.content_intent_granted = False
    await tavern.open(models={"poet": {"displayName": "Mira"}})
    await tavern.permit(tavern.general, manage_webhooks=False)
    shown = await tavern.slash(tavern.admin, "agents show", tavern.general, agent="poet")
    assert "Manage Webhooks" in shown.text
    assert "Message Content Intent" in shown.text


async def test_the_operators_picture_travels_with_a_copy_and_an_export(tavern):
    other = tavern.guild("other")
    other.everyone.permissions = tavern.server.everyone.permissions
    hall = tavern.channel(other, "hall")
    (tavern.folder / "mira.png").write_bytes(png())
    await tavern.open(models={"poet": {"avatar": "mira.png"}})
    await tavern.slash(tavern.admin, "agents copy", tavern.general, agent="poet", name="bard")
    exported = await tavern.slash(tavern.admin, "agents export", tavern.general, agent="bard")
    assert b"mira.png" not in exported.files["bard.json"]
    await imported(tavern, "bard.json", exported.files["bard.json"], hall)
    assert colour_of((await post_of(tavern, "bard", hall)).webhook.avatar) == RED


async def test_a_picture_is_kept_while_undo_could_bring_it_back(inn, panel):
    for colour in ("red", "green", "blue"):
        await fill_in(inn, panel, {"Avatar": [inn.file("tom.png", png(colour))]})
    database = inn.bot.app.database
    await database.write(lambda connection: connection.execute(pictures.update().values(stored_at=time.time() - 7200)))
    await inn.bot.app.retention.run()
    kept = await database.read(lambda connection: connection.execute(pictures.select()).all())
    assert {colour_of(row.data) for row in kept} == {(0, 128, 0), (0, 0, 255)}


async def test_a_card_becomes_a_character_with_its_greeting_and_lore(inn):
    done = await imported(inn, "nessa.png", card_png(chara=card(name="Old copy"), ccv3=card("chara_card_v3")))
    for left_out in ("1 alternate greeting", "1 disabled lorebook entry", "`regex_scripts`", "`roll`"):
        assert left_out in done.text
    chosen = await inn.slash(inn.ann, "new", inn.general, agent="Nessa")
    await inn.idle()
    assert chosen.message.text == "-# **Nessa**\nCome in, ann. I am Nessa."

    post = await inn.ask(inn.ann, "What colour is the lighthouse?", inn.general)
    assert (post.author.name, colour_of(post.webhook.avatar)) == ("Nessa", RED)
    assert b"chara" not in post.webhook.avatar
    for told in ("Nessa keeps a light for ann.\n", "dry", "A storm.", "ann: Tea?\nNessa: Always.", "cold", "Come in"):
        assert told in inn.prompt
    assert "The lighthouse of Nessa burns green." in inn.sent[-1]
    assert not any(unsent in str(inn.model.calls[-1].turns) for unsent in ("unfinished", "@@depth", "A keeper"))


async def test_a_shared_thread_opens_with_the_greeting(inn):
    await imported(inn, "nessa.json", card())
    await inn.slash(inn.ann, "new", inn.general, agent="Nessa", thread=True)
    thread = inn.server.channels[-1]
    await until(lambda: len(thread.messages) == 2)
    greeting = list(thread.messages.values())[-1]
    assert (greeting.author.name, words(greeting)) == ("Nessa", "Come in, ann. I am Nessa.")


@pytest.mark.parametrize(("picture", "is_taken"), [(png(), True), (b"no picture", False)], ids=["whole", "damaged"])
async def test_a_json_card_may_hold_its_picture(inn, picture, is_taken):
    icon = {"type": "icon", "name": "main", "uri": "data:image/png;base64," + base64.b64encode(picture).decode()}
    done = await imported(inn, "nessa.json", card("chara_card_v3", assets=[icon]))
    assert "Created `Nessa`" in done.text
    assert (bool(done.files), "Left out: the picture" in done.text) == (is_taken, not is_taken)


@pytest.mark.parametrize(
    "data",
    [json.dumps(FIELDS).encode(), b"\xef\xbb\xbf" + card(), card().decode().encode("utf-16"), card(tags=None)],
    ids=["V1", "BOM", "UTF-16", "null"],
)
def test_cards_are_read_as_editors_save_them(data):
    assert read_character(data) == read_character(card())


def test_a_card_whose_name_discord_refuses_is_imported_without_it():
    character = read_character(card(name="Clyde"))
    assert (character.settings["name"], "display_name" in character.settings) == ("Clyde", False)
    assert "the display name" in character.left_out[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (png(), "holds no character card"),
        (card_png(chara=b"{"), "damaged"),
        (card_png(chara=card())[:200], "damaged"),
        (card(description=["a"]), "description"),
        (card(name=" "), "no name"),
        (b"PK\x03\x04", "CHARX"),
    ],
    ids=["plain picture", "broken JSON", "cut off", "wrong type", "nameless", "CHARX"],
)
def test_a_bad_card_is_refused_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_character(data)


async def test_lore_is_told_without_numbers_and_is_no_source(inn):
    await imported(inn, "nessa.json", card())
    await inn.slash(inn.ann, "new", inn.general, agent="Nessa")
    await inn.idle()
    inn.reply("Green [1].")
    post = await inn.ask(inn.ann, "What colour is the lighthouse?", inn.general)
    assert "burns green" in inn.sent[-1]
    assert not any(unsent in inn.sent[-1] for unsent in ("square brackets", "[1]", "Lorebook.md"))
    assert "Sources" not in post.text


@pytest.mark.parametrize("name", ["علی\u200cرضا", "👩\u200d🚀 Nova"])
def test_a_cards_name_keeps_its_joiners(name):
    settings = read_character(json.dumps({"name": name, "first_mes": "Hi"}).encode()).settings
    assert settings["name"] == settings["display_name"] == name
