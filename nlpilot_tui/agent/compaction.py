"""Replace the older part of a conversation with a summary, keeping word for word what must not drift."""

from typing import TYPE_CHECKING

from nlpilot_tui.agent.conversation import Conversation
from nlpilot_tui.agent.outputs import save_output
from nlpilot_tui.agent.summary import outline, summarise
from nlpilot_tui.agent.tokens import CHARS_PER_TOKEN, text_tokens
from nlpilot_tui.core.errors import ModelError
from nlpilot_tui.core.events import Notice, Progress, Shown
from nlpilot_tui.core.messages import ToolResult, UserMessage
from nlpilot_tui.core.records import Compacted
from nlpilot_tui.core.text import one_line, short_number

if TYPE_CHECKING:
    from nlpilot_tui.agent.agent import Agent

NEWEST_KEPT = 8
OUTLINE_CHARS = 8000


def fold_point(conversation: Conversation, room: int, results: int = 0) -> int:
    """How many of the oldest messages to fold. The newest eight stay, or the newest `results`, as far as they fit."""
    messages = conversation.messages
    result_places = [place for place, each in enumerate(messages) if isinstance(each, ToolResult)]
    point = max(0, min([len(messages) - NEWEST_KEPT, *(result_places[-results:] if results else ())]))
    while point and isinstance(messages[point], ToolResult):  # a result stays with its call
        point -= 1
    kept = sum(conversation.sizes[point:])
    while point < len(messages) and (kept > room or isinstance(messages[point], ToolResult)):
        kept -= conversation.sizes[point]
        point += 1
    return point


async def compact(agent: "Agent", point: int, window: int, *, focus: str = "", working: bool, optional: bool) -> bool:
    """Fold the first `point` messages. False, with history untouched, if that would not make it smaller.

    If the model cannot write the summary, an `optional` compaction is given up; any other uses an outline.
    """
    conversation = agent.conversation
    folded, kept = conversation.messages[:point], len(conversation.messages) - point
    preserved = await _preserved(agent, point, window // 4, working)
    if text_tokens(preserved) >= sum(conversation.sizes[:point]):
        return False
    try:
        summary = await summarise(agent, folded, window // 2, focus)
    except ModelError as error:
        if optional:
            return False
        agent.emit(Notice(f"{error} The summary is made without the model.", "warning"))
        summary = outline(folded, conversation.summary, min(OUTLINE_CHARS, window // 8 * CHARS_PER_TOKEN))
    finally:
        agent.emit(Progress(""))
    before = agent.context_tokens()
    conversation.append(Compacted(summary, preserved, kept))
    sizes = f"{short_number(before)} to {short_number(agent.context_tokens())} tokens"
    agent.emit(Shown(f"Compacted from {sizes}", summary, "markdown", aside=True))
    agent.publish_status()
    return True


async def _preserved(agent: "Agent", point: int, room: int, working: bool) -> str:
    conversation = agent.conversation
    still_there = [each for each in conversation.messages[point:] if isinstance(each, UserMessage)]
    prompts = conversation.prompts[: len(conversation.prompts) - len(still_there)]
    # Steering adds to a request, so all that was said since the turn began is current.
    current = prompts[conversation.turn_start :] if working else []
    earlier = prompts[: len(prompts) - len(current)]
    changed = [*conversation.changed_files]
    for feature in agent.own_features:
        changed += await feature.changed_files()
    plan = conversation.plan
    sections = {
        "Earlier requests, now done. Rules that the user stated in them still hold": _within(agent, earlier, room),
        "The current request, not yet finished": current,
        "Still in force": _within(agent, list(conversation.lasting), room // 2),
        "The plan": [plan.as_text()] if plan and plan.status != "abandoned" else [],
        "Files changed": _within(agent, ["\n".join(dict.fromkeys(changed))], room // 4) if changed else [],
    }
    written = [f"## {title}\n" + "\n---\n".join(items) for title, items in sections.items() if items]
    return "\n\n".join(["The older part of this conversation was compacted.", *written, "## Summary"])


def _within(agent: "Agent", texts: list[str], room: int) -> list[str]:
    """The texts whole. If the window cannot hold them all, the longest move to files that the model can read."""
    texts, total = list(texts), sum(map(text_tokens, texts))
    for place in sorted(range(len(texts)), key=lambda place: -len(texts[place])):
        if total <= room or len(texts[place]) < 1000:
            break
        text = texts[place]
        texts[place] = f"{one_line(text, 300)} […] {text[-300:]}\n(All of it is in {save_output(agent, text, text)})"
        total -= text_tokens(text) - text_tokens(texts[place])
    return texts
