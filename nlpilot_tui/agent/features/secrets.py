"""Know the workspace's secrets before they can turn up in a prompt or a call's output, so that they are not stored."""

import asyncio
import functools
from typing import TYPE_CHECKING

from nlpilot_tui.agent.feature import Feature, RunTool, Step
from nlpilot_tui.core.messages import UserMessage
from nlpilot_tui.core.tool import Output

if TYPE_CHECKING:
    from nlpilot_tui.policy.lookout import Lookout


class Secrets(Feature):
    order = 28  # outside the hooks, which print too
    subagents = "shared"

    @functools.cached_property
    def _lookout(self) -> "Lookout":
        from nlpilot_tui.policy.lookout import Lookout

        return Lookout(self.agent.workspace, self.agent.redactor)

    async def before_turn(self, message: UserMessage) -> UserMessage:
        # Only what is piped, attached or pasted is worth the wait.
        if message.attachments or "\n" in message.text or "=" in message.text:
            await asyncio.to_thread(self._lookout.look)
        return message

    async def around_tool(self, step: Step, proceed: RunTool) -> Output:
        # A job may have made a secret file since it was started.
        if (step.grant.read_only and step.call.name != "job") or step.grant.change:
            return await proceed()
        await asyncio.to_thread(self._lookout.look)  # it may delete what it prints
        output = await proceed()
        await asyncio.to_thread(self._lookout.look)  # or print what it has made
        return output
