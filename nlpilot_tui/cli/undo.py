"""`nlpilot undo`: take back the agent's latest change in this folder."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nlpilot_tui.cli.common import say, with_channel
from nlpilot_tui.cli.flags import given_flags
from nlpilot_tui.core.errors import NlpilotError

if TYPE_CHECKING:
    from nlpilot_tui.core.channel import Channel


@click.command()
@click.option("--redo", is_flag=True, help="Reverse the latest undo.")
def undo(redo: bool) -> None:
    """Revert the agent's latest changing tool call in this folder."""
    if given_flags().get("dry_run"):
        raise NlpilotError("No file is changed under --dry-run.")
    from nlpilot_tui.workspace.undo import flows
    from nlpilot_tui.workspace.undo.cover import Cover

    async def flow(channel: "Channel") -> str:
        root = Path.cwd().resolve()
        cover = Cover(root, [root], channel.emit)
        try:
            return await (flows.redo(cover) if redo else flows.undo(cover, channel))
        finally:
            await cover.close()

    report = with_channel(flow)
    say(report)
    if report == flows.DECLINED:
        raise SystemExit(1)
