"""One adapter for each API. An adapter owns its API's path, headers, request, stream and usage fields."""

from parlour.config import Api
from parlour.providers.apis.adapter import Adapter
from parlour.providers.apis.chat import Chat
from parlour.providers.apis.completions import Completions
from parlour.providers.apis.messages import Messages
from parlour.providers.apis.responses import Responses

ADAPTERS: dict[Api, type[Adapter]] = {
    "chat": Chat,
    "completions": Completions,
    "messages": Messages,
    "responses": Responses,
}
