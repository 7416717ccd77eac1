"""The tier of a shell command: the strictest of its parts."""

from nlpilot_tui.core.modes import Tier
from nlpilot_tui.policy.verdict import Verdict
from nlpilot_tui.workspace.workspace import Workspace


async def judge(command: str, workspace: Workspace) -> Verdict:
    return Verdict(Tier.CHANGING, programs=(tuple(command.split()),), opaque=True)
