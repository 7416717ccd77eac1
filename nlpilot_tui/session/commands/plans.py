"""Commands that show, run and drop the plan."""

from typing import TYPE_CHECKING

from nlpilot_tui.agent.features.plans import GO_ON, Plans
from nlpilot_tui.core.errors import NlpilotError
from nlpilot_tui.core.messages import UserMessage
from nlpilot_tui.core.plan import Plan
from nlpilot_tui.session.commands.permissions import switch_mode
from nlpilot_tui.session.registry import command

if TYPE_CHECKING:
    from nlpilot_tui.session.session import Session


@command("plan", "[task]")
async def plan(session: "Session", task: str) -> None:
    """Show the plan, or plan a task in plan mode."""
    if task:
        await switch_mode(session, "plan")
        await session.prompt(UserMessage(task))
    else:
        current = _current(session)
        session.show(f"Plan ({current.status.replace('_', ' ')})", current.as_text())


@command("implement", "[note]")
async def implement(session: "Session", note: str) -> None:
    """Approve the plan and run it."""
    if _current(session).status == "completed":
        raise NlpilotError("The plan is already done. Say what to do next.")
    session.agent.feature(Plans).approve()
    session.agent.remind(f"The user approved this plan. {GO_ON}\n{_current(session).as_text()}")
    await session.prompt(UserMessage(f"Implement the plan. {note}".strip()))


@command("discard")
async def discard(session: "Session", _: str) -> None:
    """Drop the plan."""
    _current(session)
    session.agent.feature(Plans).discard()
    session.say("The plan is dropped.")


def _current(session: "Session") -> Plan:
    if (current := session.agent.feature(Plans).current) is None:
        raise NlpilotError("There is no plan. /plan TASK makes one.")
    return current
