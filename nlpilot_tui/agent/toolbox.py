"""The tools that an agent has: a fixed few in the prompt, and the rest through `find_tools`."""

import re
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from nlpilot_tui import tools
from nlpilot_tui.core.discovery import members, module_names
from nlpilot_tui.core.errors import Denied, ToolError
from nlpilot_tui.core.messages import Json, ToolCall
from nlpilot_tui.core.provider import ToolSpec
from nlpilot_tui.core.tool import Action, Grant, Output, Tool
from nlpilot_tui.tools import spare
from nlpilot_tui.tools.base import Arguments, ToolContext, ToolFunction, tool
from nlpilot_tui.tools.bash import bash

if TYPE_CHECKING:
    from nlpilot_tui.agent.agent import Agent

MOST_FOUND = 6
CALL_TOOL = ToolSpec(
    "call_tool",
    "Call a tool that find_tools described.",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["name"],
    },
)


class Toolbox:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self._offered: dict[str, Tool] = {}
        self.context = ToolContext(agent.workspace, agent.settings, agent.channel, agent.stream_output)

    async def fix(self) -> tuple[ToolSpec, ...]:
        """Settle which tools every request offers."""
        offered: list[Tool] = [each.bind(self.context) for each in members(tools, ToolFunction)]
        for feature in self._agent.features:
            offered += await feature.tools()
        self._offered = {each.spec.name: each for each in offered if self._agent.may_use(each.spec.name)}
        specs = [each.spec for each in self._offered.values()]
        finder = self._offered[find_tools.name] = find_tools.bind(self)
        names = ", ".join([*filter(self._agent.may_use, module_names(spare)), "MCP tools"])
        return (*specs, replace(finder.spec, description=f"{finder.spec.description} {names}."), CALL_TOOL)

    async def get(self, name: str) -> Tool:
        if name in self._offered:
            return self._offered[name]
        if not self._agent.may_use(name):
            raise Denied(f"This agent may not use {name}. Its tools are {', '.join(self._offered)}.")
        for each in await self.spare(name):
            if each.spec.name == name:
                return each
        raise ToolError(f"There is no tool named {name!r}. Use one of {', '.join(self._offered)}.")

    async def prepare_command(self, call: ToolCall) -> Action:
        """For a command that the user wrote, such as a hook or a check, which runs even if the agent has no `bash`."""
        return await bash.bind(self.context).prepare(call)

    async def spare(self, wanted: str = "") -> list[Tool]:
        found: list[Tool] = [each.bind(self.context) for each in members(spare, ToolFunction)]
        for feature in self._agent.features:
            found += await feature.spare_tools(wanted)
        return [each for each in found if self._agent.may_use(each.spec.name)]


def unwrapped(call: ToolCall) -> ToolCall:
    """The call that `call_tool` stands for, so that policy judges the real thing."""
    if call.name != CALL_TOOL.name or call.problem:
        return call
    name, arguments = call.args.get("name"), call.args.get("arguments") or {}
    try:
        args = msgspec.json.decode(arguments, type=Json) if isinstance(arguments, str) else arguments
        return ToolCall(call.id, msgspec.convert(name, str), msgspec.convert(args, Json))
    except msgspec.DecodeError:
        return replace(call, problem="call_tool takes a tool's `name`, and its `arguments` as an object.")


class Search(Arguments, frozen=True):
    query: str


@tool
async def find_tools(toolbox: Toolbox, args: Search, _call: ToolCall) -> Action:
    """Find more tools by name or keywords:"""

    async def run(_: Grant) -> Output:
        specs = [each.spec for each in await toolbox.spare()]
        ranked = sorted(specs, key=lambda spec: -_relevance(spec, args.query))
        best = [spec for spec in ranked[:MOST_FOUND] if _relevance(spec, args.query)]
        if not best:
            return Output(f"Nothing matches. The tools are: {', '.join(spec.name for spec in specs)}", kind="log")
        return Output("\n".join(msgspec.json.encode(spec).decode() for spec in best), lasting=True)

    return Action(args.query, run)


def _relevance(spec: ToolSpec, query: str) -> int:
    name, description = spec.name.lower(), spec.description.lower()
    words = re.findall(r"[^\W_]{2,}", query.lower())
    in_name, in_description = (sum(word in text for word in words) for text in (name, description))
    return (20 if name in query.lower() else 0) + 3 * in_name + in_description
