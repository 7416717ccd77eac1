"""The user's Markdown files, for the features and commands that read them."""

import functools

from nlpilot_tui.agent.feature import Feature
from nlpilot_tui.config.commands import load_commands
from nlpilot_tui.config.sources import Document, Sources
from nlpilot_tui.core.channel import Channel
from nlpilot_tui.core.errors import Outcome
from nlpilot_tui.core.events import Notice
from nlpilot_tui.workspace.workspace import Workspace


def sources_of(workspace: Workspace, channel: Channel) -> Sources:
    return Sources(workspace.roots, workspace.secrets.covers, lambda text: channel.emit(Notice(text, "warning")))


class CustomFiles(Feature):
    subagents = "shared"

    @functools.cached_property
    def sources(self) -> Sources:
        return sources_of(self.agent.workspace, self.agent.channel)

    @functools.cached_property
    def commands(self) -> dict[str, Document]:
        """Kept for a while, since the command menu asks at each key."""
        return load_commands(self.sources)

    def forget_commands(self) -> None:
        vars(self).pop("commands", None)

    async def after_turn(self, outcome: Outcome) -> None:
        self.forget_commands()
