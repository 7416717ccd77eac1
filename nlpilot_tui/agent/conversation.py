"""The model's context, as a projection of the session log: the same live and on resume."""

import json
import secrets
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from nlpilot_tui.agent.tokens import message_tokens
from nlpilot_tui.core.messages import AssistantMessage, Message, Reminder, ToolResult, Usage, UserMessage
from nlpilot_tui.core.plan import Plan
from nlpilot_tui.core.records import Compacted, Masked, ModelChosen, Named, Pinned, PromptFixed, Record, Rewound, Spent
from nlpilot_tui.store.log import SessionLog
from nlpilot_tui.store.transcript import without_rewound


class Conversation:
    """Holds only what the model still sees; the rest stays in the log. A subagent's has no log."""

    def __init__(
        self,
        log: SessionLog | None = None,
        records: Iterable[Record] = (),
        on_write_error: Callable[[OSError], None] = lambda _: None,
    ) -> None:
        self.log = log
        self.id = log.id if log else secrets.token_hex(4)
        self._on_write_error = on_write_error
        self._load(records)

    def append(self, record: Record) -> None:
        record = _well_formed(record)
        if self.log:
            self.log.add(record)
        if isinstance(record, Rewound):
            self._load(self.records())
        else:
            self._apply(record)
        self._flush()

    def records(self) -> list[Record]:
        """The whole transcript, read from the log."""
        return without_rewound(self.log.records()) if self.log else list(self.messages)

    def close(self) -> None:
        self._flush()
        if self.log:
            self.log.close()

    def _flush(self) -> None:
        # Until the user has said something, there is no session worth listing.
        if self.log and (self.prompts or self.log.path.exists()):
            try:
                self.log.flush()
            except OSError as error:
                self._on_write_error(error)

    def _load(self, records: Iterable[Record]) -> None:
        self.messages: list[Message] = []
        self.sizes: list[int] = []  # an estimate in tokens for each of them
        self.tokens = 0
        self.measured: tuple[int, int] | None = None  # the last request's real size, and `tokens` at that time
        self.spent = Usage()
        self.prompts: list[str] = []  # all that the user has said, word for word
        self.turn_start = 0  # the first of them that belongs to the latest turn
        self.topics: dict[str, Reminder] = {}
        self.lasting: dict[str, None] = {}
        self.changed_files: dict[str, None] = {}  # the latest last
        self.call_ids: set[str] = set()
        self.masked: set[str] = set()
        self.pinned: dict[str, str] = {}
        self.plan: Plan | None = None
        self.model: ModelChosen | None = None
        self.summary = self.name = self.prompt_digest = ""
        for record in without_rewound(records):
            self._apply(record)

    def _apply(self, record: Record) -> None:
        match record:
            case UserMessage() | Reminder() | AssistantMessage() | ToolResult():
                self._add(record)
            case Masked(stubs):
                self.masked |= stubs.keys()
                self._rewrite([_stubbed(message, stubs) for message in self.messages])
            case Compacted(summary, preserved, kept):
                self.summary = summary
                tail = self.messages[max(0, len(self.messages) - kept) :]
                standing = [reminder for reminder in self.topics.values() if reminder not in tail]
                self.masked &= {each.call_id for each in tail if isinstance(each, ToolResult)}
                self._rewrite([Reminder(f"{preserved}\n\n{summary}".strip()), *standing, *tail])
            case PromptFixed(digest):
                self.prompt_digest = digest
                self._rewrite(self.messages)
            case Pinned(name, text):
                self.pinned[name] = text
            case Spent(usage):
                self.spent += usage
            case Plan():
                self.plan = record
            case ModelChosen():
                self.model = record
            case Named(name):
                self.name = name

    def _add(self, message: Message) -> None:
        match message:
            case UserMessage():
                self.turn_start = self.turn_start if message.steering else len(self.prompts)
                self.prompts.append(message.text)
            case Reminder() if message.topic:
                self.topics[message.topic] = message
            case AssistantMessage():
                self.spent += message.usage
                self.call_ids.update(call.id for call in message.calls)
                if message.usage.input:
                    self.measured = (message.usage.input, self.tokens)
            case ToolResult() if message.lasting:
                self.lasting[f"{message.name} {message.title}:\n{message.text}"] = None
            case ToolResult() if message.changed:
                self.changed_files.pop(message.changed, None)
                self.changed_files[message.changed] = None
        self.messages.append(message)
        self.sizes.append(message_tokens(message))
        self.tokens += self.sizes[-1]

    def _rewrite(self, messages: list[Message]) -> None:
        self.messages = [
            replace(message, prefix_changed=True)
            if isinstance(message, AssistantMessage) and not message.prefix_changed
            else message
            for message in messages
        ]
        self.sizes = list(map(message_tokens, self.messages))
        self.tokens = sum(self.sizes)
        self.measured = None


def _stubbed(message: Message, stubs: dict[str, str]) -> Message:
    if isinstance(message, ToolResult) and message.call_id in stubs:
        return replace(message, text=stubs[message.call_id], images=(), diff="")
    return message


def _well_formed(record: Record) -> Record:
    """Half a surrogate pair, from a model or a file name, can be neither stored nor sent."""
    try:
        msgspec.json.encode(record)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False)
        mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return msgspec.json.decode(mended, type=type(record))
    return record
