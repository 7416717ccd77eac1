"""Drive any ACP agent from Python."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nlpilot_tui.client.agent import AgentClient
    from nlpilot_tui.client.process import AgentError
    from nlpilot_tui.client.raw import PermissionRequest, RawClient
    from nlpilot_tui.client.snapshot import Option, Request, Result, Snapshot, ToolUse, Update
    from nlpilot_tui.client.turn import Turn

__all__ = [
    "AgentClient",
    "AgentError",
    "Option",
    "PermissionRequest",
    "RawClient",
    "Request",
    "Result",
    "Snapshot",
    "ToolUse",
    "Turn",
    "Update",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        # On first use, since the protocol's package is slow to import and `client.sessions` does without it.
        for module in ("snapshot", "turn", "process", "raw", "agent") if name in __all__ else ():
            if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
