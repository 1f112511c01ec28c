"""Scripts for a model that calls tools."""

from tests.rig.model_server import Reply


def script(model, *rounds, answer="ok"):
    """Each round is a list of calls. After the last, the model answers."""
    replies = iter([Reply([], tool_calls=calls) for calls in rounds])
    model.script = lambda call: next(replies, Reply([answer]))


def results(model):
    """The tools' results in the latest request."""
    return [text for role, text in model.calls[-1].turns if role == "tool"]


def tool_names(model):
    """A hosted tool is named by its type."""
    tools = model.calls[-1].body.get("tools", [])
    return [tool.get("function", tool).get("name") or f"hosted {tool['type']}" for tool in tools]
