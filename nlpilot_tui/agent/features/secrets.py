"""Know the workspace's secrets around each call that could print them, so that they are not stored."""

import asyncio
import functools
from typing import TYPE_CHECKING

from nlpilot_tui.agent.feature import Feature, RunTool, Step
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

    async def around_tool(self, step: Step, proceed: RunTool) -> Output:
        # A job may have made a secret file since it was started.
        if (step.grant.read_only and step.call.name != "job") or step.grant.change:
            return await proceed()
        await asyncio.to_thread(self._lookout.look)  # it may delete what it prints
        output = await proceed()
        await asyncio.to_thread(self._lookout.look)  # or print what it has made
        return output
