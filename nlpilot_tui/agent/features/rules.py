"""Warn of rules in the settings that can match no tool."""

from pathlib import Path

from nlpilot_tui.agent.feature import Feature
from nlpilot_tui.config.mcp import load_servers
from nlpilot_tui.config.settings import Settings
from nlpilot_tui.core.events import Notice
from nlpilot_tui.core.messages import Json
from nlpilot_tui.mcp.names import prefixes
from nlpilot_tui.policy.rule_mistakes import mistakes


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
