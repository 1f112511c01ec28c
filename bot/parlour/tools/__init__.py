"""What agents can do besides talk: custom tools, the shipped ones, a Python sandbox and MCP servers."""

from parlour.tools.calling import run_call
from parlour.tools.context import Channel, ToolContext
from parlour.tools.definition import Tool, tool
from parlour.tools.toolbox import Toolbox

__all__ = ["Channel", "Tool", "ToolContext", "Toolbox", "run_call", "tool"]
