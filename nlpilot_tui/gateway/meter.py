"""Count what one call used, from the events that pass."""

import re

from msgspec.structs import replace

from nlpilot_tui.config.catalog import cost
from nlpilot_tui.core.messages import Json, Usage, WireProtocol
from nlpilot_tui.core.provider import ModelInfo
from nlpilot_tui.gateway.calls import WIRES

BYTES_A_TOKEN = 4
IMAGE_TOKENS = 1500
_WRITTEN = {"content", "text", "delta", "thinking", "reasoning", "reasoning_content", "arguments", "partial_json"}
_REPEATING = (".done", ".completed", ".incomplete", ".failed")  # Responses says its text again in these
_IMAGE = re.compile(rb"(?:iVBORw0KGgo|/9j/|R0lGOD|UklGR)[\w+/=]{1000,}")  # PNG, JPEG, GIF and WebP in base64


class Meter:
    def __init__(self, protocol: WireProtocol, model: ModelInfo) -> None:
        self._read_usage, self._model = WIRES[protocol].usage, model
        self._reported = Usage()
        self._written = 0

    def read(self, event: Json) -> None:
        self._reported = self._read_usage(event, self._reported)
        if not str(event.get("type")).endswith(_REPEATING):
            self._written += _written(event)

    @property
    def untouched(self) -> bool:
        """Nothing has shown that the model took up the call."""
        return not (self._written or self._reported.input or self._reported.output)

    def total(self, body: bytes, *, whole: bool) -> tuple[Usage, bool]:
        """The priced usage, and whether it is an estimate: a call that is cut short is billed, but never counted."""
        used = self._reported
        estimated = not (whole and used.input)
        if estimated:
            prompt = used.input or min(_prompt_tokens(body), self._model.window)
            used = replace(used, input=prompt, output=max(used.output, self._written // BYTES_A_TOKEN))
        return replace(used, cost=used.cost or cost(self._model, used)), estimated


def _written(value: object, name: str = "") -> int:
    """The characters of text, reasoning and arguments in an event of any protocol."""
    if isinstance(value, dict):
        return sum(_written(each, field) for field, each in value.items())
    if isinstance(value, list):
        return sum(map(_written, value))
    return len(value) if name in _WRITTEN and isinstance(value, str) else 0


def _prompt_tokens(body: bytes) -> int:
    text, images = _IMAGE.subn(b"", body)
    return len(text) // BYTES_A_TOKEN + images * IMAGE_TOKENS
