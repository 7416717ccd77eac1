"""The `/update` command."""

from typing import TYPE_CHECKING

from nlpilot_tui.session.registry import command
from nlpilot_tui.session.update import flows

if TYPE_CHECKING:
    from nlpilot_tui.session.session import Session


@command("update")
async def update(session: "Session", _: str) -> None:
    """Upgrade nlpilot from where it was installed."""
    session.say(await flows.update(session.emit, only_check=session.agent.settings.dry_run))
