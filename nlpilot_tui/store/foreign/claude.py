"""Claude Code: `~/.claude/projects/<folder>/<id>.jsonl`, a tree of events in which each names its parent."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nlpilot_tui.core.messages import Image, Json, Text, Thinking
from nlpilot_tui.store.foreign.reader import Reader, blocks_of, home_of, text_of, usable_images

BOOKKEEPING = re.compile(
    r"system|attachment|summary|progress|queue-operation|last-prompt|tools-used|cost-state|atis-latch|ai-title|tag"
    r"|(permission-)?mode|agent-.*|api-request.*|file-history-.*"
)
# The program's own words, which it files under the user's name.
NOT_TYPED = re.compile(r"\s*(<(command-|local-command-|system-reminder|task-notification|ide_)|\[Request interrupted)")
COMMAND = re.compile(r"<command-(?:name|args)>((?:(?!<command-).)*?)</command-", re.DOTALL)


class ClaudeReader(Reader):
    source, program = "claude", "Claude Code"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._depths: dict[str | None, int] = {None: 0}  # how many prompts lead up to each event
        self._command = ""  # a slash command, which becomes a prompt if its text for the model follows

    @classmethod
    def files(cls, project: Path | None) -> Iterable[Path]:
        # A long folder name is cut short and given a suffix.
        folder = re.sub(r"[^A-Za-z0-9]", "-", str(project))[:200] if project and str(project).isascii() else ""
        return home_of("CLAUDE_CONFIG_DIR", ".claude").glob(f"projects/{folder}*/*.jsonl")

    def take(self, event: Json) -> bool:
        kind = event["type"]
        if event.get("isSidechain") or (event.get("uuid") or "") in self._depths:  # a subagent's, or written twice
            return True
        self.describe(cwd=self.summary.cwd or event.get("cwd"))
        # A compaction starts a new tree, but goes on from all that came before.
        parent = "" if event.get("subtype") == "compact_boundary" else event.get("parentUuid", "")
        depth, last = self._depths.get(parent, self.prompt_count), self.records[-1:]
        if kind == "user":
            self._user(event, depth)
        elif kind == "assistant" and not event.get("isApiErrorMessage"):
            self._assistant(event["message"])
        elif kind == "attachment":
            self._attachment(event["attachment"])
        elif kind == "custom-title":
            self.describe(name=event["customTitle"])
        if event.get("uuid"):
            self._depths[event["uuid"]] = depth if self.records[-1:] == last else self.prompt_count
        return kind in ("user", "assistant", "custom-title") or bool(BOOKKEEPING.fullmatch(kind))

    def _user(self, event: Json, depth: int) -> None:
        content = event["message"]["content"]
        results = [block for block in blocks_of(content) if block["type"] == "tool_result"]
        for block in results:
            output = block.get("content")
            self.result(
                block["tool_use_id"], text_of(output), "error" if block.get("is_error") else "ok", _images(output)
            )
        text, command = text_of(content), self._command
        self._command = " ".join(COMMAND.findall(text)).strip() if text.startswith("<command-") else ""
        if event.get("isCompactSummary"):
            self.compacted(text)
        elif command and event.get("isMeta") and _typed(content):
            self.rewind(depth)
            self.user(command)
            self.attach(command.split()[0], _typed(content), _images(content))
        elif not event.get("isMeta") and (_typed(content).strip() or _images(content)):
            if not results:
                self.rewind(depth)  # a prompt under an earlier event abandons the branch after that
            self.user(_typed(content), _images(content))

    def _attachment(self, attachment: Json) -> None:
        match attachment:
            case {"type": "queued_command", "prompt": prompt}:
                self.user(_typed(prompt), _images(prompt))
            case {"type": "file", "filename": name, "content": {"file": {"base64": data}}}:
                self.attach(name, images=usable_images([data]))
            case {"type": "file", "filename": name, "content": {"file": {"content": text}}}:
                self.attach(name, text)

    def _assistant(self, message: Json) -> None:
        if message.get("model") != "<synthetic>":
            self.describe(model=message.get("model"))
        for block in blocks_of(message["content"]):
            if block["type"] == "text":
                self.assistant(Text(block["text"]))
            elif block["type"] == "thinking":
                self.assistant(Thinking(block["thinking"]))
            elif block["type"] == "tool_use":
                self.call(block["id"], block["name"], block.get("input"))


def _typed(content: Any) -> str:
    return text_of([block for block in blocks_of(content) if not NOT_TYPED.match(block.get("text", ""))])


def _images(content: Any) -> list[Image]:
    return usable_images(block["source"].get("data") for block in blocks_of(content) if block["type"] == "image")
