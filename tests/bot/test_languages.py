from parlour import i18n


async def test_commands_and_later_messages_follow_the_members_language(stage):
    ken = stage.user("ken", locale="ja")
    club = await stage.open()
    assert (await club.slash(ken, "history")).text == i18n.translate("You have no conversations yet.", "ja")
    await club.idle()
    await club.open()
    assert (await club.ask(ken, "こんにちは", club.general)).buttons == ["再試行"]
    assert (await club.ask(club.ann, "hello", club.general)).buttons == ["Retry"]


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
