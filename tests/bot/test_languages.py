import polib
import pytest

from parlour import i18n
from parlour.discord.cogs.admin.agent_forms import FORMS
from parlour.discord.cogs.admin.overview import SECTIONS
from tests.bot.admin_steps import create
from tests.bot.test_admin_access import SECRET, docs_site, try_everything  # noqa: F401
from tests.rig.messages import components_in

CAPTIONS = ("title", "label", "description", "placeholder")


async def test_commands_and_later_messages_follow_the_members_language(stage):
    ken = stage.user("ken", locale="ja")
    club = await stage.open()
    assert (await club.slash(ken, "history")).text == i18n.translate("You have no conversations yet.", "ja")
    await club.idle()
    await club.open()
    assert (await club.ask(ken, "こんにちは", club.general)).buttons[0] == "再試行"
    assert (await club.ask(club.ann, "hello", club.general)).buttons == ["Retry", "Another agent"]


async def test_a_refusal_is_in_the_members_language(stage):
    eva = stage.user("eva", locale="es-419")
    club = await stage.open(limits={"messagesPerMinute": 1})
    await club.slash(eva, "help")
    await club.ask(eva, "uno")
    assert "minuto" in (await club.ask(eva, "dos")).text


async def test_descriptions_are_translated_and_names_are_not(club):
    def described(command):
        yield command
        for option in command.get("options", ()):
            yield from described(option)

    for entry in (entry for command in club.discord.commands if command["type"] == 1 for entry in described(command)):
        assert not entry.get("name_localizations")
        assert entry["description_localizations"].keys() == {"de", "es-ES", "es-419", "ja"}
        assert all(0 < len(text) <= 100 for text in entry["description_localizations"].values())


async def visit_every_admin_panel(club, user):
    panel = (await club.slash(user, "agents show", club.general, agent=SECRET)).message
    for form in FORMS:
        assert (await press_by_id(club, user, panel, f"a.form:{form}:")).modal
    await press_by_id(club, user, panel, "d.list")
    assert (await press_by_id(club, user, panel, "site.add")).modal
    for section in SECTIONS:
        await club.choose(user, (await club.slash(user, "settings", club.general)).message, section)
    await try_everything(club, user, club.general)


async def visit_every_members_panel(club, user):
    await club.slash(user, "help")
    await club.idle()
    club.reply("Once upon", finish_reason="length")
    answer = await club.ask(user, "a story")
    await club.click(user, answer, i18n.translate("Retry", user.locale))
    assert (await club.message_command(user, "Ask Parlour", answer)).modal
    await club.slash(user, "history", club.general, search="story")
    await club.slash(user, "resume", club.general, conversation="1")
    await club.slash(user, "new", club.general, thread=True)
    for command in ("agent", "new", "resume", "history"):
        await club.slash(user, command, club.general)
    for command, options, buttons in [
        ("history", {"conversation": "1"}, ("rename", "download", "delete")),
        ("usage", {}, ("usage-chart", "usage-csv")),
        ("privacy", {}, ("privacy-export", "privacy-delete")),
    ]:
        panel = (await club.slash(user, command, club.general, **options)).message
        for button in buttons:
            await press_by_id(club, user, panel, button)


async def visit_memory_and_clock(club, user):
    panel = (await club.slash(user, "memory", club.general)).message
    assert (await press_by_id(club, user, panel, "memory-settings")).modal
    await club.submit(await press_by_id(club, user, panel, "memory-new"), {"note": "I like tea."})
    await club.choose(user, panel, "I like tea.")
    assert (await press_by_id(club, user, panel, "memory-edit")).modal

    form = await club.slash(user, "remind", club.general, what="tea")
    question = (await club.submit(form, {"when": "2000-01-01 09:00"})).message
    assert (await press_by_id(club, user, question, "time.zone")).modal
    await club.slash(user, "remind", club.general, when="in 20 minutes")
    await club.slash(user, "remind", club.general)
    await club.slash(user, "schedule add", club.general, when="every 2 hours", prompt="News?")
    await club.slash(user, "schedule list", club.general)


async def visit_help_desk(club, user, forum):
    await club.slash(user, "helpdesk open", club.general, channel=forum, agent="poet")
    post = (await club.post(user, forum, "Refunds", "How long do they take?", mention=False)).channel
    await club.idle()
    answer = next(message for message in post.messages.values() if message.buttons)
    solved = await press_by_id(club, user, answer, "desk.solved")
    assert (await press_by_id(club, user, solved.message, "desk.add")).modal
    await club.slash(user, "helpdesk report", club.general)


async def press_by_id(club, user, message, start):
    [label] = [c["label"] for c in message.components if c.get("custom_id", "").startswith(start)]
    return await club.click(user, message, label)


def translations(language):
    if language not in i18n.LANGUAGES:
        return set()
    return {entry.msgstr for entry in polib.pofile(i18n.source(language).decode())}


def captions_sent(club):
    bodies = [request.body.get("data", request.body) for request in club.discord.log if isinstance(request.body, dict)]
    components = [component for body in bodies for component in components_in(body.get("components"))]
    options = [option for component in components for option in component.get("options", ())]
    return {part[key] for part in (*bodies, *components, *options) for key in CAPTIONS if part.get(key)}


@pytest.mark.parametrize("locale", ["en-US", "de", "es-ES", "ja"])
async def test_every_caption_fits_discords_limits_uncut(stage, docs_site, locale):  # noqa: F811
    """The rig refuses one that is too long, so what is left to find is one that the bot cut to fit."""
    user = stage.user("visitor", admin=True, locale=locale)
    forum = stage.channel(stage.server, "help", forum=True)
    club = await stage.open(admins={"models": ["rig-model", "big"]}, web={"allowHosts": [docs_site.host]})
    await create(club, SECRET)
    await visit_every_members_panel(club, user)
    await visit_memory_and_clock(club, user)
    await visit_help_desk(club, user, forum)
    await visit_every_admin_panel(club, user)

    captions, whole = captions_sent(club), translations(locale[:2])
    expected = ("Title", "Temperature", "Set a budget", "Add roles", "Cancel a reminder", "Delete a schedule")
    assert {i18n.translate(text, locale) for text in expected} <= captions
    titles = {each.modal["title"] for each in club.discord.interactions.values() if each.modal}
    assert {caption for caption in captions if caption.endswith("…")} <= whole
    assert {title for title in titles if len(title) == 45} <= whole
