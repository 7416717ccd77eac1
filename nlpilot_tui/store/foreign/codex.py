"""Codex: `~/.codex/sessions/<year>/<month>/<day>/rollout-<time>-<id>.jsonl`, mostly items of the Responses API."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nlpilot_tui.core.messages import Image, Json, Text, Thinking
from nlpilot_tui.store.foreign.reader import Reader, blocks_of, home_of, text_of, usable_images

BOOKKEEPING = {"event_msg", "world_state", "token_usage_record", "ghost_snapshot", "compaction", "web_search_call"}
# The program's own words, which it files under the user's name. Newer releases label them.
NOT_TYPED = re.compile(
    r"\s*(# AGENTS\.md instructions|</?(environment_context|user_instructions|turn_aborted|skill|image)\b)"
)


class CodexReader(Reader):
    source, program = "codex", "Codex"

    @classmethod
    def files(cls, project: Path | None) -> Iterable[Path]:
        return home_of("CODEX_HOME", ".codex").glob("sessions/**/rollout-*.jsonl")

    @classmethod
    def id_of(cls, path: Path) -> str:
        return re.sub(r"^rollout-[\d-]{10}T[\d-]{9}", "", path.stem)

    def take(self, event: Json) -> bool:
        kind, payload = event["type"], event["payload"]
        if kind == "response_item":
            # The reply that wrote a summary was no answer to the user.
            return bool((event.get("metadata") or {}).get("compaction_output")) or self._item(payload)
        if kind in ("session_meta", "turn_context"):
            self.describe(cwd=self.summary.cwd or payload.get("cwd"), model=payload.get("model"))
            self.subagent |= isinstance(source := payload.get("source"), dict) and "subagent" in source
        elif kind == "compacted":
            if summary := text_of(payload.get("message")):  # none if the vendor keeps it encrypted
                # Codex keeps the user's words beside its summary, which therefore need not name the task.
                kept = [_typed(each) for each in payload.get("replacement_history") or () if each.get("role") == "user"]
                self.compacted(
                    summary, "\n\n".join(f"The user said: {each}" for each in kept if each not in ("", summary))
                )
        elif kind == "event_msg" and payload["type"] == "thread_rolled_back":
            self.rewind(max(0, self.prompt_count - payload["num_turns"]))
        else:
            return kind in BOOKKEEPING
        return True

    def _item(self, item: Json) -> bool:
        match item["type"]:
            case "message" if item["role"] == "user":
                self.user(_typed(item), _images(item["content"]))
            case "message" if item["role"] == "assistant":
                self.assistant(Text(text_of(item["content"])))
            case "reasoning":
                self.assistant(Thinking(text_of(item.get("summary")) or text_of(item.get("content"))))
            case "function_call" | "custom_tool_call":
                self.call(item["call_id"], item["name"], item.get("arguments", item.get("input")))
            case "local_shell_call":
                self.call(item["call_id"], "shell", item["action"])
            case "function_call_output" | "custom_tool_call_output":
                self.result(item["call_id"], text_of(item["output"]), images=_images(item["output"]))
            case kind:
                return kind == "message" or kind in BOOKKEEPING
        return True


def _typed(item: Json) -> str:
    kinds = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds") or ["user."]
    if not any(kind.startswith(("user.", "unknown")) for kind in kinds):
        return ""
    return text_of([block for block in blocks_of(item["content"]) if not NOT_TYPED.match(block.get("text", ""))])


def _images(content: Any) -> list[Image]:
    return usable_images(block.get("image_url", "").partition(";base64,")[2] for block in blocks_of(content))
