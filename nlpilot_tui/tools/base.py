"""Write a tool as one function: typed arguments in, a prepared `Action` out."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Generic, TypeVar, get_type_hints

import msgspec

from nlpilot_tui.config.settings import Settings
from nlpilot_tui.core.channel import Channel
from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.core.messages import Frozen, Json, ToolCall
from nlpilot_tui.core.provider import ToolSpec
from nlpilot_tui.core.tool import Action
from nlpilot_tui.workspace.workspace import Workspace

Owner = TypeVar("Owner")


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A tool's parameters. Describe one with `Annotated[int, Meta(description=...)]`."""


class Seen(Frozen, frozen=True):
    """How much of a file the model has read, so that reading it page by page adds up."""

    content_hash: int
    lines: int  # from the top, without a gap


class ToolContext(msgspec.Struct):
    """What a built-in tool may use."""

    workspace: Workspace
    settings: Settings
    channel: Channel
    stream: Callable[[str, str], None]  # shows live output: a call's id, then the text
    seen: dict[Path, Seen] = {}  # by this agent's model


class ToolFunction(Generic[Owner]):
    """A function `(owner, arguments, call) -> Action`. Its docstring is what the model reads."""

    def __init__(self, function: Callable[[Owner, Any, ToolCall], Awaitable[Action]]) -> None:
        self.function = function
        self.name = function.__name__.rstrip("_")

    @functools.cached_property
    def arguments(self) -> type[Arguments]:
        found: type[Arguments] = get_type_hints(self.function)["args"]
        return found

    @functools.cached_property
    def spec(self) -> ToolSpec:
        (schema,), parts = msgspec.json.schema_components([self.arguments], ref_template="{name}")
        description = " ".join((inspect.getdoc(self.function) or "").split())
        return ToolSpec(self.name, description, _compact(schema, parts))

    def bind(self, owner: Owner) -> "BoundTool[Owner]":
        return BoundTool(self, owner)


tool = ToolFunction


class BoundTool(Generic[Owner]):
    def __init__(self, definition: ToolFunction[Owner], owner: Owner) -> None:
        self._definition = definition
        self._owner = owner
        self.spec = definition.spec

    async def prepare(self, call: ToolCall) -> Action:
        given = {name: value for name, value in call.args.items() if value is not None}
        try:
            args = msgspec.convert(given, self._definition.arguments, strict=False)
        except msgspec.ValidationError as error:
            names = ", ".join(self.spec.parameters["properties"]) or "no arguments"
            raise ToolError(f"Bad arguments: {error}. {self.spec.name} takes {names}.") from error
        return await self._definition.function(self._owner, args, call)


def _compact(schema: Json, parts: dict[str, Json]) -> Json:
    """The schema without what costs tokens and tells the model nothing."""
    schema = {**parts.get(schema.get("$ref", ""), {}), **schema}
    kinds = [kind for kind in schema.get("anyOf", ()) if kind != {"type": "null"}]
    if len(kinds) == 1:
        return _compact({**kinds[0], **{key: value for key, value in schema.items() if key != "anyOf"}}, parts)
    unwanted = {"$ref", "title"} | {key for key in ("default", "required") if not schema.get(key)}
    if "properties" in schema:
        unwanted |= {"additionalProperties", "description"}
        schema["properties"] = {name: _compact(each, parts) for name, each in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _compact(schema["items"], parts)
    if "enum" in schema:
        schema["type"] = "string"
    return {key: value for key, value in schema.items() if key not in unwanted}
