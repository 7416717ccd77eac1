"""Find allow and deny rules that can match no tool, since a mistyped deny rule would protect nothing."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from nlpilot_tui.agent.feature import Feature
from nlpilot_tui.config.mcp import load_servers
from nlpilot_tui.config.settings import Settings
from nlpilot_tui.config.tool_names import NARROWABLE, TOOLS
from nlpilot_tui.core.events import Notice
from nlpilot_tui.core.messages import Json
from nlpilot_tui.mcp.names import SEPARATOR, prefixes
from nlpilot_tui.policy.rules import Rule, parse_rules

Servers = Callable[[], list[str]]  # called only for a rule that names no built-in tool


class Rules(Feature):
    async def start(self) -> None:
        for key in ("allow_tools", "deny_tools"):
            for layer, text in self.agent.settings.items_of(key):
                for problem in mistakes([text], self.servers):
                    self.agent.emit(Notice(f"{layer.where(key)}: {problem}", "warning"))

    def servers(self) -> list[str]:
        agent = self.agent
        return server_names(agent.workspace.root, agent.settings, agent.services.options.mcp_servers)


def server_names(root: Path, settings: Settings, given: Json | None = None) -> list[str]:
    """As they begin their tools' names. One that is disabled or not yet trusted still makes sense in a rule."""
    entries, _ = load_servers(root, settings, trusted=True, given=given)
    return [prefix.lower() for prefix in prefixes(entry.name for entry in entries).values()]


def mistakes(texts: Iterable[str], servers: Servers) -> Iterator[str]:
    """A sentence for each rule that can match nothing. Raises `ConfigError` for text that is no rule."""
    for rule in parse_rules(texts):
        if advice := _advice(rule, servers):
            yield f"The rule {rule} matches no tool. {advice}"


def _advice(rule: Rule, servers: Servers) -> str:
    if any(map(rule.names, NARROWABLE if rule.pattern else TOOLS)):
        return ""
    if any(map(rule.names, TOOLS)):
        return f"Write {rule.tool} without brackets."
    name, known = rule.tool.lower().removeprefix("mcp__").replace(".", "_"), servers()
    server, separator, _ = name.partition(SEPARATOR)
    before, *wild = re.split(r"[*?]", server)
    if server in known or (wild and any(each.startswith(before) for each in ["", *known])):
        return f"Name a server's tool as {server}{SEPARATOR}TOOL, without brackets." if rule.pattern else ""
    import difflib

    if near := difflib.get_close_matches(server, known if separator else [*TOOLS, *known], 1, 0.7):
        return f"Did you mean {near[0]}?"
    # Written in full, it may be meant for a server of another project, or of an editor.
    return "" if separator else f"Name an MCP server, or one of {', '.join(TOOLS)}."
