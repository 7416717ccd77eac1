"""The npm nlpilot: `~/.nlpilot/sessions/<cwdHash>/<id>.json`, one document with the messages of the AI SDK."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from nlpilot_tui.core.messages import Json, ResultStatus, Text, Thinking
from nlpilot_tui.store.finding import npm_sessions
from nlpilot_tui.store.foreign.reader import MALFORMED, Reader, blocks_of, decoded, text_of


class NpmReader(Reader):
    source, program = "npm-nlpilot", "the npm nlpilot"

    @classmethod
    def files(cls, project: Path | None) -> Iterable[Path]:
        return npm_sessions(project)

    def events(self) -> Iterator[Any]:
        document = None if self.path.suffix == ".jsonl" else decoded(self.path.read_bytes())
        if not isinstance(document, dict) or not isinstance(document.get("messages"), list):
            return iter([None])
        with contextlib.suppress(*MALFORMED):
            self.describe(cwd=document.get("cwd"), name=document.get("name"), model=document.get("modelName"))
            self.note_time(document["createdAt"] / 1000)
        messages: list[Any] = document["messages"]
        return iter(messages)

    def raw(self) -> list[Any]:
        return [decoded(self.path.read_bytes())]

    def take(self, event: Json) -> bool:
        if event["role"] == "user":
            self.user(text_of(event["content"]))
        elif event["role"] in ("assistant", "tool"):
            for part in blocks_of(event["content"]):
                if not self._part(part):
                    self.skipped += 1
        return event["role"] in ("user", "assistant", "tool", "system")

    def _part(self, part: Json) -> bool:
        match part["type"]:
            case "text":
                self.assistant(Text(part["text"]))
            case "reasoning":
                self.assistant(Thinking(part["text"]))
            case "tool-call":
                self.call(part["toolCallId"], part["toolName"], part.get("input"))
            case "tool-result":
                value = part["output"].get("value")
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                self.result(part["toolCallId"], text, _status(part["output"]))
            case _:
                return False
        return True


def _status(output: Json) -> ResultStatus:
    if isinstance(value := output.get("value"), dict) and value.get("denied"):
        return "denied"
    return "error" if output["type"].startswith("error") else "ok"
