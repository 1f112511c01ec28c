"""Parlour: private, saved conversations with AI agents, in Discord, the terminal and Python."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from parlour.api.answers import Answer
    from parlour.api.assistant import Assistant, setup_assistant
    from parlour.api.contextual import ContextManager, ContextualChat
    from parlour.api.manager import ConversationManager, Summary
    from parlour.api.resources import close
    from parlour.engine import Trace
    from parlour.errors import (
        Fault,
        InputError,
        NotFoundError,
        ParlourError,
        ProviderError,
        SetupError,
        StorageError,
        ToolError,
    )
    from parlour.messages import File, ToolCall
    from parlour.tools import Tool, ToolContext, tool
    from parlour.tools.context import Receipt
    from parlour.usage import Usage

__all__ = [
    "Answer",
    "Assistant",
    "ContextManager",
    "ContextualChat",
    "ConversationManager",
    "Fault",
    "File",
    "InputError",
    "NotFoundError",
    "ParlourError",
    "ProviderError",
    "Receipt",
    "SetupError",
    "StorageError",
    "Summary",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "Trace",
    "Usage",
    "close",
    "setup_assistant",
    "tool",
]

_MODULES = {
    "errors": "Fault InputError NotFoundError ParlourError ProviderError SetupError StorageError ToolError",
    "api.answers": "Answer",
    "api.assistant": "Assistant setup_assistant",
    "api.contextual": "ContextManager ContextualChat",
    "api.manager": "ConversationManager Summary",
    "api.resources": "close",
    "engine": "Trace",
    "messages": "File ToolCall",
    "tools": "Tool ToolContext tool",
    "tools.context": "Receipt",
    "usage": "Usage",
}

if not TYPE_CHECKING:  # hidden, or type checkers would accept any name at all

    def __getattr__(name):
        """Loads each name on first use, so that the command and the bot pay only for what they need."""
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"parlour.{module}"), name)
        raise AttributeError(f"module 'parlour' has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__all__]
