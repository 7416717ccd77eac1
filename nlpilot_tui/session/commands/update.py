"""The `/update` command."""

from typing import TYPE_CHECKING

from nlpilot_tui.session import updates
from nlpilot_tui.session.registry import command

if TYPE_CHECKING:
    from nlpilot_tui.session.session import Session


@command("update")
async def update(session: "Session", _: str) -> None:
    """Upgrade nlpilot from where it was installed."""
    session.say(await updates.update(session.emit, only_check=session.agent.settings.dry_run))
