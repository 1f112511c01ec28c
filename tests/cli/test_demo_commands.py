import pytest

typed = pytest.importorskip("parlour.discord.demo.typed_commands")


def command(invocation, **types):
    options = [{"name": name, "type": kind, "required": name == "text", "choices": []} for name, kind in types.items()]
    ids = {"commandId": "1", "schemaFingerprint": "f"}
    return {"invocation": invocation, "path": invocation.split(), "options": options} | ids


COMMANDS = [
    command("help"),
    command("chat", text="string", private="boolean", file="attachment"),
    command("desk open", channel="channel", staff="role"),
]
IDS = {"help": 7, "staff": 8}


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("/Chat Note: two  words", {"text": "Note: two  words"}),
        ("/chat Hello private: Yes", {"text": "Hello", "private": True}),
        ("/desk open #help staff:@Staff", {"channel": "7", "staff": "8"}),
    ],
)
def test_typed_values_go_to_their_options(line, options):
    assert typed.read_command(line, COMMANDS, IDS)["options"] == options


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("/desk", "Use one of these: /desk open"),
        ("/help me", "takes nothing"),
        ("/chat private:no", "needs text"),
        ("/chat Hi private:maybe", "private must be one of these"),
        ("/chat Hi file:a.txt", "pick the command from the list"),
    ],
)
def test_a_mistake_in_a_typed_command_is_named(line, reason):
    with pytest.raises(typed.TypingError, match=reason):
        typed.read_command(line, COMMANDS, IDS)
