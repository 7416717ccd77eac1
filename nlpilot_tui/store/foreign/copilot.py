"""Copilot CLI: `~/.copilot/session-state/<id>/events.jsonl` or, from older releases, `<id>.jsonl`."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from nlpilot_tui.core.messages import Json, Text, Thinking
from nlpilot_tui.core.records import Compacted
from nlpilot_tui.store.foreign.reader import MALFORMED, Reader, home_of, text_of

BOOKKEEPING = re.compile(
    r"abort|system\.(message|notification)|(permission|hook|subagent|skill)\..*|tool\.(execution_.*|user_requested)"
    r"|assistant\.(turn_start|turn_end|intent|usage)"
    r"|session\.(usage_.*|shutdown|resume|info|warning|error|idle|truncation|compaction_.*|\w+_changed)"
)
TRUSTED_FOLDER = re.compile(r"Folder (.+) has been added to trusted folders")


class CopilotReader(Reader):
    source, program = "copilot", "Copilot CLI"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if path.name == "events.jsonl":
            self._read_workspace(path.with_name("workspace.yaml"))

    @classmethod
    def files(cls, project: Path | None) -> Iterable[Path]:
        folder = home_of("COPILOT_HOME", ".copilot") / "session-state"
        found = [*folder.glob("[!.]*.jsonl"), *folder.glob("[!.]*/events.jsonl")]
        return {cls.id_of(path): path for path in found}.values()  # a migrated session is in both layouts

    @classmethod
    def id_of(cls, path: Path) -> str:
        return path.parent.name if path.name == "events.jsonl" else path.stem

    def take(self, event: Json) -> bool:
        data = event.get("data") or {}
        if event.get("agentId") or data.get("parentToolCallId"):  # a subagent's
            return True
        match event["type"]:
            case "session.start":
                cwd = (data.get("context") or {}).get("cwd")
                self.describe(cwd=self.summary.cwd or cwd, model=data.get("selectedModel"))
            case "session.info" if folder := TRUSTED_FOLDER.match(data.get("message", "")):
                self.describe(cwd=self.summary.cwd or folder[1])  # all that the oldest files say of their folder
            case "session.model_change":
                self.describe(model=data["newModel"])
            case "user.message":
                self.user(data["content"])
            case "assistant.reasoning":
                self.assistant(Thinking(data["content"]))
            case "assistant.message":
                self.describe(model=data.get("model"))
                self.assistant(Thinking(data.get("reasoningText") or ""))
                self.assistant(Text(data.get("content") or ""))
                for request in data.get("toolRequests") or ():
                    self.call(request["toolCallId"], request["name"], request.get("arguments"))
            case "tool.execution_complete":
                text = (data.get("result") or {}).get("content") or (data.get("error") or {}).get("message")
                self.result(data["toolCallId"], text_of(text), "ok" if data.get("success", True) else "error")
            case "session.compaction_complete" if data.get("summaryContent"):
                self.records.append(Compacted(text_of(data["summaryContent"]), "", 0))
            case kind:
                return bool(BOOKKEEPING.fullmatch(kind))
        return True

    def _read_workspace(self, path: Path) -> None:
        import yaml

        # The events say the same, but for the name.
        with contextlib.suppress(OSError, yaml.YAMLError, *MALFORMED):
            facts = yaml.load(path.read_bytes(), yaml.BaseLoader)
            self.describe(cwd=facts.get("cwd"), name=facts.get("name") or facts.get("summary"))
