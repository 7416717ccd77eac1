"""`nlpilot undo`: take back the agent's latest change in this folder."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nlpilot_tui.cli.common import say, with_channel
from nlpilot_tui.cli.flags import given_flags

if TYPE_CHECKING:
    from nlpilot_tui.core.channel import Channel


@click.command()
@click.option("--redo", is_flag=True, help="Reverse the latest undo.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before taking back a command's changes.")
def undo(redo: bool, yes: bool) -> None:
    """Revert the agent's latest changing tool call in this folder."""
    from nlpilot_tui.core.channel import agreeing
    from nlpilot_tui.workspace.undo import flows
    from nlpilot_tui.workspace.undo.cover import Cover

    async def flow(channel: "Channel") -> str:
        channel = agreeing(channel.emit) if yes or "autopilot" in given_flags() else channel
        root = Path.cwd().resolve()
        cover = Cover(root, [root], channel.emit)
        try:
            return await (flows.redo(cover) if redo else flows.undo(cover, channel))
        finally:
            await cover.close()

    report = with_channel(flow)
    say(report)
    if report == flows.DECLINED:
        if not sys.stdin.isatty():
            print("To agree without being asked, add -y.", file=sys.stderr)
        raise SystemExit(1)
