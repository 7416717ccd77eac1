"""Copilot CLI: `~/.copilot/session-state/<id>/events.jsonl` or, from older releases, `<id>.jsonl`."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from nlpilot_tui.core.messages import Image, Json, Text, Thinking
from nlpilot_tui.store.foreign.reader import MALFORMED, Reader, home_of, text_of, usable_images

BOOKKEEPING = re.compile(
    r"abort|system\.(message|notification)|(permission|hook|subagent|skill|model|mcp|external_tool|tool_search)\..*"
    r"|tool\.(execution_.*|user_requested)|assistant\.(turn_start|turn_end|intent|usage)"
    r"|session\.(usage_.*|shutdown|resume|info|warning|error|idle|truncation|compaction_.*|task_complete|\w+_changed)"
)
# The `source` of messages that the program files under the user's name.
NOT_TYPED = ("skill", "agent-", "system")
TRUSTED_FOLDER = re.compile(r"Folder (.+) has been added to trusted folders")


class CopilotReader(Reader):
    source, program = "copilot", "Copilot CLI"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._assets: dict[str, Json] = {}
        self._summarised: int | None = None  # how many records there were when a compaction began

    def read(self, *, only_start: bool = False, project: Path | None = None) -> Reader:
        super().read(only_start=only_start, project=project)
        # YAML is slow, so not for the sessions of other projects.
        if self.path.name == "events.jsonl" and not self._is_elsewhere(project):
            self._read_workspace(self.path.with_name("workspace.yaml"))
        return self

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
                if not (data.get("isAutopilotContinuation") or (data.get("source") or "").startswith(NOT_TYPED)):
                    self.user(data["content"], self._images(data.get("attachments")))
            case "session.binary_asset":
                self._assets[data["assetId"]] = data
            case "assistant.reasoning":
                self.assistant(Thinking(data["content"]))
            case "assistant.message":
                self.describe(model=data.get("model"))
                self.assistant(Thinking(data.get("reasoningText") or ""))
                self.assistant(Text(data.get("content") or ""))
                for request in data.get("toolRequests") or ():
                    self.call(request["toolCallId"], request["name"], request.get("arguments"))
            case "tool.execution_complete":
                result = data.get("result") or {}
                text = text_of(result.get("content") or (data.get("error") or {}).get("message"))
                images = self._images(result.get("binaryResultsForLlm"))
                self.result(data["toolCallId"], text, "ok" if data.get("success", True) else "error", images)
            case "session.compaction_start":
                self._summarised = len(self.records)
            case "session.compaction_complete" if data.get("summaryContent"):
                # It is written in the background, and knows nothing of what was said meanwhile.
                since = 0 if self._summarised is None else len(self.records) - self._summarised
                self.compacted(text_of(data["summaryContent"]), kept=since)
                self._summarised = None
            case kind:
                return bool(BOOKKEEPING.fullmatch(kind))
        return True

    def _images(self, files: list[Json] | None) -> list[Image]:
        return usable_images(self._assets.get(each.get("assetId", ""), each).get("data") for each in files or ())

    def _read_workspace(self, path: Path) -> None:
        import yaml

        # The events say the same, but for the name.
        with contextlib.suppress(OSError, yaml.YAMLError, *MALFORMED):
            facts = yaml.load(path.read_bytes(), yaml.BaseLoader)
            self.describe(cwd=facts.get("cwd"), name=facts.get("name") or facts.get("summary"))
