"""The transcript: a log's records as the user should see them."""

from collections.abc import Iterable

from nlpilot_tui.core.messages import AssistantMessage, UserMessage
from nlpilot_tui.core.records import ModelChosen, Named, Record, Rewound, Spent


def without_rewound(records: Iterable[Record]) -> list[Record]:
    """The records that still count. A rewind takes back what was said, but not what was spent."""
    kept: list[Record] = []
    for record in records:
        if not isinstance(record, Rewound):
            kept.append(record)
            continue
        starts = (n for n, each in enumerate(kept) if isinstance(each, UserMessage) and each.id == record.to)
        start = next(starts, len(kept))
        kept[start:] = [
            Spent(each.usage) if isinstance(each, AssistantMessage) else each
            for each in kept[start:]
            if isinstance(each, AssistantMessage | Spent | Named | ModelChosen)
        ]
    return kept
