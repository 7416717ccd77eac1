"""The transcript: a log's records as the user should see them."""

from collections.abc import Iterable

from nlpilot_tui.core.messages import AssistantMessage, UserMessage
from nlpilot_tui.core.records import ModelChosen, Named, Record, Rewound, Spent


def without_rewound(records: Iterable[Record]) -> list[Record]:
    """The records that still count. A rewind takes back what was said, but not what was spent."""
    kept: list[Record] = []
    places: dict[str, int] = {}  # of the prompts in `kept`, by id
    for record in records:
        if isinstance(record, UserMessage):
            places.setdefault(record.id, len(kept))
        if not isinstance(record, Rewound):
            kept.append(record)
        elif (start := places.get(record.to)) is not None:
            while record.to in places:
                places.popitem()  # the newest first
            kept[start:] = [
                Spent(each.usage) if isinstance(each, AssistantMessage) else each
                for each in kept[start:]
                if isinstance(each, AssistantMessage | Spent | Named | ModelChosen)
            ]
    return kept
