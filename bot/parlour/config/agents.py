"""The settings of an agent. Validation, inheritance, the admins' forms, export and the reference follow from here."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, Field

from parlour.config.base import AgentId, Count, FilePath, Name, Strict
from parlour.config.declaring import ForAdmins, OperatorOnly, setting
from parlour.config.display_names import DisplayName
from parlour.config.providers import Api
from parlour.i18n import N_
from parlour.messages import Json

MAX_FORM_TEXT = 4000  # what a field of a Discord form holds
DEFAULT_MODEL = "gpt-6-luna"
STORED_PICTURE = "picture:"  # begins the avatar of an agent that an admin made


def is_web_address(text: str) -> bool:
    return bool(re.fullmatch(r"https?://[^\s/]\S*", text.strip(), re.IGNORECASE))


def _web_address(address: str) -> str:
    if not is_web_address(address):
        raise ValueError("give an address such as https://example.org/docs/")
    return address.strip()


WebAddress = Annotated[str, AfterValidator(_web_address)]


class AgentSettings(Strict):
    """What an agent may set, and otherwise inherits from `defaults`."""

    description: str = setting(
        "",
        "One line, shown in pickers.",
        ForAdmins(N_("Description"), "prompt", N_("One line that helps members choose"), bounds={"max_length": 200}),
    )
    display_name: DisplayName | None = setting(
        None, "The name that it posts under.", ForAdmins(N_("Display name"), "own")
    )
    avatar: str | None = setting(
        None,
        "The picture that it posts under: a file, or a web address.",
        ForAdmins(N_("Avatar"), "own", bounds={"max_length": 2000}, copied=False),
    )
    greeting: str = setting(
        "",
        "Its opening words. Members see them after `/agent` and `/new`, and the model is told of them.",
        ForAdmins(N_("Greeting"), "own", bounds={"max_length": MAX_FORM_TEXT}),
    )
    answers_to_name: bool = setting(
        False,
        "Answers a message that calls it by name, with no mention.",
        ForAdmins(N_("Answer to its name"), "switch", N_("Members need no mention to call it"), inherited=True),
    )

    # The model

    provider: Name = setting("openai", "The [provider](providers.md) that runs the model.", OperatorOnly.INHERITED)
    model: Name = setting(
        DEFAULT_MODEL, "The model's name at that provider.", ForAdmins(N_("Model"), "own", inherited=True)
    )
    fallback_model: Name | None = setting(
        None, "Answers when the agent's own model is down.", OperatorOnly.INHERITED_ON_SAME_PROVIDER
    )
    fallback_provider: Name | None = setting(
        None, "Where `fallbackModel` is. Unset, the agent's provider.", OperatorOnly.INHERITED_ON_SAME_PROVIDER
    )
    api: Api | None = setting(
        None,
        "`responses`, `chat`, `messages` or `completions`, in place of the provider's.",
        OperatorOnly.INHERITED_ON_SAME_PROVIDER,
    )
    temperature: float | None = setting(
        None,
        "From 0 to 2. Unset, the model's own.",
        ForAdmins(N_("Temperature"), "limits", N_("From 0 (steady) to 2 (wild). Empty: the default"), inherited=True),
        ge=0,
        le=2,
    )
    top_p: float | None = setting(
        None,
        "From 0 to 1. Unset, the model's own.",
        ForAdmins(N_("Top P"), "limits", N_("From 0 (likeliest words only) to 1. Empty: the default"), inherited=True),
        ge=0,
        le=1,
    )
    extra_body: Json = setting(
        {},
        "More fields for each request to the provider. They cannot change `store` or a limit.",
        OperatorOnly.INHERITED_ON_SAME_PROVIDER,
    )
    reasoning_effort: Name | None = setting(
        None, "See [reasoning](providers.md#reasoning).", OperatorOnly.INHERITED_ON_SAME_MODEL
    )

    # What the model is sent

    conversation_max_tokens: int = setting(
        16_000,
        "Bounds the prompt and history that are sent. The prompt and the newest message always go.",
        ForAdmins(
            N_("Conversation tokens"),
            "limits",
            N_("Prompt and history together. Empty: the most, {default:,}"),
            inherited=True,
            too_high=N_("The operator allows at most {limit:,} conversation tokens."),
        ),
        ge=1,
    )
    response_tokens: int = setting(
        1_500,
        "The longest answer.",
        ForAdmins(
            N_("Answer tokens"),
            "limits",
            N_("The longest answer. Empty: the most, {default:,}"),
            inherited=True,
            too_high=N_("The operator allows at most {limit:,} answer tokens."),
        ),
        ge=1,
        validation_alias=AliasChoices("responseTokens", "max_tokens"),
    )
    context_count: Count | None = setting(
        None,
        "The most earlier messages to send; 6 is three exchanges.",
        ForAdmins(
            N_("Messages remembered"),
            "limits",
            N_("6 is three exchanges. Empty: as many as fit"),
            type=int | None,
            bounds={"ge": 0, "le": 1000},
        ),
        validation_alias=AliasChoices("context_count", "contextCount"),
    )
    idle_hours: float | None = setting(
        12,
        "In a server, a mention after this long starts a new conversation. `null`: never.",
        OperatorOnly.INHERITED,
        gt=0,
    )
    summarize: bool = setting(
        True,
        "Sums up the messages that no longer fit, which costs a call now and then.",
        ForAdmins(N_("Summarize"), "switch", N_("Sums up the messages that no longer fit"), inherited=True),
    )
    channel_messages: int = setting(
        0,
        "How many of the channel's latest messages go with a question, up to 100.",
        ForAdmins(
            N_("Channel messages"),
            "channel",
            N_("How many of the channel's latest messages go with a question. Empty: {default}"),
            inherited=True,
        ),
        ge=0,
        le=100,
    )
    memory: bool = setting(
        False,
        "Gives it the member's instructions and notes, and the tools `remember`, `forget` and `recall`.",
        ForAdmins(N_("Memory"), "switch", N_("Keeps notes about each member, who can delete them"), inherited=True),
    )

    # Role play

    chat_description: str = setting(
        "",
        "The scenario. It goes ahead of the prompt.",
        ForAdmins(
            N_("Scenario"),
            "scenario",
            N_("The scene of a role play. It goes ahead of the prompt"),
            bounds={"max_length": MAX_FORM_TEXT},
        ),
        validation_alias=AliasChoices("chat_description", "chatDescription"),
    )
    agentname: str | None = setting(
        None,
        "The part that the agent plays in a scenario.",
        ForAdmins(N_("The agent's name"), "scenario", N_("The part that the agent plays"), bounds={"max_length": 64}),
    )
    username: str | None = setting(
        None,
        "The part that the member plays.",
        ForAdmins(N_("The member's name"), "scenario", N_("The part that the member plays"), bounds={"max_length": 64}),
    )

    # Tools and documents

    tools: tuple[Name, ...] = setting(
        (), "The tools and MCP servers that it may call.", ForAdmins(N_("Tools"), "own", bounds={"max_length": 120})
    )
    max_tool_rounds: int = setting(
        10, "The most rounds of tool calls in one turn, up to 100.", OperatorOnly.INHERITED, ge=1, le=100
    )
    code: bool | Literal["hosted"] = setting(
        False,
        '`true` for [the sandbox](tools.md#running-code), or `"hosted"`.',
        ForAdmins(N_("Run code"), "switch", offered=True, type=bool),
    )
    retrieval: bool | Literal["always"] = setting(
        False,
        '`true` lets it search `documents`. `"always"` also searches before each question.',
        ForAdmins(N_("Search documents"), "switch", levels={"always": N_("Search before each question")}, copied=False),
    )
    documents: FilePath | None = setting(
        None, "The folder of its [documents](documents.md).", OperatorOnly.NOT_INHERITED
    )
    documents_url: WebAddress | None = setting(
        None, "The address under which that folder is published. Sources then link to it.", OperatorOnly.NOT_INHERITED
    )
    documents_exclude: tuple[Name, ...] = setting(
        (), "Patterns of the files in that folder to leave out.", OperatorOnly.NOT_INHERITED
    )
    links: bool = setting(
        False,
        "Reads the links in a question, and gives it the tool `read_page`.",
        ForAdmins(N_("Read links"), "switch", N_("Opens the web pages that a question links to"), offered=True),
    )
    web_search: bool = setting(
        False,
        "Lets it search the web.",
        ForAdmins(N_("Search the web"), "switch", N_("Each search may cost money"), offered=False),
    )
    image_generation: bool = setting(
        False,
        "Lets it make images.",
        ForAdmins(N_("Make images"), "switch", N_("Each image may cost money"), offered=False),
    )
    user_data: Json = setting(
        {},
        "A JSON object for [its tools](tools.md#the-context).",
        ForAdmins(
            N_("userData"), "data", N_("A JSON object for the agent's tools. The model never sees it"), copied=False
        ),
    )


def _rule(name: str) -> ForAdmins | OperatorOnly:
    for item in AgentSettings.model_fields[name].metadata:
        if isinstance(item, ForAdmins | OperatorOnly):
            return item
    raise TypeError(f"Declare {name} with setting(), which says whether admins may set it.")


_RULES = {name: _rule(name) for name in AgentSettings.model_fields}
FOR_ADMINS = {name: rule for name, rule in _RULES.items() if isinstance(rule, ForAdmins)}
OPERATOR_ONLY = {name: rule for name, rule in _RULES.items() if isinstance(rule, OperatorOnly)}


class Defaults(AgentSettings):
    """`defaults` in config.json."""

    agent: AgentId | None = Field(default=None, description="The default agent. Unset, the first of `models`.")
    log_path: FilePath | None = Field(default=None, description="The same as at the top level.")


class AgentEntry(AgentSettings):
    """An entry of `models` in config.json."""

    agent_file: FilePath | None = Field(
        default=None,
        description="The file that holds its prompt.",
        validation_alias=AliasChoices("agent_file", "agentFile"),
    )
    id: AgentId | None = Field(default=None, description="If given, it must equal the entry's key.")


class Agent(AgentSettings):
    """An agent that is ready to run, wherever it was defined."""

    id: str
    prompt: str = ""
    library: str = ""
    """The key under which its documents are indexed."""
    guild_id: int | None = None
    """Set when a server's admin made it."""
    server_data: Json = {}
    """The userData that the admin gave it, which handlers find under `server`."""

    @property
    def is_character(self) -> bool:
        """Whether it posts under a name or a picture of its own."""
        return bool(self.display_name or self.avatar)

    @property
    def shown_name(self) -> str:
        return self.display_name or self.id
