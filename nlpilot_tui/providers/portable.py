"""Make a request acceptable to any vendor, whoever wrote its history and tools."""

import functools
import hashlib
import re
from collections.abc import Iterator
from typing import get_args

from msgspec.structs import replace

from nlpilot_tui.core.messages import (
    AssistantMessage,
    Image,
    Origin,
    ToolCall,
    ToolResult,
    UserMessage,
    WireMessage,
)
from nlpilot_tui.core.provider import Effort, Request

# The narrowest rules of all the vendors.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_EFFORTS: tuple[Effort, ...] = get_args(Effort)
EMPTY = "(empty)"  # several vendors refuse a message without text
Turn = UserMessage | AssistantMessage | list[ToolResult]


@functools.lru_cache(maxsize=1024)
def wire_name(name: str) -> str:
    if _NAME.fullmatch(name):
        return name
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not _NAME.match(plain):
        plain = f"_{plain}"
    return f"{plain[:55]}_{_digest(name)[:8]}"


def turns(request: Request, target: Origin, *, images_in_results: bool) -> Iterator[Turn]:
    """The history with acceptable ids and names, and each reply's results gathered in one list."""
    results: list[ToolResult] = []
    unanswered: Iterator[ToolCall] = iter(())
    messages: list[WireMessage | None] = [*request.messages, None]
    if isinstance(messages[0], AssistantMessage):
        yield UserMessage("(The conversation continues.)")
    for message in messages:
        if isinstance(message, ToolResult):
            if (call := next(unanswered, None)) and (call.id, call.name) != (message.call_id, message.name):
                message = replace(message, call_id=call.id, name=call.name)
            results.append(message)
            continue
        if results:
            yield results
            if not images_in_results and (images := tuple(image for result in results for image in result.images)):
                yield UserMessage("The images from the tool results above:", images=images)
            results = []
        if isinstance(message, AssistantMessage):
            own = message.origin == target
            parts = (_acceptable(part, own) if isinstance(part, ToolCall) else part for part in message.parts)
            message = replace(message, parts=tuple(parts))
            unanswered = iter(message.calls)  # `prepare_history` puts the results in the order of the calls
            yield message
        elif message:
            yield message if message.text.strip() else replace(message, text=EMPTY)


def effort_for(request: Request) -> Effort | None:
    """The nearest level that the model takes, the higher of two. Reasoning that is asked for stays on."""
    wanted = request.effort
    levels = [level for level in request.model.efforts if level != "none" or wanted == "none"]
    if not wanted or not levels:
        return None
    return min(reversed(levels), key=lambda level: abs(_EFFORTS.index(level) - _EFFORTS.index(wanted)))


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def _acceptable(call: ToolCall, own: bool) -> ToolCall:
    # A model's own ids go back as they came: Kimi's carry a meaning.
    wire_id = call.id if (own and call.id) or _ID.fullmatch(call.id) else f"call_{_digest(call.id)[:24]}"
    return replace(call, id=wire_id, name=wire_name(call.name))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
