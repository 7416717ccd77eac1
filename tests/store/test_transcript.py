from hypothesis import given
from hypothesis import strategies as st

from nlpilot_tui.core.messages import AssistantMessage, Origin, Reminder, Usage, UserMessage
from nlpilot_tui.core.records import Rewound, Spent
from nlpilot_tui.store.transcript import without_rewound

REPLY = AssistantMessage((), Origin("custom", "chat", "scripted"), usage=Usage(1))
IDS = st.sampled_from("abcd")
RECORDS = st.builds(UserMessage, st.just(""), id=IDS) | st.builds(Rewound, IDS) | st.sampled_from([REPLY, Reminder("")])


@given(st.lists(RECORDS, min_size=8))
def test_a_rewind_takes_back_what_was_said_and_not_what_was_spent(records):
    said = []
    for record in records:
        if not isinstance(record, Rewound):
            said.append(record)
        elif (prompt := UserMessage("", id=record.to)) in said:
            del said[said.index(prompt) :]
    kept = without_rewound(records)
    assert [each for each in kept if not isinstance(each, Spent)] == said
    assert sum(isinstance(each, Spent | AssistantMessage) for each in kept) == records.count(REPLY)
