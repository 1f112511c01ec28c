"""A tool, and the decorator that makes one from a function."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Generic, ParamSpec, TypeVar, overload

from parlour.errors import SetupError
from parlour.messages import Json, ToolSpec
from parlour.tools.context import ToolContext
from parlour.tools.signature import Signature
from parlour.tools.threads import in_thread

SECONDS = 30
VALID_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # what every provider accepts

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(eq=False)
class Tool:
    """Something that a model can call."""

    spec: ToolSpec
    invoke: Callable[[Json, ToolContext], Awaitable[object]]
    approval: bool = False
    """Whether the asker must confirm each call."""
    seconds: float = SECONDS
    repeatable: bool = False
    """Whether it is free of side effects, so that a turn which called it can safely run again."""
    recorded_as: str = ""
    """What the conversation keeps in place of its result. The model then sees the result in this turn only."""

    @property
    def name(self) -> str:
        return self.spec.name


class FunctionTool(Tool, Generic[P, R]):
    """A tool that can still be called as the function that it was made from."""

    def __init__(self, function: Callable[P, R], name: str, approval: bool, seconds: float, repeatable: bool) -> None:
        if not VALID_NAME.fullmatch(name):
            raise SetupError(f'"{name}" cannot name a tool. Use up to 64 of A-Z, a-z, 0-9, _ and -, a letter first.')
        if not seconds > 0:
            raise SetupError(f'The tool "{name}" needs a time limit above 0 seconds.')
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._signature = Signature(function, name)
        spec = ToolSpec(name, self._signature.description, self._signature.schema)
        super().__init__(spec, self._invoke, approval, seconds, repeatable)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    async def _invoke(self, arguments: Json, ctx: ToolContext) -> object:
        call: Callable[..., object] = functools.partial(self._function, **self._signature.bind(arguments, ctx))
        is_async = inspect.iscoroutinefunction(self._function)
        user_id = ctx.user_data.get("user_id") if type(ctx.user_data) is dict else None
        result = call() if is_async else await in_thread(lambda: _run_out(call()), user_id)
        return await result if inspect.isawaitable(result) else result


def _run_out(result: object) -> object:
    """A generator or a cursor does its work when it is read, which must be in the handler's thread and time."""
    return list(result) if isinstance(result, Iterator) else result


@overload
def tool(function: Callable[P, R], /) -> FunctionTool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, approval: bool = False, seconds: float = SECONDS, repeatable: bool = False
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(
    function: Callable[P, R] | None = None,
    /,
    *,
    name: str | None = None,
    approval: bool = False,
    seconds: float = SECONDS,
    repeatable: bool = False,
) -> FunctionTool[P, R] | Callable[[Callable[P, R]], FunctionTool[P, R]]:
    """Makes a tool of a sync or async function. The model sees its name, docstring and argument types.

    A parameter of the type ToolContext is hidden from the model and filled in for each call.
    """

    def decorate(function: Callable[P, R]) -> FunctionTool[P, R]:
        return FunctionTool(function, name or function.__name__, approval, seconds, repeatable)

    return decorate(function) if function else decorate
