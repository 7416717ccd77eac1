"""OpenAI's Responses API, without stored state: every request carries the whole history."""

from collections.abc import AsyncGenerator, Iterator

from nlpilot_tui.core.messages import AssistantMessage, Image, Json, Text, Thinking, ToolCall, UserMessage
from nlpilot_tui.core.provider import Request, ToolSpec
from nlpilot_tui.providers import transport
from nlpilot_tui.providers.adapter import raise_if_error
from nlpilot_tui.providers.draft import Draft, Kind, field_of, objects
from nlpilot_tui.providers.failures import Rejection
from nlpilot_tui.providers.openai_sdk import OpenAIAdapter
from nlpilot_tui.providers.portable import data_url, effort_for, turns
from nlpilot_tui.providers.schemas import function_tool
from nlpilot_tui.providers.usage import responses_usage

SMALLEST_OUTPUT_LIMIT = 16
_DELTAS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
}


class Responses(OpenAIAdapter):
    async def stream(self, request: Request) -> AsyncGenerator[Json]:
        body: Json = {"model": request.model.id, "stream": True, "store": False}
        if request.cache_key:
            body["prompt_cache_key"] = request.cache_key[:64]
        if request.max_output:
            body["max_output_tokens"] = max(request.max_output, SMALLEST_OUTPUT_LIMIT)
        if request.model.efforts:
            body["include"] = ["reasoning.encrypted_content"]
            reasoning = {"effort": effort_for(request), "summary": request.reasoning_summaries and "auto"}
            if any(reasoning.values()):
                body["reasoning"] = {name: value for name, value in reasoning.items() if value}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if request.system:
            body["instructions"] = request.system
        body["input"] = list(self._items(request))
        return await self.post(self.client, "/responses", body)

    def read(self, event: Json, draft: Draft) -> None:
        kind, item_id = str(event.get("type")), event.get("item_id") or None
        if kind in _DELTAS:
            draft.write(_DELTAS[kind], event.get("delta"), item_id)
        elif kind == "response.reasoning_summary_part.added" and event.get("summary_index"):
            draft.write("thinking", "\n\n", item_id)
        elif kind == "response.output_item.done" and isinstance(event.get("item"), dict):
            _read_item(event["item"], draft)
        elif kind in ("response.completed", "response.incomplete"):
            _read_end(event.get("response") or {}, kind == "response.completed", draft)
        elif kind == "response.failed":
            raise Rejection(field_of(event, "response", "error") or "")
        else:
            raise_if_error(event)

    def _items(self, request: Request) -> Iterator[Json]:
        for turn in turns(request, self.origin(request), images_in_results=True):
            if isinstance(turn, list):
                for result in turn:
                    output = _content(result.text, result.images)
                    yield {"type": "function_call_output", "call_id": result.call_id, "output": output}
            elif isinstance(turn, UserMessage):
                yield {"role": "user", "content": _content(turn.text, turn.images)}
            else:
                yield from _reply(turn)


def _tool(tool: ToolSpec) -> Json:
    # Strict is the default here, and would make every parameter required.
    return {"type": "function", **function_tool(tool)["function"], "strict": False}


def _content(text: str, images: tuple[Image, ...]) -> str | list[Json]:
    shown = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in images]
    return [{"type": "input_text", "text": text}, *shown] if shown else text


def _reply(reply: AssistantMessage) -> Iterator[Json]:
    parts = list(reply.parts)
    while isinstance(parts[-1], Thinking):  # reasoning that led to nothing is refused
        parts.pop()
    # An item's id ties it to the reasoning before it, so it goes back only along with that.
    tied = all(part.vendor for part in parts if isinstance(part, Thinking))
    for part in parts:
        vendor = {name: value for name, value in (part.vendor or {}).items() if tied or name != "id"}
        if isinstance(part, ToolCall):
            arguments = transport.encode(part.args).decode()
            yield {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": arguments, **vendor}
        elif isinstance(part, Text):
            content = [{"type": "output_text", "text": part.text, "annotations": []}]
            yield {"type": "message", "role": "assistant", "status": "completed", "content": content, **vendor}
        elif tied:
            yield {"type": "reasoning", "summary": [], **vendor}


def _read_item(item: Json, draft: Draft) -> None:
    """A finished item. Only here is its encrypted reasoning whole."""
    key = item.get("id") or None
    if item.get("type") == "function_call":
        call = draft.block("call", len(draft.blocks))
        call.id, call.name = str(item.get("call_id") or ""), str(item.get("name") or "")
        call.add_arguments(item.get("arguments"))
        call.vendor = _fields(item, "id")
    elif item.get("type") in ("message", "reasoning"):
        kind: Kind = "text" if item["type"] == "message" else "thinking"
        block = draft.blocks.get((kind, key)) or draft.blocks.get((kind, None)) or draft.block(kind, key)
        if not block.pieces:
            pieces = [*objects(item, "summary"), *objects(item, "content")]
            draft.write(kind, "".join(piece.get("text") or piece.get("refusal") or "" for piece in pieces), key)
        if kind == "text":
            block.vendor = _fields(item, "id", "phase")
        elif item.get("encrypted_content") or item.get("content"):
            block.vendor = _fields(item, "id", "summary", "content", "encrypted_content")


def _fields(item: Json, *names: str) -> Json:
    return {name: item[name] for name in names if item.get(name)}


def _read_end(response: Json, completed: bool, draft: Draft) -> None:
    # Some servers send items only here.
    nothing, no_calls = not draft.blocks, not draft.calls
    for item in objects(response, "output"):
        if nothing or (no_calls and item.get("type") == "function_call"):
            _read_item(item, draft)
    draft.usage = responses_usage(response, draft.usage)
    if completed and response.get("status") != "incomplete":
        draft.stop = "end"
    else:
        draft.stop = "refusal" if field_of(response, "incomplete_details", "reason") == "content_filter" else "length"
